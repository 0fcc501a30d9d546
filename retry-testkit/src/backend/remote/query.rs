//! A request's parameters, read as kube-apiserver reads them.

use http::Uri;

pub(super) struct Query(Vec<(String, String)>);

impl Query {
    pub(super) fn of(uri: &Uri) -> Self {
        let query = uri.query().unwrap_or_default();
        Self(form_urlencoded::parse(query.as_bytes()).into_owned().collect())
    }

    /// The first value, unless it is empty.
    pub(super) fn get(&self, key: &str) -> Option<&str> {
        self.0.iter().find(|it| it.0 == key).map(|it| &*it.1).filter(|it| !it.is_empty())
    }

    /// The server takes all but `0` and `false` for true, an empty value too.
    pub(super) fn is_on(&self, key: &str) -> bool {
        self.0.iter().any(|it| it.0 == key && it.1 != "0" && !it.1.eq_ignore_ascii_case("false"))
    }

    /// Encoded, with no `?`.
    pub(super) fn without(&self, left_out: &str) -> String {
        let kept = self.0.iter().filter(|it| it.0 != left_out);
        form_urlencoded::Serializer::new(String::new()).extend_pairs(kept).finish()
    }
}

//! What a request's path names.

use std::fmt::{self, Display};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b':');

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct ObjectId {
    /// Empty for the core group.
    pub group: String,
    pub plural: String,
    pub namespace: Option<String>,
    /// Empty for the whole collection.
    pub name: String,
}

#[derive(Clone, Debug)]
pub(crate) struct Path {
    pub id: ObjectId,
    pub version: String,
    pub subresource: Option<String>,
}

impl Path {
    pub(crate) fn parse(path: &str) -> Option<Self> {
        let decoded: Vec<_> =
            path.split('/').skip(1).map(|it| percent_decode_str(it).decode_utf8_lossy()).collect();
        let parts: Vec<&str> = decoded.iter().map(AsRef::as_ref).collect();
        if parts.iter().any(|part| ["", ".", ".."].contains(part)) {
            return None;
        }
        let (group, version, rest) = match parts[..] {
            ["api", version, ref rest @ ..] => ("", version, rest),
            ["apis", group, version, ref rest @ ..] => (group, version, rest),
            _ => return None,
        };
        let (namespace, rest) = match *rest {
            ["namespaces", _] | ["namespaces", _, "status" | "finalize"] => (None, rest),
            ["namespaces", namespace, ref rest @ ..] => (Some(namespace.to_owned()), rest),
            _ => (None, rest),
        };
        let (plural, name) = (*rest.first()?, rest.get(1).copied().unwrap_or_default());
        Some(Self {
            id: ObjectId {
                group: group.into(),
                plural: plural.into(),
                namespace,
                name: name.into(),
            },
            version: version.into(),
            subresource: rest.get(2..).filter(|it| !it.is_empty()).map(|it| it.join("/")),
        })
    }

    pub(crate) fn of_namespace(name: &str) -> Self {
        let (group, plural) = (String::new(), "namespaces".into());
        let id = ObjectId { group, plural, namespace: None, name: name.into() };
        Self { id, version: "v1".into(), subresource: None }
    }

    /// The URL path of the object, with no subresource.
    pub(crate) fn object_url(&self) -> String {
        let ObjectId { group, plural, namespace, name } = &self.id;
        let root = if group.is_empty() { vec!["api"] } else { vec!["apis", group] };
        let scope = namespace.iter().flat_map(|namespace| ["namespaces", namespace]);
        let parts = root.into_iter().chain([&*self.version]).chain(scope).chain([&**plural, name]);
        let parts = parts.filter(|part| !part.is_empty());
        parts.fold(String::new(), |url, part| {
            format!("{url}/{}", utf8_percent_encode(part, ESCAPED))
        })
    }
}

impl ObjectId {
    /// Whether a create of this kind only asks the server something, and stores nothing.
    pub(crate) fn is_review(&self) -> bool {
        ["authentication.k8s.io", "authorization.k8s.io"].contains(&&*self.group)
            && self.plural.ends_with("reviews")
    }

    pub(crate) fn is_event(&self) -> bool {
        self.plural == "events" && ["", "events.k8s.io"].contains(&&*self.group)
    }

    pub(crate) fn is_lease(&self) -> bool {
        self.plural == "leases" && self.group == "coordination.k8s.io"
    }

    pub(crate) fn is_secret(&self) -> bool {
        self.plural == "secrets" && self.group.is_empty()
    }

    /// As `configmaps/web`, and with its namespace if that isn't the client's default.
    pub(crate) fn label(&self, default_namespace: &str) -> String {
        let other = self.namespace.as_ref().filter(|it| *it != default_namespace);
        let label = other.map_or_else(|| self.to_string(), |it| format!("{self} in {it}"));
        // A name may be made from the namespace's, which differs from run to run.
        label.replace(default_namespace, "default")
    }

    /// As the server's messages have it: `configmaps`, or `deployments.apps`.
    pub(crate) fn resource(&self) -> String {
        let Self { group, plural, .. } = self;
        if group.is_empty() { plural.clone() } else { format!("{plural}.{group}") }
    }
}

impl Display for ObjectId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let slash = if self.name.is_empty() { "" } else { "/" };
        write!(f, "{}{slash}{}", self.resource(), self.name)
    }
}

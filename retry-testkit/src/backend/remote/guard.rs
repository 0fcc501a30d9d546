//! Sorts requests by what they can do, and refuses those that no run may send.

use http::Method;
use percent_encoding::percent_decode_str;

use super::query::Query;
use crate::path::Path;
use crate::wire::Request;

/// The subresources that lead into a container, a service or a node.
const TUNNELS: [&str; 4] = ["exec", "attach", "portforward", "proxy"];

pub(super) enum Access {
    /// Discovery or a review, which is about no stored object.
    Question,
    Read(Path),
    Write(Path),
}

/// An error says why the request is refused.
pub(super) fn access(request: &Request) -> Result<Access, String> {
    let (method, url) = (request.method(), request.uri().path());
    // The server decodes a path before it splits it, so `a%2Fexec` is no name.
    let decoded = percent_decode_str(url).decode_utf8_lossy();
    let path = Path::parse(url).filter(|_| decoded.matches('/').eq(url.matches('/')));
    // `/proxy/` and `/watch/` are old prefixes, which read as a plural.
    let may_be = |verb: &str| match &path {
        Some(Path { id, subresource, .. }) => {
            id.plural == verb || subresource.iter().any(|it| it.split('/').next() == Some(verb))
        }
        None => decoded.split('/').any(|it| it == verb),
    };

    let is_upgrade = method == Method::CONNECT || request.headers().contains_key("upgrade");
    if is_upgrade || TUNNELS.into_iter().any(may_be) {
        return Err(format!(
            "{method} {url} is an exec, attach, port-forward, proxy or upgrade, whose effects the \
             kit can't confine or undo. Give the code a fake for that step."
        ));
    }
    let query = Query::of(request.uri());
    if query.is_on("watch") || query.is_on("follow") || may_be("watch") {
        return Err(format!(
            "the kit doesn't support a reply that never ends, as to {method} {}. Use a plain read.",
            request.uri()
        ));
    }
    let is_read = [Method::GET, Method::HEAD].contains(method);
    match path {
        Some(path) if is_read => Ok(Access::Read(path)),
        Some(path) if path.id.is_review() => Ok(Access::Question),
        Some(path) => Ok(Access::Write(path)),
        None if is_read => Ok(Access::Question),
        None => Err(format!(
            "the kit can't tell what {method} {url} would change. Send it to an object's plain path."
        )),
    }
}

//! Ready-made read, change and write loops on `kube::Api`.

pub mod adapter;
mod attempts;
mod cached;
mod create;
mod faults;
mod methods;
mod outcome;
mod reply;
mod target;
mod update;

use std::marker::PhantomData;

use retry_merge::Part;

use crate::policy::Policy;
use adapter::Adapter;
use cached::Cached;
pub use outcome::Outcome;

/// An `Api` with a [`Policy`], from [`retrying!`](crate::retrying!), whose page says what a write
/// stores.
///
/// In the methods, `K` is the `Api`'s object and `Error` is `kube::Error`. `Kube` is a type that each
/// `retrying!` declares for itself, so pass the `Api` and the `Policy` to other functions, and not this.
#[derive(Debug)]
#[must_use = "this does nothing until one of its methods is awaited"]
pub struct Retrying<'a, Api, Kube> {
    api: &'a Api,
    policy: Policy,
    module_path: &'static str,
    cached: Option<serde_json::Result<Cached>>,
    in_turn: bool,
    field_manager: Option<String>,
    dry_run: bool,
    kube: PhantomData<fn() -> Kube>,
}

#[allow(missing_docs)]
pub fn retrying<'a, Api, Kube>(
    api: &'a Api,
    policy: Policy,
    module_path: &'static str,
) -> Retrying<'a, Api, Kube> {
    let (cached, field_manager, kube) = (None, None, PhantomData);
    Retrying {
        api,
        policy,
        module_path,
        cached,
        in_turn: false,
        field_manager,
        dry_run: false,
        kube,
    }
}

impl<Api, K: serde::Serialize, Kube: Adapter<Api, Object = K>> Retrying<'_, Api, Kube> {
    /// Tries `object` in place of the first read, so that a current copy costs one request.
    ///
    /// - The request is a JSON patch, in which the server checks the version and each old value.
    ///   If it refuses, or one request can't be made safely, the helper reads and goes on. That
    ///   costs no step, wait or event, but the closure runs once more.
    /// - One request is enough to change a plain struct's field or a map's key outside any list, if
    ///   the old value is stored as the type writes it. A list is checked whole, so unknown fields or
    ///   `null`s in it can cost the read. So is an enum, a struct with `flatten`, or a map whose keys
    ///   are parsed, as `IpAddr`s are. One of those that is over 1 kB costs the read anyway, and so
    ///   does a status whose defaults aren't stored yet.
    /// - A copy never decides that nothing changes, or that the closure failed: a read confirms it.
    /// - If the name now has another UID, `modify` and its kin return a 404 and write nothing.
    ///   `upsert` goes on from a read.
    /// - A copy of another name or namespace is an error.
    ///
    /// The copy may be trimmed, but the server can't check what the closure only read, or tried to
    /// remove and didn't find. Don't trim those fields.
    ///
    /// The copy is kept as JSON, so the closure sees the default of a field that the type never
    /// writes, as with `skip_serializing`. Don't use `cached` if the change depends on such a field.
    pub fn cached(mut self, object: &K) -> Self {
        self.cached = Some(Cached::of(object));
        self
    }

    /// Has this process's calls on one object take turns, as the
    /// [`key` option](macro@crate::retry_on_conflict#key) does. The key is the object's URL path.
    pub fn in_turn(mut self) -> Self {
        self.in_turn = true;
        self
    }

    /// Names the field manager of every write.
    pub fn field_manager(mut self, name: impl Into<String>) -> Self {
        self.field_manager = Some(name.into());
        self
    }

    /// Has the server check every write and store none. The [`Outcome`] is what would have happened.
    pub fn dry_run(mut self) -> Self {
        self.dry_run = true;
        self
    }
}

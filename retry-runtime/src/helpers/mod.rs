//! Ready-made read, change and write loops on `kube::Api`.

pub mod adapter;
mod asked;
mod attempts;
mod cached;
mod create;
mod dry_runs;
mod faults;
mod methods;
pub mod once;
mod outcome;
mod reply;
mod target;
mod until;
mod update;

use std::fmt::{self, Debug};
use std::marker::PhantomData;

use retry_merge::{Items, Part};

use crate::call::Terms;
use crate::event::Site;
use crate::policy::Policy;
use crate::rules::Rules;
use adapter::Adapter;
use cached::Cached;
pub use outcome::Outcome;
use until::Until;

/// An `Api` with a [`Policy`], from [`retrying!`](crate::retrying!), whose page says what a write
/// stores.
///
/// `K` is the `Api`'s object, and in the methods `Error` is `kube::Error`. `Kube` is a type that each
/// `retrying!` declares for itself, so pass the `Api` and the `Policy` to other functions, and not this.
#[must_use = "this does nothing until one of its methods is awaited"]
pub struct Retrying<'api, 'until, Api, K, Kube> {
    api: &'api Api,
    policy: Policy,
    rules: Option<&'static Rules>,
    site: Site<'static>,
    cached: Option<Cached<K>>,
    items: Option<Items>,
    until: Until<'until>,
    in_turn: bool,
    field_manager: Option<String>,
    dry_run: bool,
    kube: PhantomData<fn() -> Kube>,
}

#[allow(missing_docs)]
pub fn retrying<'api, Api, K, Kube>(
    api: &'api Api,
    Terms { policy, rules, site }: Terms<'_>,
) -> Retrying<'api, 'static, Api, K, Kube> {
    Retrying {
        api,
        policy: *policy,
        rules,
        site: Site::new(site.name, site.module_path, site.line),
        cached: None,
        items: None,
        until: Until::never(),
        in_turn: false,
        field_manager: None,
        dry_run: false,
        kube: PhantomData,
    }
}

impl<Api: Debug, K, Kube> Debug for Retrying<'_, '_, Api, K, Kube> {
    /// Leaves out the cached copy, which may be a Secret.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Retrying")
            .field("api", self.api)
            .field("policy", &self.policy)
            .field("items", &self.items)
            .field("in_turn", &self.in_turn)
            .field("field_manager", &self.field_manager)
            .field("dry_run", &self.dry_run)
            .finish_non_exhaustive()
    }
}

impl<'api, Api, K, Kube> Retrying<'api, '_, Api, K, Kube>
where
    Kube: Adapter<Api, Object = K>,
    K: Clone + serde::Serialize,
{
    /// Tries `object` in place of the first read, so that a current copy costs one request.
    ///
    /// - The request is a JSON patch, in which the server checks the version and each old value.
    ///   If it refuses, or one request can't be made safely, the helper reads and goes on. That
    ///   costs no step, wait or event, but the closure runs once more.
    /// - One request is enough to change a plain struct's field or a map's key outside any list, if
    ///   the old value is stored as the type writes it. A list that changes is checked whole, so unknown
    ///   fields or `null`s in it can cost the read. So is an enum that changes, or a map whose keys are
    ///   parsed, as `IpAddr`s are. A struct with `flatten` and an enum with `tag` or `untagged` always
    ///   are. Apart from a list, one of those that is over 1 kB costs the read anyway, or over 16 kB if
    ///   it takes any JSON. So does a status whose defaults aren't stored yet.
    /// - A copy never decides that nothing changes, or that the closure failed: a read confirms it.
    /// - If the name now has another UID, `modify` and its kin return a 404 and write nothing.
    ///   `upsert` goes on from a read.
    /// - A copy of another name or namespace is an error, and so is a namespaced one with `Api::all`.
    ///
    /// Whole parts of the copy may be set to `None` or emptied, such as its annotations or its status.
    /// That costs the read, and so does a part that only looks cleared, as a list with
    /// `#[serde(default)]` does if it isn't stored. If your reflector trims what
    /// [the check doesn't notice](crate::retrying!#a-cached-copy), and the closure looks at it, leave
    /// `cached` out.
    pub fn cached(mut self, object: &K) -> Self {
        self.cached = Some(Cached::of(object));
        self
    }

    /// Says what the closure's edit means, for the [lists with unknown
    /// fields](crate::retrying!#lists-with-unknown-fields) in which it would be refused as unclear.
    ///
    /// It doesn't overrule a clear edit, so two items that exchange all their known values have changed
    /// places. But if it keeps an item that seems to have given way to a new one elsewhere, as
    /// `InPlace` does for `[a, b]` to `[b, c]`, the edit is refused, unless `b` has a name and is
    /// unchanged.
    pub fn match_items(mut self, items: Items) -> Self {
        self.items = Some(items);
        self
    }

    /// Ends the waiting once `stop` is ready, as the [`until` option](macro@crate::retry_on_conflict#until)
    /// does. The call then returns the last error. It never cancels a request.
    ///
    /// The one future serves each wait, of each call that is made through this value.
    pub fn until<'until>(
        self,
        stop: impl IntoFuture<IntoFuture: Send + 'until>,
    ) -> Retrying<'api, 'until, Api, K, Kube> {
        let Self {
            api,
            policy,
            rules,
            site,
            cached,
            items,
            in_turn,
            field_manager,
            dry_run,
            kube,
            ..
        } = self;
        let until = Until::new(stop.into_future());
        Retrying {
            api,
            policy,
            rules,
            site,
            cached,
            items,
            until,
            in_turn,
            field_manager,
            dry_run,
            kube,
        }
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

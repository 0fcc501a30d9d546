//! The call's requests on either side of a fault.

use http::Method;
use serde_json::Value;

use crate::path::ObjectId;
use crate::trace::{Exchange, Trace, Who};

pub(crate) struct Sides<'a> {
    pub before: Vec<&'a Exchange>,
    /// From the raced request on.
    pub since: Vec<&'a Exchange>,
    pub is_resent: bool,
}

impl<'a> Sides<'a> {
    pub(crate) fn of(run: &'a Trace) -> Self {
        let mut before: Vec<_> = run.requests(Who::Subject).collect();
        let since = before.split_off(before.iter().position(|it| it.is_raced).unwrap_or(0));
        Self { before, since, is_resent: run.requests(Who::Lost).next().is_some() }
    }
}

/// The object, as the last of `requests` that holds it has it.
pub(crate) fn last_seen<'a>(requests: &[&'a Exchange], id: &ObjectId) -> Option<&'a Value> {
    requests.iter().rev().find_map(|it| it.shown(id))
}

/// Whether one of `requests` asks for the object, alone or in a list, be it there or not.
pub(crate) fn asks_for(requests: &[&Exchange], id: &ObjectId) -> bool {
    let reads = requests.iter().filter(|it| it.route.method == Method::GET);
    let mut ids = reads.filter_map(|it| it.id());
    ids.any(|it| it == id || (it.name.is_empty() && it.resource() == id.resource()))
}

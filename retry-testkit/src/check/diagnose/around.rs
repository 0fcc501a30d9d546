//! The call's requests on either side of a disturbance.

use http::Method;
use serde_json::Value;

use crate::check::log::{Exchange, Who};
use crate::check::played::Played;
use crate::path::ObjectId;

pub(super) struct Around<'a> {
    pub before: Vec<&'a Exchange>,
    /// From the raced request on.
    pub since: Vec<&'a Exchange>,
    pub is_resent: bool,
}

impl<'a> Around<'a> {
    pub(super) fn of(run: &'a Played) -> Self {
        let mut before: Vec<_> = run.requests(Who::Call).collect();
        let since = before.split_off(before.iter().position(|it| it.is_raced).unwrap_or(0));
        Self { before, since, is_resent: run.requests(Who::Lost).next().is_some() }
    }
}

/// The object, as the last of `requests` that holds it has it.
pub(super) fn last_seen<'a>(requests: &[&'a Exchange], id: &ObjectId) -> Option<&'a Value> {
    requests.iter().rev().find_map(|it| it.shown(id))
}

/// Whether one of `requests` asks for the object, alone or in a list, be it there or not.
pub(super) fn asks_for(requests: &[&Exchange], id: &ObjectId) -> bool {
    let reads = requests.iter().filter(|it| it.aim.method == Method::GET);
    let mut ids = reads.filter_map(|it| it.id());
    ids.any(|it| it == id || (it.name.is_empty() && it.resource() == id.resource()))
}

//! Why an apply removed what another had written, or was refused.

use serde_json::Value;

use crate::compare::Difference;
use crate::json::{at, items, text};
use crate::server::is_built_in;
use crate::trace::{Exchange, Trace, Who};

const ONE_MANAGER: &str = "both apply as the same field manager, and an apply removes what that manager \
    sent before and now leaves out. Give each a field manager of its own.";

const ATOMIC: &str = "the list is atomic, so one manager owns all of it. Give it `x-kubernetes-list-type: \
    map` in the CRD, and create that CRD in `setup`. With no CRD, the in-memory server takes every list \
    for atomic.";

/// `field` is a change of the rival's that didn't stay.
pub(crate) fn erasure(run: &Trace, field: &Difference) -> Option<&'static str> {
    let applies = |who| {
        let is_of_object = |it: &&Exchange| it.has_landed() && it.route.object == field.path[0];
        run.requests(who).filter(is_of_object).filter(|it| it.applier.is_some())
    };
    let mut pairs =
        applies(Who::Subject).flat_map(|own| applies(Who::Rival).map(move |it| (own, it)));
    let (own, rivals) = pairs.find(|(own, rivals)| own.route == rivals.route)?;
    if own.applier == rivals.applier {
        (field.found.is_null() || field.found.is_array()).then_some(ONE_MANAGER)
    } else {
        is_custom_list(own, &field.found).then_some(ATOMIC)
    }
}

/// For an apply that was refused since another manager owns a field.
pub(crate) fn conflict(refused: &Exchange) -> &'static str {
    let mut fields = items(&refused.reply["details"]["causes"]).iter().map(|it| text(&it["field"]));
    if fields.all(|path| is_custom_list(refused, at(refused.body(), path.trim_start_matches('.'))))
    {
        return ATOMIC;
    }
    "another manager owns a field that the call applies, and no retry changes that. Force the apply, or \
     drop that field from it."
}

fn is_custom_list(write: &Exchange, value: &Value) -> bool {
    value[0].is_object() && write.id().is_some_and(|id| !is_built_in(id))
}

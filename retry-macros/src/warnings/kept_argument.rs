//! A `drop` that releases nothing, since the copy for the next attempt is still alive.

use syn::Type;

use super::Finding;
use super::trace::{Act, Lasting, Origin, Trace};
use crate::function::types::named;
use crate::options::Warning;

pub fn find(trace: &Trace) -> Vec<Finding> {
    let findings = trace.steps.iter().enumerate().filter_map(|(at, step)| {
        let Act::Drop(place, span) = &step.act else { return None };
        let Origin::Outside { lasting: Lasting::PutBack, ty: Some(ty) } =
            &trace.variables[place.variable].origin
        else {
            return None;
        };
        let awaits = |later: usize| {
            matches!(trace.steps[later].act, Act::Await { .. }) && trace.leads_to(at, later)
        };
        (releases_on_drop(ty) && (at..trace.steps.len()).any(awaits)).then(|| Finding {
            warning: Warning::KeptArgument,
            span: *span,
            name: trace.name_of(place),
            advice: "has a copy for the next attempt, so a channel stays open or a permit stays \
                     taken: drop it outside the retried code, with `retry!` around the write alone"
                .to_owned(),
        })
    });
    findings.collect()
}

fn releases_on_drop(ty: &Type) -> bool {
    let Some((name, inner)) = named(ty) else { return false };
    let name = name.to_string();
    ["Sender", "Permit", "Guard"].iter().any(|end| name.ends_with(end))
        || (["Option", "Arc", "Rc", "Box", "Vec"].contains(&&*name)
            && inner.is_some_and(releases_on_drop))
}

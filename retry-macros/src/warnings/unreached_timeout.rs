//! A `timeout` that ends no call, since the default steps run out first.

use super::Finding;
use crate::describe::{show, total_wait};
use crate::options::{Options, Setting, Source, Warning};

pub fn find(options: &Options) -> Vec<Finding> {
    let Some(Setting { source: Source::Literal(timeout), span, text }) = &options.timeout else {
        return Vec::new();
    };
    // The timeout also bounds the wait for a turn, and those that the server asks for.
    let has_other_waits = options.key.is_some()
        || options.classes().any(|it| it == "throttled" || it == "unavailable");
    if options.steps.is_some() || options.policy.is_some() || has_other_waits {
        return Vec::new();
    }
    let total = total_wait(options).filter(|total| *total < timeout.as_secs_f64());
    Vec::from_iter(total.map(|total| Finding {
        warning: Warning::UnreachedTimeout,
        span: *span,
        name: format!("timeout = {text}"),
        advice: format!(
            "adds no attempts, and the default five give up after waiting at most {}: write \
             `steps = unlimited` or a number",
            show(total)
        ),
    }))
}

//! The paragraph that the attribute adds to a function's docs.
//!
//! A `#[doc]` can't call a `const fn`, so this restates the default policy and the sum of its
//! waits. No retry uses these figures. A test checks that they equal `Policy::max_total_wait`.

use std::time::Duration;

use proc_macro2::TokenStream;
use quote::quote;

use crate::options::{Options, Setting, Source, text_of};

const DEFAULT_STEPS: u32 = 5;
const DEFAULT_BASE: Duration = Duration::from_millis(10);
const DEFAULT_FACTOR: f64 = 1.0;
const DEFAULT_JITTER: f64 = 0.1;
const LONGEST_WAIT: f64 = 24.0 * 60.0 * 60.0;

pub fn docs(options: &Options) -> TokenStream {
    let paragraph = format!(" {}", paragraph(options));
    // The policy may be less public than the function, or local to another.
    let allow = options.names_policy().then(
        || quote!(#[allow(rustdoc::private_intra_doc_links, rustdoc::broken_intra_doc_links)]),
    );
    let waiver =
        options.waive.iter().map(|why| format!(" Exempt from the crate's retry rules: {why}"));
    quote!(#[doc = ""] #[doc = #paragraph] #(#[doc = ""] #[doc = #waiver])* #allow)
}

pub fn paragraph(options: &Options) -> String {
    let key = options.key.as_ref().map(|_| " Each attempt also waits for its turn on a `key`.");
    let until =
        options.until.as_ref().map(|it| format!(" Stops waiting when `{}` is ready.", text_of(it)));
    retries(options) + key.unwrap_or_default() + &until.unwrap_or_default()
}

fn retries(options: &Options) -> String {
    let errors = errors(options);
    let Some(policy) = &options.policy else {
        return format!("Retries{errors}: {}", limits(options));
    };
    let name = text_of(policy);
    let name = if options.names_policy() { format!("[`{name}`]") } else { format!("`{name}`") };
    format!("Retries{errors} by the policy {name}{}.", settings(options))
}

fn errors(options: &Options) -> String {
    let name = |class: String| if class.contains('_') { format!("`{class}`") } else { class };
    let mut errors = match (&options.on, &options.policy) {
        (Some(_), _) => Vec::new(),
        (None, None) => vec!["conflict".to_owned()],
        (None, Some(_)) if options.when.is_none() && options.also_on.is_empty() => {
            return String::new();
        }
        (None, Some(_)) => vec!["its classes".to_owned()],
    };
    for class in options.classes().map(ToString::to_string).map(name) {
        if !errors.contains(&class) {
            errors.push(class);
        }
    }
    if options.when.is_some() {
        errors.push("the errors that `when` picks".to_owned());
    }
    format!(" on {}", errors.join(" or "))
}

fn limits(options: &Options) -> String {
    let attempts = match options.steps.as_ref() {
        None => format!("up to {DEFAULT_STEPS} attempts"),
        Some(Setting { source: Source::Literal(1), .. }) => "1 attempt".to_owned(),
        Some(Setting { source: Source::Literal(steps), .. }) => format!("up to {steps} attempts"),
        Some(Setting { source: Source::Keyword, .. }) => "any number of attempts".to_owned(),
        Some(Setting { text, .. }) => format!("up to `{text}` attempts"),
    };
    let is_endless = matches!(options.steps, Some(Setting { source: Source::Keyword, .. }))
        && options.timeout.is_none();
    match total_wait(options).filter(|_| !is_endless) {
        Some(seconds) => {
            format!("{attempts}, waiting at most {} in all.{}", show(seconds), on_top(options))
        }
        None => format!("{attempts}{}.", settings(options)),
    }
}

/// A reply of any class may ask for a wait, which the total leaves out.
fn on_top(options: &Options) -> String {
    let never_waits = matches!(options.steps, Some(Setting { source: Source::Literal(1), .. }));
    if never_waits || !options.classifies() {
        return String::new();
    }
    let bound = options.timeout.as_ref().map_or_else(
        || "with no `timeout` to bound it".to_owned(),
        |timeout| format!("as far as `timeout = {}` allows", timeout.text),
    );
    format!(" A wait that the server asks for comes on top, {bound}.")
}

fn settings(options: &Options) -> String {
    fn written<T>(name: &str, setting: Option<&Setting<T>>) -> Option<String> {
        setting.map(|setting| format!("`{name} = {}`", setting.text))
    }
    let settings = [
        written("steps", options.steps.as_ref().filter(|_| options.policy.is_some())),
        written("base", options.base.as_ref()),
        written("factor", options.factor.as_ref()),
        written("cap", options.cap.as_ref()),
        written("jitter", options.jitter.as_ref()),
        written("timeout", options.timeout.as_ref()),
    ];
    let settings: Vec<_> = settings.into_iter().flatten().collect();
    if settings.is_empty() { String::new() } else { format!(", with {}", settings.join(", ")) }
}

/// In seconds. `None` if it depends on a constant.
pub fn total_wait(options: &Options) -> Option<f64> {
    fn known<T: Copy>(setting: Option<&Setting<T>>, absent: T, keyword: T) -> Option<T> {
        match setting.map(|setting| &setting.source) {
            None => Some(absent),
            Some(Source::Literal(value)) => Some(*value),
            Some(Source::Keyword) => Some(keyword),
            Some(Source::Constant(_)) => None,
        }
    }
    let seconds = |setting: &Option<_>, absent| {
        Some(known(setting.as_ref(), absent, Duration::MAX)?.as_secs_f64())
    };
    let waits = known(options.steps.as_ref(), DEFAULT_STEPS, u32::MAX)?.saturating_sub(1);
    let base = seconds(&options.base, DEFAULT_BASE)?;
    let factor = known(options.factor.as_ref(), DEFAULT_FACTOR, DEFAULT_FACTOR)?;
    let cap = seconds(&options.cap, Duration::MAX)?;
    let jitter = known(options.jitter.as_ref(), DEFAULT_JITTER, 0.0)?;

    let wait = |index: u32| {
        let grown = if base == 0.0 { 0.0 } else { base * factor.powf(index.into()) };
        (grown.min(cap) * (1.0 + jitter)).min(LONGEST_WAIT)
    };
    // The last wait is the longest, so it bounds those that are too many to add up.
    let added = waits.min(1000);
    let total = (0..added).map(wait).sum::<f64>()
        + f64::from(waits - added) * wait(waits.saturating_sub(1));
    Some(total.min(seconds(&options.timeout, Duration::MAX)?))
}

/// Rounds up, so that "at most" holds.
pub fn show(seconds: f64) -> String {
    let (amount, unit) = match seconds {
        ..1.0 => (seconds * 1000.0, "ms"),
        ..120.0 => (seconds, "s"),
        ..7200.0 => (seconds / 60.0, "min"),
        _ => (seconds / 3600.0, "h"),
    };
    format!("{} {unit}", (amount * 100.0 - 1e-6).ceil().abs() / 100.0)
}

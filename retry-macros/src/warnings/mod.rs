//! Warnings of code that is wrong to run again.
//!
//! One scan turns the body into a list of steps, and each warning is a question about that list.
//! They have only the syntax to go by, and stay silent when in doubt.

mod awaits;
mod calls;
mod drained_input;
mod drains;
mod handlers;
mod hidden_conflict;
mod kept_argument;
mod macros;
mod names;
mod requests;
mod scan;
mod sent_back;
mod sources;
mod stale_write;
mod syntax;
mod trace;
mod unreached_timeout;
mod unversioned_patch;
mod values;

use std::panic::{AssertUnwindSafe, catch_unwind};

use proc_macro2::{Group, Ident, Span, TokenStream};
use quote::quote;

use crate::function::Binding;
use crate::options::{Options, Warning};

pub struct Finding {
    pub warning: Warning,
    pub span: Span,
    /// The variable or option that it is about.
    pub name: String,
    /// What is wrong with that, and the fix.
    pub advice: String,
}

/// A warning is only advice, so if `find` panics there are none, and the user's build goes on.
pub fn emit(find: impl FnOnce() -> Vec<Finding>) -> TokenStream {
    // Stable Rust has no warnings for macros, but using a deprecated item draws one.
    let warn = |Finding { warning, span, name, advice }| {
        let note = format!("`{name}` {advice}, or add `allow = [{}]`", warning.as_str());
        let declared = Ident::new(warning.as_str(), Span::call_site());
        let used = Ident::new(warning.as_str(), span);
        // Cargo caps lints in a dependency, so unlike `compile_error!` this stops only the author's build.
        let level = warning.is_error().then(|| quote!(#[deny(deprecated)]));
        quote!({ #[deprecated(note = #note)] fn #declared() {} #level #used(); })
    };
    catch_unwind(AssertUnwindSafe(|| find().into_iter().map(warn).collect())).unwrap_or_default()
}

/// `bindings` is `None` for `retry!`, where any name that the code doesn't bind is from outside.
pub fn find(options: &Options, code: &Group, bindings: Option<&[Binding]>) -> Vec<Finding> {
    let Some(trace) = scan::scan(code, bindings, options.attempt.as_ref()) else {
        return Vec::new();
    };

    let wanted = Warning::ALL.into_iter().filter(|warning| !options.allow.contains(warning));
    let findings = wanted.flat_map(|warning| match warning {
        Warning::UnversionedPatch => unversioned_patch::find(&trace),
        Warning::StaleWrite => stale_write::find(&trace, options),
        Warning::HiddenConflict => hidden_conflict::find(&trace, options.when.is_some()),
        Warning::DrainedInput => drained_input::find(&trace),
        Warning::KeptArgument => kept_argument::find(&trace),
        Warning::UnreachedTimeout => unreached_timeout::find(options),
    });
    findings.collect()
}

//! Checks a site's policy against its crate's rules. The runtime's `enforce.rs` explains how they are found.

use proc_macro2::{Span, TokenStream};
use quote::{quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Expr, Path};

use super::Paths;
use super::policy::{self, Checks};
use crate::options::{Options, Setting, Source, Usage, ungroup};
use crate::tokens::ends_in;

/// The earliest that a value can be known.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Known {
    /// It can name no generic, so it can be a `const` item, which `cargo check` evaluates.
    InCheck,
    /// It gets a `const` block, which `cargo build` evaluates.
    InBuild,
    AtRunTime,
}

/// A `&Policy`, which takes one word of the future where a value takes a dozen. `start` is the
/// `policy` option, as it is written beside the code.
pub fn checked_policy(options: &Options, start: Option<&Expr>, paths: &Paths) -> TokenStream {
    let Paths { runtime, private, .. } = paths;
    let has_when = options.when.is_some();
    let at_site = start.map_or_else(Span::call_site, Spanned::span);
    let check = |function: &str, arguments: TokenStream| {
        policy::call(function, &quote!(#private::rules!(), #has_when, #arguments), private, at_site)
    };
    let constant = |checks| {
        let policy = policy::chain(options, start, checks, paths);
        if options.waive.is_some() { policy } else { check("enforce", policy) }
    };
    match known(options) {
        Known::InCheck => {
            let policy = constant(Checks::InPlace);
            quote!({ const __RETRY_POLICY: #runtime::Policy = #policy; &__RETRY_POLICY })
        }
        // A library that never polls its future would not evaluate the block, but for the closure.
        Known::InBuild => {
            let policy = constant(Checks::Apart);
            quote_spanned!(Span::mixed_site()=> (|| &const { #policy })())
        }
        Known::AtRunTime => {
            let policy = policy::chain(options, start, Checks::Apart, paths);
            let steps = match options.steps.as_ref().map(|steps| &steps.source) {
                Some(Source::Literal(steps)) => *steps,
                Some(Source::Keyword) => u32::MAX,
                Some(Source::Constant(_)) | None => 1,
            };
            let on = policy::classes(options.classes(), paths);
            let check =
                options.waive.is_none().then(|| check("enforce_overrides", quote!(#steps, #on)));
            let check = check.iter();
            quote!(&{ #(const _: () = #check;)* #policy })
        }
    }
}

/// The `Terms` of a site called `name`, with the rules that are left to check as the call runs.
pub fn terms(
    options: &Options,
    policy: &TokenStream,
    name: &TokenStream,
    paths: &Paths,
) -> TokenStream {
    let private = &paths.private;
    let rules = if known(options) == Known::AtRunTime && options.waive.is_none() {
        quote!({ const ENFORCED: &#private::Enforced = &#private::rules!(); ENFORCED.rules() })
    } else {
        quote!(::core::option::Option::None)
    };
    let site = quote!(#private::Site::new(#name, ::core::module_path!(), ::core::line!()));
    quote!(#private::Terms { policy: #policy, rules: #rules, site: #site })
}

fn known(options: &Options) -> Known {
    fn of<T>(setting: Option<&Setting<T>>, may_be_const_generic: bool) -> Known {
        match setting.map(|setting| &setting.source) {
            Some(Source::Constant(expr)) => match ungroup(expr) {
                Expr::Path(it) if it.qself.is_none() => of_path(&it.path, may_be_const_generic),
                _ => Known::InBuild,
            },
            Some(Source::Literal(_) | Source::Keyword) | None => Known::InCheck,
        }
    }
    let start = match &options.policy {
        None => Known::InCheck,
        Some(Expr::Path(it)) if options.names_policy() => {
            if it.qself.is_none() {
                of_path(&it.path, false)
            } else {
                Known::InBuild
            }
        }
        Some(Expr::Const(_)) => Known::InBuild,
        Some(Expr::Macro(it)) if ends_in(&it.mac.path, &["policy"]) => {
            match Options::parse(it.mac.tokens.clone(), Usage::Policy) {
                (inner, errors) if errors.is_empty() && inner.observe.is_none() => known(&inner),
                _ => Known::AtRunTime,
            }
        }
        Some(_) => Known::AtRunTime,
    };
    let Options { steps, base, factor, cap, jitter, timeout, .. } = options;
    let numbers = [of(steps.as_ref(), true), of(factor.as_ref(), true), of(jitter.as_ref(), true)];
    let durations = [base, cap, timeout].map(|it| of(it.as_ref(), false));
    numbers.into_iter().chain(durations).fold(start, Known::max)
}

/// A generic is a type, which has a capital, or a `const` parameter, which is one word and a number.
fn of_path(path: &Path, may_be_const_generic: bool) -> Known {
    let words: Vec<_> = path.segments.iter().map(|segment| segment.ident.to_string()).collect();
    let is_plain = match &words.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["Policy", "DEFAULT" | "BACKOFF" | "CONTENDED"] => true,
        [_] => !may_be_const_generic,
        [first, ..] => first.starts_with(char::is_lowercase),
        [] => false,
    };
    let has_arguments = path.segments.iter().any(|segment| !segment.arguments.is_none());
    if is_plain && !has_arguments { Known::InCheck } else { Known::InBuild }
}

//! The macros of `retry-runtime`. Depend on that crate: it re-exports and documents them.

mod block;
mod describe;
mod expand;
mod function;
mod options;
mod stale_write;
#[cfg(test)]
mod tests;
mod tokens;

use proc_macro::TokenStream;

/// Runs an async function's body again when it fails with a Kubernetes conflict.
#[proc_macro_attribute]
pub fn retry_on_conflict(options: TokenStream, item: TokenStream) -> TokenStream {
    expand::attribute(options.into(), &item.into()).into()
}

/// Runs an async block again when it fails with a Kubernetes conflict.
#[proc_macro]
pub fn retry(input: TokenStream) -> TokenStream {
    expand::retry(input.into()).into()
}

/// Builds a `Policy` from options that are checked at compile time.
#[proc_macro]
pub fn policy(input: TokenStream) -> TokenStream {
    expand::policy(input.into()).into()
}

/// Finds the `Class` of an error.
#[proc_macro]
pub fn classify(input: TokenStream) -> TokenStream {
    expand::classify(input.into()).into()
}

//! The macros of `retry-runtime`. Depend on that crate: it re-exports and documents them.

#![allow(missing_docs)]

mod block;
mod describe;
mod expand;
mod function;
mod options;
#[cfg(test)]
mod tests;
mod tokens;
mod warnings;

use proc_macro::TokenStream;

// These have no docs here, since rustdoc would append them to their pages in `retry-runtime/docs`.

#[proc_macro_attribute]
pub fn retry_on_conflict(options: TokenStream, item: TokenStream) -> TokenStream {
    expand::attribute(options.into(), &item.into()).into()
}

#[proc_macro]
pub fn retry(input: TokenStream) -> TokenStream {
    expand::retry(input.into()).into()
}

#[proc_macro]
pub fn policy(input: TokenStream) -> TokenStream {
    expand::policy(input.into()).into()
}

#[proc_macro]
pub fn classify(input: TokenStream) -> TokenStream {
    expand::classify(input.into()).into()
}

#[proc_macro]
pub fn retrying(input: TokenStream) -> TokenStream {
    expand::retrying(input.into()).into()
}

/// The items that the runtime's parser of policies shares with these macros.
#[doc(hidden)]
#[proc_macro]
pub fn __grammar(_: TokenStream) -> TokenStream {
    options::grammar::source().parse().expect("this crate compiles the same files")
}

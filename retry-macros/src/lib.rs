//! The macros of `retry-runtime`. Depend on that crate: it re-exports and documents them.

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

// rustdoc appends each comment below to the macro's page in `retry-runtime/docs`, under "Syntax".

/// `#[retry_on_conflict]` or `#[retry_on_conflict(option = value, …)]`, on an async function.
///
/// The options are `steps`, `base`, `factor`, `cap`, `jitter`, `timeout`, `on`, `observe`,
/// `policy`, `when`, `attempt`, `key`, `allow_stale_write`, `crate` and `kube`.
#[proc_macro_attribute]
pub fn retry_on_conflict(options: TokenStream, item: TokenStream) -> TokenStream {
    expand::attribute(options.into(), &item.into()).into()
}

/// `retry!(option = value, …, async { … }).await`, with any of the attribute's options, or none.
#[proc_macro]
pub fn retry(input: TokenStream) -> TokenStream {
    expand::retry(input.into()).into()
}

/// `policy!(option = value, …)`, with any of `steps`, `base`, `factor`, `cap`, `jitter`, `timeout`,
/// `on`, `observe`, `policy` and `crate`.
#[proc_macro]
pub fn policy(input: TokenStream) -> TokenStream {
    expand::policy(input.into()).into()
}

/// `classify!(&error)`, or `classify!(&error, crate = path, kube = path)` with either or both.
#[proc_macro]
pub fn classify(input: TokenStream) -> TokenStream {
    expand::classify(input.into()).into()
}

/// `retrying!(api, policy)`, or with `crate = path`, `kube = path` or both after those.
#[proc_macro]
pub fn retrying(input: TokenStream) -> TokenStream {
    expand::retrying(input.into()).into()
}

/// The items that the runtime's parser of policies shares with these macros.
#[doc(hidden)]
#[proc_macro]
#[expect(clippy::missing_panics_doc)]
pub fn __grammar(_: TokenStream) -> TokenStream {
    options::grammar::source().parse().expect("this crate compiles the same files")
}

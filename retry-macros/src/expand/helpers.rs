//! `retrying!`: a local type that adapts the user's kube. The runtime's `adapter` module explains it.

use proc_macro2::{Span, TokenStream};
use quote::quote_spanned;
use syn::Expr;

use super::Paths;

pub fn expand(api: &Expr, terms: &TokenStream, paths: &Paths) -> TokenStream {
    let Paths { runtime, private, kube, status_reader } = paths;
    // The user's expressions stay outside the block, so a temporary lives to the statement's end.
    // As an argument, `&api` is coerced through any reference or `Arc`.
    quote_spanned! {Span::mixed_site()=>
        ({
            #[derive(::core::fmt::Debug)]
            struct __RetryKube;
            #private::adapter!(__RetryKube, #status_reader, #kube);
            impl __RetryKube {
                fn retrying<'api, K>(
                    self,
                    api: &'api #kube::Api<K>,
                    terms: #private::Terms<'_>,
                ) -> #runtime::Retrying<'api, 'static, #kube::Api<K>, K, Self> {
                    #private::retrying(api, terms)
                }
            }
            __RetryKube
        })
        .retrying(&(#api), #terms)
    }
}

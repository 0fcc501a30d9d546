//! How generated code reaches the runtime and the user's kube.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};

use crate::options::{Kube, Options};

pub struct Paths {
    pub runtime: TokenStream,
    pub private: TokenStream,
    /// The last two arguments of the runtime's classifiers.
    pub classify_args: TokenStream,
}

impl Paths {
    pub fn new(options: &Options) -> Self {
        let runtime = options
            .runtime
            .as_ref()
            .map_or_else(|| quote!(::retry_runtime), ToTokens::to_token_stream);
        let private = quote!(#runtime::__private);
        let status_reader = match &options.kube {
            None => quote!(#private::status_reader(::kube::Error::Api)),
            Some(Kube::Path(kube)) => quote!(#private::status_reader(#kube::Error::Api)),
            Some(Kube::None) => quote!(#private::no_kube),
        };
        // The runtime's `dispatch` module picks a rule by the types that these zeros get.
        Self { runtime, private, classify_args: quote!(#status_reader, (0, 0, 0, 0, 0, 0)) }
    }
}

//! How generated code reaches the runtime and the user's kube.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};

use crate::options::{Kube, Options};

pub struct Paths {
    pub runtime: TokenStream,
    pub private: TokenStream,
    pub kube: TokenStream,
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
        let kube = match &options.kube {
            Some(Kube::Path(kube)) => kube.to_token_stream(),
            None | Some(Kube::None) => quote!(::kube),
        };
        let status_reader = match &options.kube {
            Some(Kube::None) => quote!(#private::no_kube),
            None | Some(Kube::Path(_)) => quote!(#private::status_reader(#kube::Error::Api)),
        };
        // The runtime's `dispatch` module picks a rule by the types that these zeros get.
        Self { runtime, private, kube, classify_args: quote!(#status_reader, (0, 0, 0, 0, 0, 0)) }
    }
}

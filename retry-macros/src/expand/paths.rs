//! How generated code reaches the runtime and the user's kube.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};

use crate::options::{Kube, Options};

pub struct Paths {
    pub runtime: TokenStream,
    pub private: TokenStream,
    pub kube: TokenStream,
    /// Finds the user's kube's reply in an error.
    pub status_reader: TokenStream,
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
            Some(Kube::Path(_)) => quote!(#private::status_reader(#kube::Error::Api)),
            None => quote! {
                #private::status_reader(#private::if_kube_has_another_name_set_the_kube_option!())
            },
        };
        Self { runtime, private, kube, status_reader }
    }
}

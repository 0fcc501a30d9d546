//! All that the helpers need of kube, for whichever version the user has.
//!
//! This crate can't name the user's kube. So `retrying!` declares a local type, and implements
//! [`Adapter`] for it where that kube is in scope:
//!
//! ```text
//! { struct Kube; adapter!(Kube, status_reader(::kube::Error::Api), ::kube); Kube }
//! ```

#![allow(missing_docs)]

use std::pin::Pin;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::once::Failed;
use crate::classify::StatusReader;

pub trait Adapter<Api> {
    type Object: Clone + Serialize + DeserializeOwned;
    type Error: std::error::Error + 'static;

    /// The path of the `Api`'s collection.
    fn url(api: &Api) -> &str;
    fn send(api: &Api, request: Request<'_>) -> Reply<Self::Error>;
    fn error(fault: Fault) -> Self::Error;
    fn status_reader() -> StatusReader;
}

pub type Reply<Error> = Pin<Box<dyn Future<Output = Result<String, Failed<Error>>> + Send>>;

pub struct Request<'a> {
    pub verb: Verb,
    pub name: &'a str,
    pub body: Vec<u8>,
    pub field_manager: Option<String>,
    pub dry_run: bool,
}

#[derive(Clone, Copy)]
pub enum Verb {
    Get,
    Create,
    /// With the patch's content type.
    Patch(&'static str),
    PatchStatus(&'static str),
}

/// An error that a helper raises itself.
pub enum Fault {
    Invalid(String),
    Serde(serde_json::Error),
    /// As if the server had sent this `Status`.
    Status(Value),
}

/// `Resource::metadata_api`, before kube 4. Where `K: Resource` has its own, that one is chosen.
pub trait NoMetadataApi {
    fn metadata_api() -> bool {
        false
    }
}

impl<K> NoMetadataApi for K {}

/// Implements [`Adapter`] for a type. The requests are built as the `Api`'s own methods build them,
/// and a write is sent as the module `once` explains.
#[doc(hidden)]
#[macro_export]
macro_rules! __adapter {
    ($adapter:ty, $status_reader:expr, $($kube:tt)*) => {
        impl<K> $crate::__private::Adapter<$($kube)*::Api<K>> for $adapter
        where
            K: $($kube)*::Resource
                + ::core::clone::Clone
                + $crate::__private::Serialize
                + $crate::__private::DeserializeOwned,
        {
            type Object = K;
            type Error = $($kube)*::Error;

            fn url(api: &$($kube)*::Api<K>) -> &::core::primitive::str {
                api.resource_url()
            }

            fn send(
                api: &$($kube)*::Api<K>,
                request: $crate::__private::Request<'_>,
            ) -> $crate::__private::Reply<Self::Error> {
                use $crate::__private::{Echo, Failed, Head, NoMetadataApi as _, Request, SentOnce, Verb};
                use $($kube)*::api::{GetParams, Patch, PatchParams, PostParams};
                use ::core::default::Default;

                let Request { verb, name, body, field_manager, dry_run } = request;
                let url = $($kube)*::core::Request::new(api.resource_url());
                #[allow(clippy::needless_update, reason = "kube may add a field")]
                let post = PostParams { dry_run, field_manager: field_manager.clone(), ..Default::default() };
                let (get, patch) = (GetParams::default(), Patch::Merge(()));
                let params = PatchParams { dry_run, field_manager, ..Default::default() };
                let (built, label) = match (verb, K::metadata_api()) {
                    (Verb::Get, false) => (url.get(name, &get), "get"),
                    (Verb::Get, true) => (url.get_metadata(name, &get), "get"),
                    (Verb::Create, _) => (url.create(&post, Default::default()), "create"),
                    (Verb::Patch(_), false) => (url.patch(name, &params, &patch), "patch"),
                    (Verb::Patch(_), true) => (url.patch_metadata(name, &params, &patch), "patch"),
                    (Verb::PatchStatus(_), _) => {
                        (url.patch_subresource("status", name, &params, &patch), "patch_status")
                    }
                };
                let client = ::core::clone::Clone::clone(api).into_client();
                ::std::boxed::Box::pin(async move {
                    let mut built = built.map_err($($kube)*::Error::BuildRequest)?;
                    // `Patch::Json` needs a feature that the user's kube may lack.
                    if let Verb::Patch(kind) | Verb::PatchStatus(kind) = verb {
                        built.headers_mut().insert("content-type", kind.parse().expect("a MIME type"));
                    }
                    built.extensions_mut().insert(label);
                    if let Verb::Get = verb {
                        return client.request_text(built).await.map_err(Failed::from);
                    }
                    built.extensions_mut().insert(SentOnce);
                    let echo = $($kube)*::Client::new(Echo, "");
                    let body = echo.send(Echo::of(Default::default(), body.into())).await?.into_body();
                    let reply = client.send(built.map(|_| body)).await?;
                    let head = Head::of(&reply);
                    let body = reply.into_body().collect_bytes().await.map_err(|error| Failed { error, head })?;
                    if head.status.is_success() {
                        let text = ::std::string::String::from_utf8(body.into());
                        return text.map_err(|error| $($kube)*::Error::FromUtf8(error).into());
                    }
                    let text = echo.request_text(Echo::of(head.status, body.into())).await;
                    text.map_err(|error| Failed { error, head })
                })
            }

            fn error(fault: $crate::__private::Fault) -> Self::Error {
                use $crate::__private::Fault;
                use $($kube)*::Error;

                match fault {
                    Fault::Invalid(why) => {
                        Error::BuildRequest($($kube)*::core::request::Error::Validation(why))
                    }
                    Fault::Serde(error) => Error::SerdeError(error),
                    Fault::Status(status) => {
                        $crate::__private::from_value(status).map_or_else(Error::SerdeError, Error::Api)
                    }
                }
            }

            fn status_reader() -> $crate::__private::StatusReader {
                $status_reader
            }
        }
    };
}

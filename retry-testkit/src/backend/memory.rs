//! A run on the in-memory server.

use std::future::ready;
use std::sync::Arc;

use http::Method;
use serde_json::Value;

use super::Backend;
use crate::path::{ObjectId, Path};
use crate::server::{Shared, Store, new_store, serve};
use crate::wire::{BoxError, Local, Request, Response};

pub(super) fn new(seed: u64, without_status: &[String]) -> Shared {
    let store = new_store(seed);
    for plural in without_status {
        store.with(|store| store.without_status(plural));
    }
    store
}

impl Backend for Shared {
    fn namespace(&self) -> &'static str {
        "default"
    }

    fn open(&mut self) -> Local<'_, Result<(), String>> {
        Box::pin(ready(Ok(())))
    }

    fn send(&mut self, request: Request) -> Local<'_, Result<Response, BoxError>> {
        Box::pin(ready(Ok(serve(self, &request))))
    }

    fn get<'a>(&'a mut self, path: &'a Path) -> Local<'a, Result<Arc<Value>, String>> {
        Box::pin(async move {
            if let Some(object) = self.with(|store| store.shared(path)) {
                return Ok(object);
            }
            let object = <dyn Backend>::own(self, Method::GET, path, &Value::Null).await?;
            Ok(object.unwrap_or_default().into())
        })
    }

    fn finish_deletes(&mut self) {
        self.with(Store::finish_deletes);
    }

    fn expire_lease(&mut self, id: &ObjectId) {
        self.with(|store| store.expire_lease(id));
    }

    fn has_controller(&self, _: &ObjectId) -> bool {
        false
    }

    fn fork(&self, seed: u64) -> Option<Box<dyn Backend>> {
        Some(Box::new(Self::new(self.with(|store| store.reseeded(seed)))))
    }

    fn close(&mut self) -> Local<'_, Vec<String>> {
        Box::pin(ready(Vec::new()))
    }
}

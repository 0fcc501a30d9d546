//! Traces that unit tests write out by hand, with no client and no server.

use std::sync::Arc;
use std::time::Duration;

use http::StatusCode;
use serde_json::{Value, json};

use super::{Answer, Exchange, Interception, Outcome, Pass, Sender, Trace, View, Who};
use crate::wire;

/// A `ConfigMap`.
pub(crate) fn map(name: &str, version: u32, data: &Value) -> Value {
    let metadata = json!({"name": name, "namespace": "default", "uid": name, "resourceVersion": version.to_string()});
    json!({"metadata": metadata, "data": data})
}

impl Trace {
    pub(crate) fn sample() -> Self {
        let mut trace = Self::default();
        trace.state.namespace = "default".into();
        trace
    }

    /// One in which `setup` has stored these `ConfigMap`s.
    pub(crate) fn storing(objects: &[Value]) -> Self {
        let create = |trace: Self, object: &Value| {
            trace.request(Who::Setup, "POST configmaps", object, (201, object.clone()))
        };
        objects.iter().fold(Self::sample(), create)
    }

    /// Adds a request such as `GET configmaps/a`. A write that lands stores its reply.
    pub(crate) fn request(
        mut self,
        who: Who,
        route: &str,
        sent: &Value,
        (code, reply): (u16, Value),
    ) -> Self {
        let (method, path) = route.split_once(' ').unwrap();
        let request = wire::request(
            method.parse().unwrap(),
            &format!("/api/v1/namespaces/default/{path}"),
            sent,
        );
        let reply = wire::response(StatusCode::from_u16(code).unwrap(), &reply);
        let sender = Sender {
            who,
            name: who.name(),
            step: 0,
            pass: self.history.passes.len(),
            time: Duration::ZERO,
        };
        let exchange = Exchange::new(sender, &request, "default", &Ok(reply));
        for path in exchange.written() {
            let stored = Arc::clone(&exchange.reply);
            self.state.objects.insert(path.id.clone(), Arc::clone(&stored));
            self.state.written.push(path.clone());
            self.journal.record(
                (&exchange, self.log.len()),
                (path.id.label("default"), path),
                stored,
            );
        }
        self.log.push(exchange);
        self
    }

    /// The subject gets that `ConfigMap`.
    pub(crate) fn get(self, object: &Value) -> Self {
        self.request(Who::Subject, &route("GET", object), &Value::Null, (200, object.clone()))
    }

    /// The subject sends that merge patch, which leaves `stored`.
    pub(crate) fn patch(self, sent: &Value, stored: &Value) -> Self {
        self.request(Who::Subject, &route("PATCH", stored), sent, (200, stored.clone()))
    }

    /// The subject's replace with that object is refused.
    pub(crate) fn refused(self, sent: &Value, code: u16, status: Value) -> Self {
        self.request(Who::Subject, &route("PUT", sent), sent, (code, status))
    }

    /// Starts a pass that will end so.
    pub(crate) fn pass(mut self, outcome: Outcome) -> Self {
        self.history.passes.push(Pass { view: View::Fresh, outcome, is_excused: false });
        self
    }

    /// The fault came at the last request.
    pub(crate) fn with_race(mut self) -> Self {
        self.log.last_mut().unwrap().is_raced = true;
        self.history.disturbed = Some(self.history.passes.len());
        self
    }

    /// The kit failed the last request.
    pub(crate) fn with_error(self, lands_unseen: bool) -> Self {
        Self {
            interception: Some(Interception { lands_unseen, answer: Answer::Error }),
            ..self.with_race()
        }
    }
}

fn route(method: &str, object: &Value) -> String {
    format!("{method} configmaps/{}", object["metadata"]["name"].as_str().unwrap())
}

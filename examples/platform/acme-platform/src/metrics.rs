//! Counts every retry in the process, for Prometheus.

use std::fmt::{self, Display};

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::registry::Registry;
use retry_runtime::{AlreadySet, Class, GiveUpReason, set_observer};

type Labels = [(&'static str, String); 4];

/// Prints in Prometheus's text format.
pub struct Metrics(Registry);

impl Metrics {
    /// Starts to count.
    ///
    /// # Errors
    ///
    /// If the process already has an observer.
    pub fn install() -> Result<Self, AlreadySet> {
        let (events, mut registry) = (Family::<Labels, Counter>::default(), Registry::default());
        registry.register("retry_events", "Retries, recoveries and failures", events.clone());
        let observed = set_observer(move |event| {
            let labels = [
                ("operation", event.operation().to_owned()),
                ("kind", event.kind().to_string()),
                ("class", event.class().map_or("", Class::as_str).to_owned()),
                ("reason", event.reason().map_or("", GiveUpReason::as_str).to_owned()),
            ];
            events.get_or_create(&labels).inc();
        });
        observed.map(|()| Self(registry))
    }
}

impl Display for Metrics {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        prometheus_client::encoding::text::encode(f, &self.0)
    }
}

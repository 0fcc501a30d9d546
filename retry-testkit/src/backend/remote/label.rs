//! The label by which a cancelled check's namespaces can be found.
//!
//! On a namespace that the run itself creates, its clients don't see the label, so no verdict
//! depends on it.

use http::Method;
use serde_json::{Value, json};

use super::Visit;
use super::ledger::metadata;
use super::write::{Verb, Write};

pub(super) const MANAGED_BY: &str = "app.kubernetes.io/managed-by";
pub(super) const KIT: &str = "retry-testkit";
/// Only the runs' default namespaces have it, so a list can leave out the many that have ended.
pub(super) const DEFAULT_OF_RUN: &str = "retry-testkit/default";

pub(super) fn is_labelled(namespace: &Value) -> bool {
    namespace["metadata"]["labels"][MANAGED_BY] == KIT
}

impl Visit<'_> {
    /// Has a confined write of a namespace set the label, or keep it. A value of its own wins.
    pub(super) async fn label(
        &self,
        write: &mut Write,
        before: Option<&Value>,
    ) -> Result<(), String> {
        if before.is_some_and(|it| !is_labelled(it)) {
            return Ok(());
        }
        let sent = &write.body["metadata"];
        let takes_label = write.verb == Verb::Apply
            && write.stores_object()
            && sent["resourceVersion"].is_null()
            && sent["labels"][MANAGED_BY].as_str().is_some_and(|it| it != KIT);
        if let Some(before) = before.filter(|_| takes_label) {
            // The apply would conflict with the manager that the kit's value was sent as.
            let uid = metadata(before, "uid");
            let patch = json!({"metadata": {"uid": uid, "labels": {MANAGED_BY: null}}});
            self.remote.own(Method::PATCH, &write.path.object_url(), &patch).await?;
        }
        match write.verb {
            Verb::Create | Verb::Replace | Verb::Apply => {
                write.edit_body(|body| add_to(&mut body["metadata"]["labels"]));
            }
            Verb::JsonPatch => write.edit_body(|body| {
                let operations = body.as_array_mut().into_iter().flatten();
                let of_labels = operations.filter(|it| it["path"] == "/metadata/labels");
                of_labels.filter_map(|it| it.get_mut("value")).for_each(add_to);
            }),
            Verb::MergePatch | Verb::Delete | Verb::DeleteCollection | Verb::Action => {}
        }
        Ok(())
    }

    pub(super) fn hide_label(&self, namespace: &mut Value) {
        let name = metadata(namespace, "name");
        if is_labelled(namespace) && name != self.namespace && self.ledger.has_namespace(name) {
            namespace["metadata"]["labels"].as_object_mut().map(|it| it.remove(MANAGED_BY));
        }
    }
}

fn add_to(labels: &mut Value) {
    if (labels.is_object() || labels.is_null()) && labels[MANAGED_BY].is_null() {
        labels[MANAGED_BY] = KIT.into();
    }
}

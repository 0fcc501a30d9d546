//! Finds what became of the writes that got no clear reply.

use serde_json::Value;

use super::ledger::{Sent, is_namespace, metadata};
use super::outside::is_signed;
use super::{Visit, full_name};
use crate::json::items;

impl Visit<'_> {
    /// Records each object of theirs that is certainly the run's, and names those in doubt.
    pub(super) async fn trace_unanswered(&mut self) -> Vec<String> {
        let mut doubts = Vec::new();
        for sent in self.ledger.unanswered.clone() {
            if let Err(why) = self.trace(&sent).await {
                let object = full_name(&sent.path);
                doubts.push(format!("perhaps {object}: a write got no clear reply, and {why}"));
            }
        }
        doubts
    }

    async fn trace(&mut self, sent: &Sent) -> Result<(), String> {
        let Some(found) = self.remote.get(&sent.path.object_url()).await? else { return Ok(()) };
        let is_inside = self.is_inside(&sent.path).await?;
        if sent.path.id.name.is_empty() {
            let may_be_it =
                |it: &&Value| Some(metadata(it, "generateName")) == sent.generate_name.as_deref();
            for object in items(&found["items"]).iter().filter(may_be_it) {
                if !self.ledger.has(object) && (is_inside || is_signed(object, &self.namespace)) {
                    self.ledger.record(sent, object);
                }
            }
        } else if is_inside || self.is_known(sent, &found) {
            self.ledger.record(sent, &found);
        } else if sent.uid_before.as_deref() != Some(metadata(&found, "uid")) {
            return Err("nothing shows who created the object that is there now".into());
        }
        Ok(())
    }

    fn is_known(&self, sent: &Sent, object: &Value) -> bool {
        let is_default = is_namespace(&sent.path) && sent.path.id.name == self.namespace;
        is_default || self.ledger.has(object) || is_signed(object, &self.namespace)
    }
}

//! Holds a write outside the run's namespaces to creating an object, or changing one of the run's.

use serde_json::{Value, json};

use super::Visit;
use super::definition::is_definition;
use super::ledger::metadata;
use super::write::{Verb, Write};
use crate::json::items;

/// No object has this version. An update that names it is a conflict, and a create ignores it.
const NO_OBJECTS_VERSION: &str = "1";

impl Visit<'_> {
    /// Refuses the write, or gives it a precondition, since the object may change hands after it
    /// was read as `before`.
    pub(super) async fn confine(
        &self,
        write: &mut Write,
        before: Option<&Value>,
    ) -> Result<(), String> {
        // With a body, the server would ignore the options in the query.
        let is_bare_delete = write.verb == Verb::Delete && write.request.body().is_empty();
        if is_bare_delete && write.request.uri().query().is_none_or(str::is_empty) {
            write.edit_body(|body| *body = json!({}));
        }
        let is_readable = match write.verb {
            Verb::JsonPatch => write.body.is_array(),
            Verb::Delete => is_map_or_absent(&write.body, "preconditions"),
            Verb::Create | Verb::Replace | Verb::Apply | Verb::MergePatch => {
                is_map_or_absent(&write.body, "metadata")
            }
            Verb::DeleteCollection | Verb::Action => true,
        };
        if !is_readable {
            return Err(format!(
                "the kit can't confine {} to the run's own objects. Send a well-formed JSON body.",
                told(write)
            ));
        }
        match (write.verb, before) {
            (Verb::Create, _) => sign(write, &self.namespace),
            (Verb::Replace | Verb::Apply, None) => {
                write.edit_body(|it| it["metadata"]["resourceVersion"] = NO_OBJECTS_VERSION.into());
                if write.verb == Verb::Replace {
                    sign(write, &self.namespace);
                }
            }
            (_, Some(object)) if self.ledger.has(object) => {
                if write.verb == Verb::Delete && is_definition(&write.path) {
                    let refusal = |why| format!("{} is refused: {why}", told(write));
                    self.defines_only_ours(object).await.map_err(refusal)?;
                }
                require_uid(write, metadata(object, "uid"));
            }
            _ => return Err(foreign(write)),
        }
        Ok(())
    }
}

/// Whether an absent object makes the write a 404. Sent, it might meet one that has just been made.
pub(super) fn needs_object(write: &Write) -> bool {
    let may_create = matches!(write.verb, Verb::Create | Verb::Replace | Verb::Apply);
    !may_create || write.path.subresource.is_some()
}

pub(super) fn not_allowed(write: &Write) -> String {
    format!(
        "{} is a write outside the client's default namespace. If the run may create objects \
         there, add `.allow_outside_namespace()`.",
        told(write)
    )
}

pub(super) fn foreign(write: &Write) -> String {
    format!(
        "{} could change what this run didn't create. Create the object in `setup`, with a name \
         that the cluster doesn't have, and write to it by that name.",
        told(write)
    )
}

fn told(write: &Write) -> String {
    format!("{} {}", write.request.method(), write.request.uri().path())
}

fn is_map_or_absent(body: &Value, key: &str) -> bool {
    body.is_object() && body.get(key).is_none_or(|it| it.is_object() || it.is_null())
}

/// A UID that the write has already is left, since the server holds it to that one.
fn require_uid(write: &mut Write, uid: &str) {
    let key = match write.verb {
        Verb::Replace | Verb::Apply | Verb::MergePatch => "metadata",
        Verb::Delete => "preconditions",
        Verb::JsonPatch => {
            let test = json!({"op": "test", "path": "/metadata/uid", "value": uid});
            return write.edit_body(|it| *it = [&[test], items(it)].concat().into());
        }
        Verb::Create | Verb::DeleteCollection | Verb::Action => return,
    };
    if write.body[key]["uid"].as_str().is_none_or(str::is_empty) {
        write.edit_body(|it| it[key]["uid"] = uid.into());
    }
}

/// Makes a new object known as the run's even if the reply is lost. The mark is a manager of a
/// field that doesn't exist, so it changes no value and no owner. An apply can't carry one.
fn sign(write: &mut Write, run: &str) {
    let (group, version) = (&write.path.id.group, &write.path.version);
    let manager = json!({
        "manager": run, "operation": "Update", "fieldsType": "FieldsV1",
        "apiVersion": format!("{group}/{version}").trim_start_matches('/'),
        "fieldsV1": {"f:metadata": {"f:annotations": {"f:retry-testkit/created": {}}}},
    });
    write.edit_body(|body| {
        let managers = &mut body["metadata"]["managedFields"];
        *managers = [items(managers), &[manager]].concat().into();
    });
}

pub(super) fn is_signed(object: &Value, run: &str) -> bool {
    items(&object["metadata"]["managedFields"]).iter().any(|it| it["manager"] == run)
}

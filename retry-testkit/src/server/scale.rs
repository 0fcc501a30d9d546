//! The `scale` subresource: a view of an object's replicas, and of who owns them.

use serde_json::{Value, json};

use super::apply::{Fields, Managers};
use super::kinds::{Kind, ScalePaths};
use super::propose::{Proposal, Verb, Write};
use super::refusal::Refusal;
use super::schema::decode;
use super::selector::as_query;
use super::store::Store;
use super::write::update;
use crate::json::{at, copy, meta, set};

const REPLICAS: &str = "spec.replicas";
/// What a write finds for the replicas of a custom resource that has none.
const UNSET: i32 = i32::MIN;

pub(super) fn read(object: &Value, kind: &Kind, paths: &ScalePaths) -> Result<Value, Refusal> {
    if lacks_replicas(object, kind, paths) {
        let why = format!("the spec replicas field \".{}\" does not exist", paths.wanted);
        return Err(Refusal::Failed(why));
    }
    Ok(view(object, paths))
}

fn lacks_replicas(object: &Value, kind: &Kind, paths: &ScalePaths) -> bool {
    kind.is_custom() && at(object, &paths.wanted).is_null()
}

fn view(object: &Value, paths: &ScalePaths) -> Value {
    let selector = match paths.selector.as_ref().map_or(&Value::Null, |it| at(object, it)) {
        selector if object["kind"] == "ReplicationController" => {
            as_query(&json!({"matchLabels": selector})).into()
        }
        selector @ Value::Object(_) => as_query(selector).into(),
        text => text.clone(),
    };
    let mut scale = json!({
        "apiVersion": "autoscaling/v1",
        "kind": "Scale",
        "metadata": {},
        "spec": {"replicas": at(object, &paths.wanted)},
        "status": {"replicas": at(object, &paths.observed), "selector": selector},
    });
    let metadata = ["name", "namespace", "uid", "resourceVersion", "creationTimestamp"];
    copy(&mut scale["metadata"], &object["metadata"], &metadata);
    decode(&mut scale, &Kind::of_scale().schema);
    scale
}

pub(super) fn write(
    store: &mut Store,
    write: &Write<'_>,
    paths: &ScalePaths,
) -> Result<Value, Refusal> {
    if write.verb == Verb::Apply && write.kind.is_custom() {
        let what = "an apply to a custom resource's scale, which kube-apiserver 1.34 fails too";
        return Err(Refusal::Unsupported(what.to_owned()));
    }
    let (old, kind) = (store.get(write.id, write.kind)?, &Kind::of_scale());
    let (in_object, in_scale) = (Fields::at(&[&paths.wanted]), Fields::at(&[REPLICAS]));
    let mut managers = Managers::of(&old);
    let mut scale = view(&old, paths);
    if lacks_replicas(&old, write.kind, paths) {
        set(&mut scale, REPLICAS, UNSET.into());
    }
    let mut owners = Managers::default();
    owners.add(managers.clone(), &in_object, &in_scale, &kind.api_version);
    owners.store_in(&mut scale);

    let proposal = Write { kind, ..*write }.propose(Some(&scale))?;
    let scale = &proposal.object;
    let replicas = at(scale, REPLICAS).as_i64().unwrap_or_default();
    if replicas == i64::from(UNSET) && write.kind.is_custom() {
        let why = format!("the spec replicas field \".{}\" cannot be empty", paths.wanted);
        return Err(Refusal::BadRequest(why));
    }
    if replicas < 0 {
        let why =
            format!("{REPLICAS}: Invalid value: {replicas}: must be greater than or equal to 0");
        return Err(Refusal::Invalid(write.id.clone(), why));
    }
    let mut new = old.clone();
    set(&mut new, &paths.wanted, replicas.into());
    for field in ["uid", "resourceVersion"].into_iter().filter(|it| meta(scale, it).is_some()) {
        copy(&mut new["metadata"], &scale["metadata"], &[field]);
    }
    managers.release(&in_object);
    managers.add(Managers::of(scale), &in_scale, &in_object, &write.kind.api_version);
    managers.store_in(&mut new);
    Ok(view(&update(store, write, &old, Proposal { object: new, ..proposal })?, paths))
}

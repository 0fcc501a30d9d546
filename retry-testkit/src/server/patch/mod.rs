//! Applies patches as kube-apiserver does, which is not quite as the RFCs say.

mod operations;
mod strategic;

use serde_json::Value;

use super::refusal::Refusal;
use super::schema::Schema;
use crate::json::drop_nulls;
pub(super) use operations::as_go_writes;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Format {
    Merge,
    Json,
    Strategic,
}

pub(super) fn patched(
    mut object: Value,
    format: Format,
    patch: &[u8],
    schema: &Schema,
) -> Result<Value, Refusal> {
    let fields = || serde_json::from_slice(patch).map_err(|it| undecodable(&it));
    match format {
        Format::Merge => {
            json_patch::merge(&mut object, &without_nulls_in_lists(Value::Object(fields()?)));
        }
        Format::Json => operations::run(&mut object, patch)?,
        Format::Strategic => strategic::merge(&mut object, fields()?, schema)?,
    }
    Ok(object)
}

fn undecodable(error: &serde_json::Error) -> Refusal {
    Refusal::BadRequest(format!("error decoding patch: {error}"))
}

fn without_nulls_in_lists(patch: Value) -> Value {
    match patch {
        Value::Object(fields) => Value::Object(
            fields.into_iter().map(|(key, it)| (key, without_nulls_in_lists(it))).collect(),
        ),
        mut other => {
            drop_nulls(&mut other);
            other
        }
    }
}

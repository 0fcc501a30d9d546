//! Splits values into the parts that can each have an owner, and compares them.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::fields::Fields;
use crate::json::{entries, is_empty, items};
use crate::server::patch::as_go_writes;
use crate::server::schema::{ANY, Identity, Schema, Shape};

/// The step to `item`, in a list that isn't atomic.
pub(super) fn step_to(item: &Value, list: &Schema) -> Option<String> {
    match list.list()?.identity.as_ref()? {
        Identity::Value => Some(format!("v:{}", as_go_writes(item))),
        Identity::Keys(keys) => {
            let values = keys.iter().collect::<BTreeSet<_>>().into_iter().filter_map(|key| {
                let value = item.get(key).or(list.item().field(key).default.as_ref())?;
                Some(format!("\"{key}\":{}", as_go_writes(value)))
            });
            Some(format!("k:{{{}}}", values.collect::<Vec<_>>().join(",")))
        }
    }
}

/// Whether one manager owns all of a map or a list of that schema.
pub(super) fn is_atomic(schema: &Schema, value: &Value) -> bool {
    match &schema.shape {
        Shape::Any => !value.is_object(),
        Shape::Scalar(_) => true,
        Shape::Object(object) => object.is_atomic,
        Shape::List(list) => list.identity.is_none(),
    }
}

/// The values that a step leads to: one, or several items that have the same keys.
struct Part<'a> {
    schema: &'a Schema,
    values: Vec<&'a Value>,
}

fn parts<'a>(value: &'a Value, schema: &'a Schema) -> BTreeMap<String, Part<'a>> {
    let mut all = BTreeMap::new();
    if !is_atomic(schema, value) {
        let fields = entries(value).map(|(key, it)| (["f:", key].concat(), schema.field(key), it));
        let items =
            items(value).iter().filter_map(|it| Some((step_to(it, schema)?, schema.item(), it)));
        for (step, schema, value) in fields.chain(items) {
            all.entry(step).or_insert(Part { schema, values: Vec::new() }).values.push(value);
        }
    }
    all
}

/// The fields that a manager owns by applying `value`.
pub(super) fn fields_of(value: &Value, schema: &Schema) -> Fields {
    let inside = parts(value, schema).into_iter().map(|(step, part)| {
        let [value] = part.values[..] else { return (step, Fields::new(true, [].into_iter())) };
        let mut fields = fields_of(value, part.schema);
        let is_named = step.strip_prefix("f:").is_some_and(|key| schema.named(key).is_some());
        fields.is_member |= !is_named || (is_empty(value) && !value.is_array());
        (step, fields)
    });
    Fields::new(is_atomic(schema, value), inside)
}

#[derive(Default)]
pub(super) struct Changes {
    /// Added, or given another value.
    pub set: Fields,
    pub removed: Fields,
}

pub(super) fn changes(old: Option<&Value>, new: Option<&Value>, schema: &Schema) -> Changes {
    if old == new {
        return Changes::default();
    }
    let [before, after] = [old, new].map(|it| it.map(|it| parts(it, schema)).unwrap_or_default());
    let is_leaf = |it: Option<&Value>| it.is_some_and(|it| !it.is_null() && is_atomic(schema, it));
    let is_replaced = is_leaf(old) || is_leaf(new) || (before.is_empty() && after.is_empty());

    let (mut set, mut removed) = (Vec::new(), Vec::new());
    for step in before.keys().chain(after.keys()).collect::<BTreeSet<_>>() {
        let inner = in_part(before.get(step), after.get(step));
        set.push((step.clone(), inner.set));
        removed.push((step.clone(), inner.removed));
    }
    Changes {
        set: Fields::new(new.is_some() && (old.is_none() || is_replaced), set.into_iter()),
        removed: Fields::new(new.is_none(), removed.into_iter()),
    }
}

/// Items that share their keys are owned together, and replaced together.
fn in_part(old: Option<&Part<'_>>, new: Option<&Part<'_>>) -> Changes {
    let schema = old.or(new).map_or(&ANY, |it| it.schema);
    let [old, new] = [old, new].map(|part| part.map_or(&[][..], |it| &it.values));
    let whole = |values: &[&Value]| match values {
        [value] => changes(None, Some(value), schema).set,
        twins => Fields::new(!twins.is_empty(), [].into_iter()),
    };
    if old.len() <= 1 && new.len() <= 1 {
        changes(old.first().copied(), new.first().copied(), schema)
    } else if old == new {
        Changes::default()
    } else {
        Changes { set: whole(new), removed: whole(old) }
    }
}

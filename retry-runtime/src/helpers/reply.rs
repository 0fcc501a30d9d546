//! What the reply to a write says of the change that was asked for.

use retry_merge::json::{is_zero, keys_of_both, meta};
use serde_json::Value;

use super::Part;

/// The metadata that a closure has reason to change. The rest is the server's.
const USERS_METADATA: [&str; 4] = ["labels", "annotations", "finalizers", "ownerReferences"];

/// Two values, each of which may be absent.
type Pair<'a> = [Option<&'a Value>; 2];

/// An object before a write, as it was asked to be, and as the server answered.
#[derive(Clone, Copy)]
pub(super) struct Write<'a> {
    pub old: &'a Value,
    pub asked: &'a Value,
    pub reply: &'a Value,
}

impl<'a> Write<'a> {
    pub(super) fn unsent(old: &'a Value, asked: &'a Value) -> Self {
        Self { old, asked, reply: &Value::Null }
    }

    /// It needs only the reply's metadata.
    pub(super) fn has_new_version(self) -> bool {
        meta(self.old, "resourceVersion") != meta(self.reply, "resourceVersion")
    }

    /// Whether the server changed a field of its own choice, as it does `data` for a Secret's
    /// `stringData`. It can only be told if `old` is the stored JSON.
    pub(super) fn has_side_effect(self) -> bool {
        let mut keys = keys_of_both(self.old, self.reply).filter(|&key| key != "metadata");
        // The server wrote both, so an empty value or a `null` counts too.
        keys.any(|key| self.old.get(key) != self.reply.get(key))
    }

    /// Whether it asks to change what belongs to the other part.
    pub(super) fn reaches_outside(self, part: Part) -> bool {
        !self.outside(part).is_empty()
    }

    /// Whether the reply has all of that just as it was asked for.
    pub(super) fn is_verbatim_outside(self, part: Part) -> bool {
        self.outside(part).iter().all(|(_, it)| !it.has_missed(it.reply, &|_, _| true))
    }

    /// A field of the other part whose change the server ignored, given `other`, the reply of that
    /// part's own endpoint. A zero or an empty value that neither stores is no change.
    pub(super) fn ignored_beside(self, part: Part, other: &Value) -> Option<String> {
        let is_ignored = |field: &str, write: Self| {
            let other = field.split('.').fold(other, |object, key| &object[key]);
            write.has_missed(other, &|values, [here, there]| {
                here != there || !values.into_iter().flatten().all(is_zero)
            })
        };
        self.outside(part).into_iter().find(|(field, it)| is_ignored(field, *it)).map(|it| it.0)
    }

    /// Whether a value was to change, isn't so in the reply, and `counts`. That gets the old value and
    /// the new, and then what the reply and `other` have there.
    fn has_missed(self, other: &Value, counts: &impl Fn(Pair<'_>, Pair<'_>) -> bool) -> bool {
        let is_absent = |value: Option<&Value>| value.is_none_or(Value::is_null);
        let is_missed = |values @ [old, asked]: Pair<'_>, replies @ [here, _]: Pair<'_>| {
            // The server may store an empty value by leaving it out.
            let is_cleared = !is_absent(old) && is_absent(here) && asked.is_some_and(is_zero);
            old != asked && here != asked && !is_cleared && counts(values, replies)
        };
        if !self.old.is_object() || !self.asked.is_object() {
            return is_missed([Some(self.old), Some(self.asked)], [Some(self.reply), Some(other)]);
        }
        keys_of_both(self.old, self.asked).any(|key| {
            if self.old[key].is_object() && self.asked[key].is_object() {
                return self.field(key).has_missed(&other[key], counts);
            }
            is_missed(
                [self.old.get(key), self.asked.get(key)],
                [self.reply.get(key), other.get(key)],
            )
        })
    }

    /// A field of the other part of whose change the reply shows nothing.
    pub(super) fn ignored(self, part: Part) -> Option<String> {
        self.outside(part).into_iter().find(|(_, it)| !it.took()).map(|(field, _)| field)
    }

    /// The fields that were asked to change, and that belong to the other part.
    fn outside(self, part: Part) -> Vec<(String, Self)> {
        let mut fields = match part {
            // To leave the status out asks for no change, where the server keeps it.
            Part::Object if self.asked["status"].is_null() => Vec::new(),
            Part::Object => vec![("status".to_owned(), self.field("status"))],
            Part::Status => {
                let metadata = self.field("metadata");
                let metadata =
                    USERS_METADATA.map(|it| (format!("metadata.{it}"), metadata.field(it)));
                let rest = keys_of_both(self.old, self.asked)
                    .filter(|key| !["status", "metadata", "apiVersion", "kind"].contains(key));
                rest.map(|key| (key.to_owned(), self.field(key))).chain(metadata).collect()
            }
        };
        // `get_or_insert_default()` makes a part with nothing in it.
        fields.retain(|(_, it)| it.old != it.asked && !(it.old.is_null() && is_hollow(it.asked)));
        fields
    }

    fn field(self, key: &str) -> Self {
        Self { old: &self.old[key], asked: &self.asked[key], reply: &self.reply[key] }
    }

    fn was_asked(self) -> bool {
        differ(self.old, self.asked)
    }

    /// Whether the reply differs from the old object anywhere that it was asked to.
    pub(super) fn took(self) -> bool {
        if self.old.is_object() && self.asked.is_object() {
            return keys_of_both(self.old, self.asked).any(|key| self.field(key).took());
        }
        self.was_asked() && differ(self.old, self.reply)
    }
}

/// Whether it has no value but `null`s and empty lists.
pub(super) fn is_hollow(value: &Value) -> bool {
    value.as_object().map_or_else(|| is_blank(value), |fields| fields.values().all(is_blank))
}

/// The server leaves these out. An empty struct may mean something, as `emptyDir: {}` does.
fn is_blank(value: &Value) -> bool {
    value.is_null() || value.as_array().is_some_and(Vec::is_empty)
}

fn differ(one: &Value, other: &Value) -> bool {
    if one.is_object() && other.is_object() {
        return keys_of_both(one, other).any(|key| differ(&one[key], &other[key]));
    }
    one != other && !(is_blank(one) && is_blank(other))
}

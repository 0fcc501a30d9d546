//! The values that a write sends back as they were read, and a rival's change to each.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use serde_json::Value;

use crate::compare::replace_times;
use crate::field::{self, IDENTIFYING, identity, inside};
use crate::json::{entries, items};
use crate::trace::{Exchange, Operation};

pub(super) struct SentBack {
    /// The keys that lead to the value.
    pub field: Vec<String>,
    pub operation: Operation,
    /// What a rival does instead, if the server or the call won't have that.
    pub otherwise: Option<Operation>,
}

impl SentBack {
    pub(super) fn is_in_status(&self) -> bool {
        self.field[0] == "status"
    }
}

/// `read` is the object as the call last saw it before `write`.
pub(super) fn sent_back(read: &Value, write: &Exchange) -> Vec<SentBack> {
    let mut found = Vec::new();
    for (keys, sent) in write.sent_parts() {
        if let Some(read) = read.pointer(&field::pointer(&keys)) {
            collect(read, sent, &keys, &mut found);
        }
    }
    let to_status = write.route.subresource.is_some();
    found.retain(|value| match value.field.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["metadata", "labels" | "annotations", _]
        | ["metadata", "ownerReferences"]
        | ["status", ..] => true,
        ["apiVersion" | "kind" | "metadata", ..] => false,
        _ => !to_status,
    });
    found
}

/// Returns whether any part of `read` is sent back.
fn collect(read: &Value, sent: &Value, keys: &[String], found: &mut Vec<SentBack>) -> bool {
    match (read, sent) {
        (Value::Object(_), Value::Object(_)) => {
            entries(sent).fold(read == sent, |any, (key, sent)| {
                read.get(key).is_some_and(|read| collect(read, sent, &inside(keys, key), found))
                    || any
            })
        }
        (Value::Array(read), Value::Array(_) | Value::Null) => {
            in_list(read, items(sent), keys, found)
        }
        _ if read == sent => {
            found.extend(changed(read).map(|value| SentBack {
                field: keys.to_vec(),
                operation: Operation::Set(value),
                otherwise: None,
            }));
            true
        }
        _ => false,
    }
}

fn in_list(read: &[Value], sent: &[Value], keys: &[String], found: &mut Vec<SentBack>) -> bool {
    let (mut within, mut kept) = (Vec::new(), None);
    for (index, item) in read.iter().enumerate() {
        let like = match identity(item, read) {
            Some(key) => sent.iter().find(|it| it[key] == item[key]),
            None => sent.iter().find(|it| *it == item).or(sent.get(index)),
        };
        if like.is_some_and(|like| collect(item, like, &inside(keys, &index), &mut within)) {
            kept.get_or_insert(item);
        }
    }
    // A list that keeps no item may still be what a filter has left of the one that was read.
    let new = kept.or(read.first()).map(|item| new_item(item, &[read, sent].concat()));
    found.extend(new.map(|item| SentBack {
        field: keys.to_vec(),
        operation: Operation::Push(item),
        otherwise: kept.cloned().map(Operation::Remove),
    }));
    // A name says which item is meant, so sending it back is no lost update. Nor is a plain item
    // more than a member of its list.
    found.extend(within.into_iter().filter(|inner| match &inner.field[keys.len() + 1..] {
        [] => false,
        [key] => !IDENTIFYING.contains(&key.as_str()),
        _ => true,
    }));
    kept.is_some()
}

/// One like `item`, which the list doesn't have if that can be done.
fn new_item(item: &Value, list: &[Value]) -> Value {
    let mut new = item.clone();
    // An object has one controller at most.
    if let Some(flag) = new.get_mut("controller").filter(|it| **it == true) {
        *flag = false.into();
    }
    let names: Vec<_> = IDENTIFYING.into_iter().filter(|&key| !item[key].is_null()).collect();
    // The `type` of a named item is more likely one of a few words.
    for &key in names.iter().filter(|&&key| key != "type" || names.len() == 1) {
        new[key] = unlike(&item[key], |new| list.iter().any(|it| it[key] == *new));
    }
    if names.is_empty() { unlike(item, |new| list.contains(new)) } else { new }
}

fn unlike(value: &Value, is_taken: impl Fn(&Value) -> bool) -> Value {
    let tries = std::iter::successors(changed_inside(value), changed_inside);
    tries.take(100).find(|it| !is_taken(it)).unwrap_or_else(|| value.clone())
}

/// With its first value that can be changed, changed.
fn changed_inside(value: &Value) -> Option<Value> {
    let mut new = value.clone();
    if let Some((key, inner)) =
        entries(value).find_map(|(key, it)| Some((key, changed_inside(it)?)))
    {
        new[key] = inner;
    } else if let Some(first) = items(value).first() {
        new[0] = changed_inside(first)?;
    } else {
        new = changed(value)?;
    }
    Some(new)
}

/// Another value of the same form. `None` for a time, whose change would be no difference.
fn changed(value: &Value) -> Option<Value> {
    match value {
        Value::Bool(flag) => Some((!flag).into()),
        Value::Number(number) => Some(match number.as_i64() {
            // It may be the most that its type holds.
            Some(whole) if whole >= 127 && whole.trailing_ones() == whole.count_ones() => {
                (whole - 1).into()
            }
            Some(whole) => (whole + 1).into(),
            None => (number.as_f64()? / 2.0).into(),
        }),
        Value::String(text) => changed_address(text).or_else(|| changed_text(text)).map(Into::into),
        Value::Null | Value::Array(_) | Value::Object(_) => None,
    }
}

/// An IP address or network, with another first group.
fn changed_address(text: &str) -> Option<String> {
    let (address, prefix) = text.split_at(text.find('/').unwrap_or(text.len()));
    let address: IpAddr = match address.parse().ok()? {
        IpAddr::V4(it) => Ipv4Addr::from(u32::from(it).wrapping_add(1 << 24)).into(),
        IpAddr::V6(it) => Ipv6Addr::from(u128::from(it).wrapping_add(1 << 112)).into(),
    };
    Some(format!("{address}{prefix}"))
}

/// One letter or digit moves on, so a label, a number, a quantity and base64 all stay valid.
fn changed_text(text: &str) -> Option<String> {
    let blanked = replace_times(text, |time| " ".repeat(time.len()));
    let Some(at) = blanked.find(|c: char| c.is_ascii_alphanumeric()) else {
        return (blanked == text).then(|| format!("{text}x"));
    };
    let next = match (&text[at..], text.as_bytes()[at]) {
        ("true", _) if at == 0 => return Some("false".into()),
        ("false", _) if at == 0 => return Some("true".into()),
        (_, b'9') => b'1',
        (_, b'z') => b'a',
        (_, b'Z') => b'A',
        (_, byte) => byte + 1,
    };
    Some(format!("{}{}{}", &text[..at], char::from(next), &text[at + 1..]))
}

//! The item types, each with the JSON that stores some facts in it.

use std::collections::BTreeSet;
use std::fmt::Debug;
use std::hash::Hash;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

/// All that an item holds. Each type stores as much of it as it has room for.
#[derive(Clone, Debug)]
pub struct Facts {
    /// Its key in a map.
    pub id: u32,
    pub variant: u8,
    pub text: String,
    /// 0 stands for `None`, where the field is optional.
    pub number: u8,
    pub flag: bool,
    /// The value of a field that no type knows.
    pub unknown: Option<u32>,
    pub spelling: Spelling,
}

/// Which facts are stored otherwise than the helpers would write them.
#[derive(Clone, Copy, Debug, Default)]
pub struct Spelling {
    pub under_alias: bool,
    /// A `None` is `null`, or a default is left out.
    pub odd_number: bool,
    /// A default is left out, or one that the type skips is stored.
    pub odd_flag: bool,
}

/// A field to store. `None` leaves it out.
type Field = (&'static str, Option<Value>);

impl Facts {
    fn object<const N: usize>(&self, fields: [Field; N]) -> Value {
        let unknown = ("tls", self.unknown.map(|it| json!({"secret": it, "ca": null})));
        fields.into_iter().chain([unknown]).filter_map(|(key, it)| Some((key, it?))).collect()
    }

    fn text(&self, key: &'static str) -> Field {
        (key, Some(json!(self.text)))
    }

    fn number(&self, key: &'static str) -> Field {
        (key, Some(json!(self.number)))
    }

    fn optional_number(&self, key: &'static str) -> Field {
        let none = self.spelling.odd_number.then_some(Value::Null);
        (key, if self.number == 0 { none } else { Some(json!(self.number)) })
    }

    fn defaulted_flag(&self, key: &'static str, is_filled: bool) -> Field {
        (key, (self.flag || is_filled || !self.spelling.odd_flag).then(|| json!(self.flag)))
    }

    fn skipped_flag(&self, key: &'static str, [off, on]: [Value; 2]) -> Field {
        (key, if self.flag { Some(on) } else { self.spelling.odd_flag.then_some(off) })
    }

    fn name(&self, own: &'static str, alias: &'static str) -> &'static str {
        if self.spelling.under_alias { alias } else { own }
    }
}

/// The value of the field that no type knows.
pub fn unknown(item: &Value) -> Option<&Value> {
    let mut fields = item.as_object()?.iter();
    fields.find_map(|(key, it)| if key == "tls" || key == "token" { Some(it) } else { unknown(it) })
}

pub trait Item: Clone + Debug + Ord + Hash + Serialize + DeserializeOwned {
    /// The field that holds the text, if each item has that one.
    const TEXT: Option<&str> = None;

    /// With `is_filled`, as after `modify_status` has written the defaults.
    fn stored(facts: &Facts, is_filled: bool) -> Value;
}

macro_rules! items {
    ($($item:item)*) => {$(
        #[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        $item
    )*};
}

items! {
    pub struct Named {
        name: String,
        weight: Option<u8>,
        #[serde(default)]
        ready: bool,
    }

    pub struct Aliased {
        #[serde(alias = "server")]
        host: String,
        #[serde(alias = "rank")]
        priority: u8,
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        off: bool,
    }

    pub struct Counts {
        replicas: u8,
    }

    pub struct Address {
        #[serde(skip_serializing_if = "Option::is_none")]
        ip: Option<String>,
        #[serde(skip_serializing_if = "Option::is_none")]
        hostname: Option<String>,
    }

    pub enum External {
        User(String),
        Group(String),
        Service { host: String, port: Option<u8> },
        Limit(Option<u8>),
    }

    #[serde(tag = "via")]
    pub enum Internal {
        Git { url: String, depth: Option<u8> },
        Http { url: String, #[serde(alias = "tcp")] port: u8, #[serde(default)] secure: bool },
    }

    #[serde(tag = "via", content = "with")]
    pub enum Adjacent {
        Git { url: String, depth: u8 },
        Http { url: String, #[serde(default)] secure: bool },
    }

    #[serde(untagged)]
    pub enum Untagged {
        Full { host: String, port: u8 },
        Short { host: String, #[serde(default)] secure: bool },
        Bare(String),
    }

    pub struct Flattened {
        #[serde(flatten)]
        counts: Weighted,
        #[serde(flatten)]
        mode: Option<Mode>,
    }

    struct Weighted {
        #[serde(alias = "server")]
        host: String,
        weight: Option<u8>,
    }

    enum Mode {
        Fast,
        Slow,
    }

    pub struct Defaulted {
        host: String,
        #[serde(default = "thirty")]
        ttl: Option<u8>,
        #[serde(default, skip_serializing_if = "Level::is_low")]
        level: Level,
        zones: BTreeSet<u8>,
        /// The unknown field of this type is one that it reads and never writes.
        #[serde(default, skip_serializing)]
        token: Unkept,
    }

    #[derive(Default)]
    enum Level {
        #[default]
        Low,
        High,
    }

    #[derive(Default)]
    #[serde(from = "u32")]
    struct Unkept;
}

#[allow(clippy::unnecessary_wraps, reason = "it is the field's type")]
fn thirty() -> Option<u8> {
    Some(30)
}

impl Level {
    fn is_low(&self) -> bool {
        *self == Self::Low
    }
}

impl From<u32> for Unkept {
    fn from(_: u32) -> Self {
        Self
    }
}

impl Item for Named {
    const TEXT: Option<&str> = Some("name");

    fn stored(it: &Facts, is_filled: bool) -> Value {
        it.object([
            it.text("name"),
            it.optional_number("weight"),
            it.defaulted_flag("ready", is_filled),
        ])
    }
}

impl Item for Aliased {
    const TEXT: Option<&str> = Some("host");

    fn stored(it: &Facts, _: bool) -> Value {
        let off = it.skipped_flag("off", [json!(false), json!(true)]);
        it.object([it.text(it.name("host", "server")), it.number(it.name("priority", "rank")), off])
    }
}

impl Item for Counts {
    fn stored(it: &Facts, _: bool) -> Value {
        it.object([it.number("replicas")])
    }
}

impl Item for Address {
    fn stored(it: &Facts, _: bool) -> Value {
        it.object([it.text(if it.variant & 1 == 0 { "ip" } else { "hostname" })])
    }
}

impl Item for External {
    fn stored(it: &Facts, _: bool) -> Value {
        match it.variant % 4 {
            0 => json!({"User": it.text}),
            1 => json!({"Group": it.text}),
            2 => json!({"Service": it.object([it.text("host"), it.optional_number("port")])}),
            _ => json!({"Limit": (it.number > 0).then_some(it.number)}),
        }
    }
}

impl Item for Internal {
    const TEXT: Option<&str> = Some("url");

    fn stored(it: &Facts, is_filled: bool) -> Value {
        let via = |name| ("via", Some(json!(name)));
        if it.variant & 1 == 0 {
            return it.object([via("Git"), it.text("url"), it.optional_number("depth")]);
        }
        let (port, secure) = (it.name("port", "tcp"), it.defaulted_flag("secure", is_filled));
        it.object([via("Http"), it.text("url"), it.number(port), secure])
    }
}

impl Item for Adjacent {
    const TEXT: Option<&str> = Some("with.url");

    fn stored(it: &Facts, is_filled: bool) -> Value {
        let (via, field) = match it.variant % 2 {
            0 => ("Git", it.number("depth")),
            _ => ("Http", it.defaulted_flag("secure", is_filled)),
        };
        json!({"via": via, "with": it.object([it.text("url"), field])})
    }
}

impl Item for Untagged {
    fn stored(it: &Facts, is_filled: bool) -> Value {
        match it.variant % 3 {
            0 => it.object([it.text("host"), it.number("port")]),
            1 => it.object([it.text("host"), it.defaulted_flag("secure", is_filled)]),
            _ => json!(it.text),
        }
    }
}

impl Item for Flattened {
    const TEXT: Option<&str> = Some("host");

    fn stored(it: &Facts, _: bool) -> Value {
        let mode = (if it.flag { "Fast" } else { "Slow" }, Some(Value::Null));
        it.object([it.text(it.name("host", "server")), it.optional_number("weight"), mode])
    }
}

impl Item for Defaulted {
    const TEXT: Option<&str> = Some("host");

    fn stored(it: &Facts, is_filled: bool) -> Value {
        let ttl = match it.number {
            0 => Some(Value::Null),
            1 => (is_filled || !it.spelling.odd_number).then(|| json!(30)),
            number => Some(json!(number)),
        };
        let zones = if it.spelling.under_alias { json!([2, 1]) } else { json!([1, 2]) };
        Facts { unknown: None, ..it.clone() }.object([
            it.text("host"),
            ("ttl", ttl),
            it.skipped_flag("level", [json!("Low"), json!("High")]),
            ("zones", Some(zones)),
            ("token", it.unknown.map(Value::from)),
        ])
    }
}

//! A policy in a file: its text, or a map of its options.

use std::fmt;

use serde::de::{self, MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value;

use super::{Policy, parse};

/// As the text that `Display` prints.
impl Serialize for Policy {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

/// From [its text](Policy#as-text), or a map of the same options.
impl<'de> Deserialize<'de> for Policy {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        // A binary format may not say what comes next, and holds only what `Serialize` wrote.
        if deserializer.is_human_readable() {
            deserializer.deserialize_any(TextOrMap)
        } else {
            deserializer.deserialize_str(TextOrMap)
        }
    }
}

struct TextOrMap;

impl<'de> Visitor<'de> for TextOrMap {
    type Value = Policy;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(
            "a retry policy: text such as \"steps = 5, base = 10ms\", or a map of those options",
        )
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Policy, E> {
        text.parse().map_err(E::custom)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Policy, A::Error> {
        let text = |value| match value {
            Value::String(text) => text,
            other => other.to_string(),
        };
        let mut options = Vec::new();
        while let Some((name, value)) = map.next_entry::<String, Value>()? {
            options.push((name, Some(value).filter(|value| !value.is_null()).map(text)));
        }
        let options = options.iter().map(|(name, value)| (name.as_str(), value.as_deref()));
        parse::from_options(options).map_err(de::Error::custom)
    }
}

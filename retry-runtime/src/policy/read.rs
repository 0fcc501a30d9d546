//! The ways to read a policy: from text, or from a file's text, map or `null`. Each builds on another policy.

use std::fmt::{self, Display};
use std::str::FromStr;

use serde::de::{self, DeserializeSeed, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use super::{Policy, parse};

/// The error of parsing a [`Policy`] from text. It says what is wrong, and how to write it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PolicyError(String);

impl Display for PolicyError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for PolicyError {}

impl Policy {
    /// Reads [text](Self#as-text) on top of this policy. An option that is left out keeps its value here.
    ///
    /// ```
    /// use retry_runtime::{Policy, policy};
    ///
    /// const TEAM: Policy = policy!(steps = 7, base = "20ms", jitter = 0);
    /// assert_eq!(TEAM.with_options("steps=8")?.max_total_wait().as_millis(), 7 * 20);
    /// # Ok::<_, retry_runtime::PolicyError>(())
    /// ```
    ///
    /// A preset's name takes the place of all of this policy but its observer.
    ///
    /// # Errors
    ///
    /// For an unknown option or a bad value.
    pub fn with_options(self, text: &str) -> Result<Self, PolicyError> {
        match parse::unquote(text) {
            "null" => Ok(self),
            object if object.starts_with('{') => self.with_json(object).map_err(|error| {
                if error.is_data() {
                    error.to_string()
                } else {
                    format!("text that starts with `{{` must be a JSON object: {error}")
                }
            }),
            options => parse::from_text(self, options),
        }
        .map_err(PolicyError)
    }

    fn with_json(self, text: &str) -> serde_json::Result<Self> {
        let mut json = serde_json::Deserializer::from_str(text);
        let policy = json.deserialize_map(OnTopOf(self))?;
        json.end().map(|()| policy)
    }
}

/// Reads [text](Policy#as-text) on top of [`Policy::DEFAULT`].
impl FromStr for Policy {
    type Err = PolicyError;

    fn from_str(text: &str) -> Result<Self, PolicyError> {
        Self::DEFAULT.with_options(text)
    }
}

/// Reads [text](Policy#as-text), a map of the same options or `null`, on top of [`Policy::DEFAULT`].
impl<'de> Deserialize<'de> for Policy {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        DeserializeSeed::deserialize(Self::DEFAULT, deserializer)
    }
}

/// Reads [text](Policy#as-text), a map of the same options or `null` on top of this policy, as
/// [`with_options`](Policy::with_options) does.
impl<'de> DeserializeSeed<'de> for Policy {
    type Value = Self;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Self, D::Error> {
        // A binary format may not say what comes next, and holds only what `Serialize` wrote.
        if deserializer.is_human_readable() {
            deserializer.deserialize_any(OnTopOf(self))
        } else {
            deserializer.deserialize_str(OnTopOf(self))
        }
    }
}

struct OnTopOf(Policy);

impl<'de> Visitor<'de> for OnTopOf {
    type Value = Policy;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(
            "a retry policy: text such as \"steps = 5, base = 10ms\", or a map of those options",
        )
    }

    fn visit_unit<E: de::Error>(self) -> Result<Policy, E> {
        Ok(self.0)
    }

    fn visit_none<E: de::Error>(self) -> Result<Policy, E> {
        Ok(self.0)
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Policy, E> {
        self.0.with_options(text).map_err(E::custom)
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
        parse::from_options(self.0, &options).map_err(de::Error::custom)
    }
}

//! Label and field selectors.

use serde_json::Value;

use super::kinds::{Kind, is_label_key, is_label_value};
use super::refusal::Refusal;
use crate::json::{at, entries, items, text};

pub(super) struct Selector {
    labels: Vec<(String, Test)>,
    /// Each is a field's path, and its text when it is absent.
    fields: Vec<((String, &'static str), Test)>,
}

enum Test {
    In(Vec<String>),
    NotIn(Vec<String>),
    Exists,
    Absent,
    Above(i64),
    Below(i64),
}

impl Test {
    fn holds(&self, value: Option<&str>) -> bool {
        let is_in = |values: &[String]| values.iter().any(|it| Some(it.as_str()) == value);
        let number = || value.and_then(|it| it.parse::<i64>().ok());
        match self {
            Self::In(values) => is_in(values),
            Self::NotIn(values) => !is_in(values),
            Self::Exists => value.is_some(),
            Self::Absent => value.is_none(),
            Self::Above(bound) => number().is_some_and(|it| it > *bound),
            Self::Below(bound) => number().is_some_and(|it| it < *bound),
        }
    }
}

impl Selector {
    pub(super) fn parse(labels: &str, fields: &str, kind: &Kind) -> Result<Self, Refusal> {
        let invalid = |what, text| {
            Refusal::BadRequest(format!("unable to parse the {what} selector {text:?}"))
        };
        let mut depth = 0;
        let terms = labels.split(|c| {
            depth += i32::from(c == '(') - i32::from(c == ')');
            c == ',' && depth == 0
        });
        let terms = terms.filter(|_| !labels.trim().is_empty()).map(label_term);
        let labels = terms.collect::<Option<_>>().ok_or_else(|| invalid("label", labels))?;

        let mut is_escaped = false;
        let terms = fields.split(|c| {
            let is_end = c == ',' && !is_escaped;
            is_escaped = c == '\\' && !is_escaped;
            is_end
        });
        let terms = terms.filter(|term| !term.is_empty()).map(|term| {
            let (field, test) = field_term(term).ok_or_else(|| invalid("field", fields))?;
            Ok((kind.selectable(field)?, test))
        });
        Ok(Self { labels, fields: terms.collect::<Result<_, _>>()? })
    }

    pub(super) fn is_empty(&self) -> bool {
        self.labels.is_empty() && self.fields.is_empty()
    }

    pub(super) fn selects(&self, object: &Value) -> bool {
        let labels = &object["metadata"]["labels"];
        self.labels.iter().all(|(key, test)| test.holds(labels[key].as_str()))
            && self.fields.iter().all(|((path, absent), test)| match at(object, path) {
                Value::Null => test.holds(Some(absent)),
                Value::String(text) => test.holds(Some(text)),
                other => test.holds(Some(&other.to_string())),
            })
    }
}

fn label_term(term: &str) -> Option<(String, Test)> {
    let term = term.trim();
    let end = term.find(|c: char| c.is_whitespace() || "!=<>(".contains(c)).unwrap_or(term.len());
    let (key, rest) = term.split_at(end);
    let rest = rest.trim_start();
    let operators = ["!=", "==", "=", "notin", "in", ">", "<", "!", ""];
    let operator = operators.into_iter().find(|it| rest.starts_with(it))?;
    let operand = rest[operator.len()..].trim();
    let values = |list: &str| {
        let each = list.split(',').map(str::trim);
        each.map(|it| is_label_value(it).then(|| it.to_owned())).collect::<Option<Vec<_>>>()
    };
    let set = || values(operand.strip_prefix('(')?.strip_suffix(')')?);
    let (key, test) = match operator {
        "" if operand.is_empty() => (key, Test::Exists),
        "!" if key.is_empty() => (operand, Test::Absent),
        "=" | "==" => (key, Test::In(values(operand)?)),
        "!=" => (key, Test::NotIn(values(operand)?)),
        "in" => (key, Test::In(set()?)),
        "notin" => (key, Test::NotIn(set()?)),
        ">" => (key, Test::Above(operand.parse().ok()?)),
        "<" => (key, Test::Below(operand.parse().ok()?)),
        _ => return None,
    };
    is_label_key(key).then(|| (key.to_owned(), test))
}

fn field_term(term: &str) -> Option<(&str, Test)> {
    let (field, rest) = term.split_once('=')?;
    let negated = field.strip_suffix('!');
    let mut chars = rest.strip_prefix('=').filter(|_| negated.is_none()).unwrap_or(rest).chars();
    let mut value = String::new();
    while let Some(c) = chars.next() {
        value.push(match c {
            '\\' => chars.next().filter(|c| "\\,=".contains(*c))?,
            '=' => return None,
            c => c,
        });
    }
    Some(match negated {
        Some(field) => (field, Test::NotIn(vec![value])),
        None => (field, Test::In(vec![value])),
    })
}

/// A workload's `selector`, in the form of a query.
pub(super) fn as_query(selector: &Value) -> String {
    let labels = entries(&selector["matchLabels"])
        .map(|(key, it)| (key.as_str(), format!("{key}={}", text(it))));
    let expressions = items(&selector["matchExpressions"]).iter().map(|it| {
        let (key, mut values) =
            (text(&it["key"]), items(&it["values"]).iter().map(text).collect::<Vec<_>>());
        values.sort_unstable();
        let term = match text(&it["operator"]) {
            "Exists" => key.to_owned(),
            "DoesNotExist" => format!("!{key}"),
            operator => format!("{key} {} ({})", operator.to_lowercase(), values.join(",")),
        };
        (key, term)
    });
    let mut terms: Vec<_> = labels.chain(expressions).collect();
    terms.sort_by_key(|it| it.0);
    terms.into_iter().map(|it| it.1).collect::<Vec<_>>().join(",")
}

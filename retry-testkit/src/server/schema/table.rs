//! Reads `built-in.txt`, which `scripts/generate-table` makes from a real server.
//!
//! ```text
//! version v1.34.3
//! kind apps/v1 deployments Deployment namespaced status scale deletecollection
//! type ServiceSpec clusterIP ports:[ServicePort];keys=port,protocol;merge=port selector:{string};atomic
//! ```
//!
//! A kind that is never stored has `-` for its type. A type that one manager owns whole starts with
//! `atomic`. A field is a text unless it names a type, and is left out when it is empty, unless its
//! name ends with a mark: `*` keeps a zero, `!` is always written, and `?` is written as `null`.
//! `keys` tell a list's items apart for apply, and `merge` for a strategic patch. Where they are
//! empty, the item's own value does.

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock};

use super::{ANY, Empty, Identity, List, Object, Scalar, Schema, Shape};

pub(in crate::server) struct Row {
    pub api_version: &'static str,
    pub plural: &'static str,
    /// The kind's name and schema, if it is stored.
    pub stored: Option<(&'static str, Schema)>,
    pub traits: Vec<&'static str>,
}

pub(in crate::server) struct Table {
    /// That of the server that it is from, as `v1.34.3`.
    pub version: &'static str,
    pub kinds: Vec<Row>,
    /// That of every object's `metadata`.
    pub metadata: Schema,
    pub scale: Schema,
}

/// The server publishes these for each subresource, and not as a kind.
const SCALE: &str = "\
type Scale apiVersion kind metadata!:ObjectMeta spec!:ScaleSpec status!:ScaleStatus
type ScaleSpec replicas:int
type ScaleStatus replicas!:int selector";

pub(in crate::server) static TABLE: LazyLock<Table> = LazyLock::new(|| {
    let lines = include_str!("built-in.txt").lines().chain(SCALE.lines());
    let mut lines = lines.filter(|line| !line.starts_with('#'));
    let version =
        lines.next().and_then(|it| it.strip_prefix("version ")).expect("the version comes first");
    let lines = lines.map(|line| line.split(' ').collect());
    let (kinds, types): (Vec<_>, Vec<_>) = lines.partition(|words: &Vec<_>| words[0] == "kind");
    let lines = types.iter().map(|words| (words[1], &words[..])).collect();
    let mut types = Types { lines, built: BTreeMap::new() };
    let mut schema = |name| Schema::new(types.shape(name), Empty::Zero);
    let kinds = kinds.iter().map(|words| Row {
        api_version: words[1],
        plural: words[2],
        stored: words[3]
            .rsplit('.')
            .next()
            .filter(|&it| it != "-")
            .map(|it| (it, schema(words[3]))),
        traits: words[4..].to_vec(),
    });
    Table {
        version,
        kinds: kinds.collect(),
        metadata: schema("ObjectMeta"),
        scale: schema("Scale"),
    }
});

struct Types<'a> {
    lines: BTreeMap<&'static str, &'a [&'static str]>,
    built: BTreeMap<&'static str, Shape>,
}

impl Types<'_> {
    fn shape(&mut self, name: &'static str) -> Shape {
        let mut inner = || Schema::new(self.shape(&name[1..name.len() - 1]), Empty::Zero);
        match name {
            "any" => Shape::Object(Arc::new(Object {
                others: Some(ANY.clone()),
                is_atomic: true,
                ..Object::default()
            })),
            "string" => Shape::Scalar(Scalar::String),
            "bytes" => Shape::Scalar(Scalar::Bytes),
            "int" => Shape::Scalar(Scalar::Integer),
            "number" => Shape::Scalar(Scalar::Number),
            "bool" => Shape::Scalar(Scalar::Boolean),
            "int|string" => Shape::Scalar(Scalar::IntegerOrString),
            "quantity" => Shape::Scalar(Scalar::Quantity),
            _ if name.starts_with('[') => {
                Shape::List(Arc::new(List { item: inner(), identity: None, merge: None }))
            }
            _ if name.starts_with('{') => {
                Shape::Object(Arc::new(Object { others: Some(inner()), ..Object::default() }))
            }
            _ => self.structure(name),
        }
    }

    fn structure(&mut self, name: &'static str) -> Shape {
        if !self.built.contains_key(name) {
            let words = self.lines[name];
            let fields = words[2..].iter().map(|word| self.field(word)).collect();
            let object = Object { fields, is_atomic: words[0] == "atomic", ..Object::default() };
            self.built.insert(name, Shape::Object(Arc::new(object)));
        }
        self.built[name].clone()
    }

    fn field(&mut self, word: &'static str) -> (String, Schema) {
        let mut marks = word.split(';');
        let head = marks.next().unwrap_or_default();
        let (name, type_name) = head.split_once(':').unwrap_or((head, "string"));
        let shape = self.shape(type_name);
        let is_pointer = self.lines.contains_key(type_name)
            || ["any", "int|string", "quantity"].contains(&type_name);
        let empty = match name.chars().last() {
            Some('!') => Empty::Zero,
            Some('?') => Empty::Null,
            Some('*') => Empty::NullOmitted,
            _ if is_pointer => Empty::NullOmitted,
            _ => Empty::Omitted,
        };
        let mut schema = Schema::new(shape, empty);
        for mark in marks {
            let identity = |keys: &str| match keys {
                "" => Some(Identity::Value),
                keys => Some(Identity::Keys(keys.split(',').map(Into::into).collect())),
            };
            match (mark.split_once('=').unwrap_or((mark, "")), &mut schema.shape) {
                (("default", json), _) => schema.default = serde_json::from_str(json).ok(),
                (("keys", keys), Shape::List(it)) => Arc::make_mut(it).identity = identity(keys),
                (("merge", key), Shape::List(it)) => Arc::make_mut(it).merge = identity(key),
                (("atomic", _), Shape::Object(it)) => Arc::make_mut(it).is_atomic = true,
                (("replace", _), Shape::Object(it)) => Arc::make_mut(it).is_replaced = true,
                _ => unreachable!("the table has a mark that doesn't fit its field: {word}"),
            }
        }
        (name.trim_end_matches(['!', '?', '*']).to_owned(), schema)
    }
}

//! An object's `managedFields`: who owns which of its fields.

use std::collections::BTreeMap;
use std::fmt::{self, Display};

use serde_json::{Value, json};

use super::fields::Fields;
use crate::json::{drop_nulls, items, set, text};

/// One name is several managers if it both applies and updates, or writes to a subresource too.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::server) struct Manager {
    pub name: String,
    pub operation: Operation,
    pub subresource: Option<String>,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::server) enum Operation {
    Apply,
    /// In this API version.
    Update(String),
}

#[derive(Clone, Default)]
pub(in crate::server) struct Record {
    pub fields: Fields,
    pub api_version: String,
    pub time: Option<String>,
}

#[derive(Clone, Default)]
pub(in crate::server) struct Managers(pub BTreeMap<Manager, Record>);

impl Managers {
    /// There are none if a record can't be read.
    pub(in crate::server) fn of(object: &Value) -> Self {
        let each = items(&object["metadata"]["managedFields"]).iter().map(|entry| {
            let api_version = entry["apiVersion"].as_str()?.to_owned();
            let operation = match text(&entry["operation"]) {
                "Apply" => Operation::Apply,
                "Update" => Operation::Update(api_version.clone()),
                _ => return None,
            };
            let [subresource, time] =
                ["subresource", "time"].map(|key| entry[key].as_str().map(Into::into));
            let manager = Manager { name: text(&entry["manager"]).into(), operation, subresource };
            let record =
                Record { fields: Fields::from_json(&entry["fieldsV1"]), api_version, time };
            (entry["fieldsType"] == "FieldsV1").then_some((manager, record))
        });
        Self(each.collect::<Option<Vec<_>>>().unwrap_or_default().into_iter().collect())
    }

    pub(in crate::server) fn store_in(&self, object: &mut Value) {
        let mut all: Vec<_> = self.0.iter().filter(|it| !it.1.fields.is_empty()).collect();
        all.sort_by_key(|(manager, record)| (manager.operation != Operation::Apply, &record.time));
        let entries = all.iter().map(|(manager, record)| {
            let operation = if manager.operation == Operation::Apply { "Apply" } else { "Update" };
            let mut entry = json!({
                "manager": manager.name, "operation": operation, "apiVersion": record.api_version,
                "time": record.time, "fieldsType": "FieldsV1", "subresource": manager.subresource,
            });
            drop_nulls(&mut entry);
            entry["fieldsV1"] = record.fields.to_json();
            entry
        });
        let entries = if all.is_empty() { Value::Null } else { entries.collect() };
        set(object, "metadata.managedFields", entries);
    }

    /// Whether each owns the same in both, whenever it came to.
    pub(in crate::server) fn own_as(&self, other: &Self) -> bool {
        let [own, others] =
            [self, other].map(|it| it.0.iter().map(|(manager, it)| (manager, &it.fields)));
        own.eq(others)
    }

    /// Each of `others` that owns the field `there` comes to own it `here`, in that API version.
    pub(in crate::server) fn add(
        &mut self,
        others: Self,
        there: &Fields,
        here: &Fields,
        api_version: &str,
    ) {
        for (mut manager, other) in
            others.0.into_iter().filter(|it| !it.1.fields.and(there).is_empty())
        {
            if let Operation::Update(version) = &mut manager.operation {
                api_version.clone_into(version);
            }
            let fields = self.0.remove(&manager).unwrap_or_default().fields.or(here);
            self.0.insert(
                manager,
                Record { fields, api_version: api_version.into(), time: other.time },
            );
        }
    }

    /// Nobody owns these any more.
    pub(in crate::server) fn release(&mut self, fields: &Fields) {
        for record in self.0.values_mut() {
            record.fields = std::mem::take(&mut record.fields).without(fields);
        }
    }
}

impl Display for Manager {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}", self.name)?;
        self.subresource.iter().try_for_each(|it| write!(f, " with subresource {it:?}"))?;
        match &self.operation {
            Operation::Apply => Ok(()),
            Operation::Update(api_version) => write!(f, " using {api_version}"),
        }
    }
}

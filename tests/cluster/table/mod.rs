//! Makes the kit's table of built-in kinds from a real server. `scripts/generate-table` stores it.

mod probe;
pub mod published;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;

use anyhow::Result;
use serde_json::Value;
use test_cluster::{Cluster, Webhook};

use probe::Seen;
use published::{Published, entries, reference};

/// Defaults that depend on another field. The kit's `kinds/defaults.rs` has those that it knows.
#[rustfmt::skip]
const CONDITIONAL: &[&str] = &[
    "Container.imagePullPolicy", "DaemonSetUpdateStrategy.rollingUpdate", "DeploymentStrategy.rollingUpdate",
    "EphemeralContainer.imagePullPolicy", "ImageVolumeSource.pullPolicy", "NetworkPolicySpec.policyTypes",
    "NodeSpec.taints", "ObjectMeta.name", "ObjectMeta.namespace", "ServiceSpec.internalTrafficPolicy",
    "StatefulSetUpdateStrategy.rollingUpdate", "Volume.emptyDir", "DeviceTaint.timeAdded",
    "HPAScalingRules.policies", "autoscaling.v1.HorizontalPodAutoscalerSpec.targetCPUUtilizationPercentage",
];

struct Table<'a> {
    published: &'a Published,
    seen: &'a BTreeMap<String, Seen>,
}

impl Table<'_> {
    /// The last part of a type's name, with its group and version if another type shares that.
    fn name(&self, full: &str) -> String {
        let parts: Vec<_> = full.rsplit('.').take(3).collect();
        let twins = self.seen.keys().filter(|it| it.rsplit('.').next() == Some(parts[0])).count();
        if twins == 1 { parts[0].into() } else { format!("{}.{}.{}", parts[2], parts[1], parts[0]) }
    }

    fn type_of(&self, schema: &Value) -> String {
        if let Some(full) = reference(schema) {
            return match full.rsplit('.').next().unwrap() {
                _ if self.seen.contains_key(full) => self.name(full),
                "Quantity" => "quantity".into(),
                "IntOrString" => "int|string".into(),
                "Time" | "MicroTime" => "string".into(),
                _ => "any".into(),
            };
        }
        match (schema["type"].as_str().unwrap(), schema["format"].as_str()) {
            ("array", _) => format!("[{}]", self.type_of(&schema["items"])),
            ("object", _) => format!("{{{}}}", self.type_of(&schema["additionalProperties"])),
            ("string", Some("byte")) => "bytes".into(),
            ("integer", _) => "int".into(),
            ("boolean", _) => "bool".into(),
            (other, _) => other.into(),
        }
    }

    fn field(&self, owner: &str, name: &str, schema: &Value) -> String {
        let (seen, kind) = (&self.seen[owner], self.type_of(schema));
        let is_zero = |it: &Value| ["{}", "\"\"", "0", "false"].contains(&&*it.to_string());
        let filled = seen.filled.as_ref().and_then(|it| it.get(name));
        let is_always = is_zero(&schema["default"]) && (filled.is_some() || seen.filled.is_none());
        let keeps_zero = match seen.keeps_zero.get(name) {
            Some(&keeps) => keeps,
            None => ["int", "bool"].contains(&&*kind),
        };

        let mut text = name.to_owned();
        text.push_str(match filled {
            _ if is_always => "!",
            Some(Value::Null) => "?",
            _ if keeps_zero => "*",
            _ => "",
        });
        if kind != "string" {
            write!(text, ":{kind}").unwrap();
        }
        let extension = |key: &str| &schema[format!("x-kubernetes-{key}")];
        let strategy = extension("patch-strategy").as_str().unwrap_or_default();
        let merge_key = extension("patch-merge-key").as_str();
        // A list with no type of its own is keyed as a strategic patch merges it.
        let list_type = extension("list-type").as_str();
        let keys = match (list_type, extension("list-map-keys").as_array()) {
            (Some("map"), Some(keys)) => {
                Some(keys.iter().filter_map(Value::as_str).collect::<Vec<_>>().join(","))
            }
            (Some("set"), _) => Some(String::new()),
            (None, _) if strategy.contains("merge") => Some(merge_key.unwrap_or_default().into()),
            _ => None,
        };
        let default = match filled.or(schema.get("default")) {
            _ if CONDITIONAL.contains(&&*format!("{}.{name}", self.name(owner))) => None,
            Some(Value::Object(_)) if reference(schema).is_some() => {
                (!is_always).then(|| "{}".to_owned())
            }
            value => value
                .filter(|it| !(it.is_null() || is_zero(it) && (is_always || filled.is_none())))
                .map(Value::to_string),
        };
        let marks = [
            keys.map(|keys| format!("keys={keys}")),
            strategy.contains("merge").then(|| format!("merge={}", merge_key.unwrap_or_default())),
            (strategy == "replace").then(|| "replace".into()),
            (extension("map-type") == "atomic").then(|| "atomic".into()),
            default.map(|it| format!("default={it}")),
        ];
        marks.into_iter().flatten().fold(text, |text, mark| format!("{text};{mark}"))
    }

    fn text(&self) -> Result<String> {
        let version = &self.published.version;
        let mut text = format!(
            "# Made by scripts/generate-table from kube-apiserver. table.rs gives the format.\nversion {version}\n"
        );
        for it in &self.published.resources {
            let root = self.seen.contains_key(&it.type_name).then(|| self.name(&it.type_name));
            write!(
                text,
                "kind {} {} {}",
                it.api_version,
                it.plural,
                root.as_deref().unwrap_or("-")
            )?;
            let traits = [
                ("namespaced", it.is_namespaced),
                ("status", it.subresources.contains("status")),
                ("scale", it.subresources.contains("scale")),
                ("deletecollection", it.verbs.contains("deletecollection")),
            ];
            traits.iter().filter(|it| it.1).try_for_each(|it| write!(text, " {}", it.0))?;
            text.push('\n');
        }
        let lines = self.seen.keys().map(|full| {
            let schema = &self.published.types[full];
            let word = if schema["x-kubernetes-map-type"] == "atomic" { "atomic" } else { "type" };
            let fields = entries(&schema["properties"]).map(|it| self.field(full, it.0, it.1));
            fields.fold(format!("{word} {}", self.name(full)), |line, it| format!("{line} {it}"))
                + "\n"
        });
        text.extend(lines.collect::<BTreeSet<_>>());
        Ok(text)
    }
}

#[tokio::test]
#[ignore = "needs a real API server to read: run it under scripts/with-apiserver"]
async fn the_table_of_built_in_kinds_is_what_the_server_gives_now() -> Result<()> {
    let cluster = Cluster::real().await?;
    let published = Published::read(&cluster.client()).await?;
    let echo = Webhook::echo(&cluster).await?;
    let seen = probe::all(&cluster, &published).await?;
    echo.abort();

    is_stored("schema/built-in.txt", &Table { published: &published, seen: &seen }.text()?)?;
    is_stored("discovery.json", &discovery(&published))
}

/// A list of groups, with a line for each kind.
fn discovery(published: &Published) -> String {
    let mut groups = Value::from(published.groups.clone());
    groups.sort_all_objects();
    let text = groups.to_string().replace(r#""resources":[{"#, "\"resources\":[\n{");
    let starts = [r#"{"categories""#, r#"{"resource":"#, r#"{"metadata""#];
    starts
        .iter()
        .fold(text, |text, start| text.replace(&format!(",{start}"), &format!(",\n{start}")))
        + "\n"
}

fn is_stored(file: &str, text: &str) -> Result<()> {
    let path = format!("{}/retry-testkit/src/server/{file}", env!("CARGO_MANIFEST_DIR"));
    if std::env::var_os("TRYBUILD").is_some_and(|it| it == "overwrite") {
        std::fs::write(&path, text)?;
    }
    let stored = std::fs::read_to_string(path)?;
    let first = text.lines().zip(stored.lines()).find(|(new, old)| new != old);
    assert!(text == stored, "run scripts/generate-table. The first change is {first:#?}");
    Ok(())
}

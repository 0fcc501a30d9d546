//! The crate to build: functions as operators write them, with the attribute or with backon.

const HEADER: &str = r#"
    #![allow(unused)]
    use std::{pin::Pin, time::Duration};
    use k8s_openapi::api::{apps::v1::Deployment, core::v1::{ConfigMap, Pod, PodCondition}};
    use kube::{ResourceExt, api::{Api, Patch, PatchParams, PostParams}};
    use serde_json::json;
    use tracing::{debug, info, warn};

    #[derive(Debug, thiserror::Error)]
    pub enum Error {
        #[error("kube: {0}")]
        Kube(#[from] kube::Error),
        #[error("{0} has no {1}")]
        Missing(String, &'static str),
    }

    fn is_conflict(error: &Error) -> bool {
        matches!(error, Error::Kube(kube::Error::Api(it)) if it.is_conflict())
    }

    type Boxed<'a> = Pin<Box<dyn Future<Output = Result<(), Error>> + Send + 'a>>;
"#;

/// Each kind of object, with a body that writes it. `$N` is the function's number.
const BODIES: [(&str, &str); 4] = [
    (
        "ConfigMap",
        r#"
        let mut live = api.get(name).await?;
        live.data.get_or_insert_default().insert("key-$N".to_owned(), value.clone());
        api.replace(name, &PostParams::default(), &live).await?;
        Ok(())
        "#,
    ),
    (
        "Deployment",
        r#"
        let mut live = api.get(name).await.map_err(Error::Kube)?;
        let spec = live.spec.as_mut().ok_or_else(|| Error::Missing(name.to_owned(), "spec"))?;
        spec.replicas = value.parse().ok();
        live.metadata.labels.get_or_insert_default().insert("scaled-by".to_owned(), "$N".to_owned());
        let saved = api.replace(name, &PostParams::default(), &live).await.map_err(Error::Kube)?;
        info!(name, generation = saved.metadata.generation, "scaled");
        Ok(())
        "#,
    ),
    (
        "ConfigMap",
        r#"
        let Some(live) = api.get_opt(name).await.map_err(Error::Kube)? else {
            debug!(name, "already gone");
            return Ok(());
        };
        let kept: Vec<_> = live.finalizers().iter().filter(|it| **it != value).collect();
        let patch = json!({"metadata": {"resourceVersion": live.metadata.resource_version, "finalizers": kept}});
        api.patch(name, &PatchParams::default(), &Patch::Merge(&patch)).await.map_err(Error::Kube)?;
        Ok(())
        "#,
    ),
    (
        "Pod",
        r#"
        let mut live = api.get_status(name).await?;
        let observed_generation = live.metadata.generation;
        let conditions = live.status.get_or_insert_default().conditions.get_or_insert_default();
        match conditions.iter_mut().find(|it| it.type_ == "Ready$N") {
            Some(found) if found.status == value => return Ok(()),
            Some(found) => found.status = value.clone(),
            None => conditions.push(PodCondition {
                type_: "Ready$N".to_owned(), status: value.clone(), observed_generation, ..Default::default()
            }),
        }
        api.replace_status(name, &PostParams::default(), &live).await.map_err(|error| {
            warn!(name, %error, "can't write the status");
            Error::Kube(error)
        })?;
        Ok(())
        "#,
    ),
];

const ENFORCE: &str = "retry_runtime::enforce!(retry_runtime::Rules::new().max_steps(10)
    .max_total_wait(Duration::from_secs(1)).only_on(&[retry_runtime::Class::Conflict]));";

/// `count` functions with backon, with the attribute, and with `enforce!` as well.
pub fn contenders(count: usize) -> [String; 3] {
    let ours = source(count, with_attribute);
    [source(count, with_backon), ours.clone(), ours + ENFORCE]
}

fn with_attribute(signature: &str, body: &str) -> String {
    format!(
        "#[retry_runtime::retry_on_conflict(steps = 5, base = \"10ms\")] {signature} {{ {body} }}"
    )
}

fn with_backon(signature: &str, body: &str) -> String {
    format!(
        "{signature} {{
            let backoff = backon::ConstantBuilder::new().with_delay(Duration::from_millis(10)).with_max_times(4).with_jitter();
            backon::Retryable::retry(|| async {{ {body} }}, backoff).when(is_conflict).await
        }}"
    )
}

/// Each function is boxed, or it would never be compiled to machine code.
fn source(count: usize, retried: fn(&str, &str) -> String) -> String {
    let functions = BODIES.iter().cycle().take(count).enumerate().map(|(n, (kind, body))| {
        let signature = format!(
            "pub async fn write_{n}(api: &Api<{kind}>, name: &str, value: String) -> Result<(), Error>"
        );
        let caller = format!(
            "pub fn call_{n}(api: &Api<{kind}>) -> Boxed<'_> {{ Box::pin(write_{n}(api, \"\", String::new())) }}"
        );
        retried(&signature, &body.replace("$N", &n.to_string())) + &caller
    });
    std::iter::once(HEADER.to_owned()).chain(functions).collect::<Vec<_>>().join("\n")
}

//! The time to build many annotated functions, beside the same as backon closures.
//!
//!     cargo bench -p benches --bench build_time

use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::Instant;

use anyhow::{Result, ensure};

/// The command, the number of functions, and the rounds.
const ROWS: [(&str, usize, usize); 4] =
    [("check", 200, 5), ("check", 2000, 2), ("build", 200, 5), ("build", 2000, 1)];

const SIGNATURE: &str = "pub async fn label_N(api: &Api<ConfigMap>, name: &str, value: String) -> kube::Result<ConfigMap>";

const BODY: &str = r#"
    let mut live = api.get(name).await?;
    live.data.get_or_insert_default().insert("key-N".to_owned(), value.clone());
    api.replace(name, &PostParams::default(), &live).await
"#;

fn ours() -> String {
    format!(
        "#[retry_runtime::retry_on_conflict(steps = 5, base = \"10ms\")] {SIGNATURE} {{ {BODY} }}"
    )
}

const ENFORCE: &str = "retry_runtime::enforce!(retry_runtime::Rules::new().max_steps(10)
    .max_total_wait(Duration::from_secs(1)).only_on(&[retry_runtime::Class::Conflict]));";

fn backon() -> String {
    format!(
        "{SIGNATURE} {{
            let backoff = backon::ConstantBuilder::new().with_delay(Duration::from_millis(10)).with_max_times(4).with_jitter();
            backon::Retryable::retry(|| async {{ {BODY} }}, backoff).when(is_conflict).await
        }}"
    )
}

/// Each function is boxed, or it would never be compiled to machine code.
fn source(function: &str, count: usize) -> String {
    let header = "
        #![allow(unused)]
        use std::{pin::Pin, time::Duration};
        use k8s_openapi::api::core::v1::ConfigMap;
        use kube::api::{Api, PostParams};
        fn is_conflict(error: &kube::Error) -> bool { matches!(error, kube::Error::Api(it) if it.is_conflict()) }
        type Boxed<'a> = Pin<Box<dyn Future<Output = kube::Result<ConfigMap>> + Send + 'a>>;
    ";
    let caller = "pub fn call_N(api: &Api<ConfigMap>) -> Boxed<'_> { Box::pin(label_N(api, \"\", String::new())) }\n";
    let numbered = |n| {
        format!("{function}\n{caller}")
            .replace("_N", &format!("_{n}"))
            .replace("-N", &format!("-{n}"))
    };
    (0..count).map(numbered).fold(header.to_owned(), |source, function| source + &function)
}

/// Seconds to run `cargo <command>` after the crate's source has changed.
fn time(folder: &Path, command: &str, source: &str) -> Result<f64> {
    fs::write(folder.join("src/lib.rs"), source)?;
    let started = Instant::now();
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args([command, "--quiet"]).current_dir(folder).env("CARGO_INCREMENTAL", "0");
    ensure!(
        cargo.env("CARGO_TARGET_DIR", folder.join("target")).status()?.success(),
        "cargo {command} failed"
    );
    Ok(started.elapsed().as_secs_f64())
}

fn main() -> Result<()> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let folder = &Path::new(env!("CARGO_TARGET_TMPDIR")).join("build-time");
    fs::create_dir_all(folder.join("src"))?;
    fs::copy(root.join("../Cargo.lock"), folder.join("Cargo.lock"))?;
    let manifest = format!(
        r#"
        [workspace]
        [package]
        name = "build-time"
        edition = "2024"
        [dependencies]
        backon = {{ version = "1", default-features = false, features = ["std", "tokio-sleep"] }}
        k8s-openapi = {{ version = "0.29", features = ["v1_34"] }}
        kube = {{ version = "5", default-features = false, features = ["client"] }}
        retry-runtime.path = '{}'
        "#,
        root.join("../retry-runtime").display()
    );
    fs::write(folder.join("Cargo.toml"), manifest)?;

    println!(
        "| Command | Functions | backon | The attribute, × backon | With `enforce!`, × backon |"
    );
    for (command, count, rounds) in ROWS {
        time(folder, command, "")?;
        let [backon, ours] = [backon(), ours()].map(|it| source(&it, count));
        let sources = [backon, ours.clone(), ours + ENFORCE];
        let mut best = [f64::MAX; 3];
        for _ in 0..rounds {
            for (best, source) in best.iter_mut().zip(&sources) {
                *best = best.min(time(folder, command, source)?);
            }
        }
        let [backon, plain, enforced] = [best[0], best[1] / best[0], best[2] / best[0]];
        println!("| `cargo {command}` | {count} | {backon:.1} s | {plain:.2} | {enforced:.2} |");
    }
    Ok(())
}

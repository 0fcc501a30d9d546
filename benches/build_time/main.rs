//! What it costs to build many annotated functions, beside the same as backon closures.
//! It needs valgrind, to count the compiler's instructions.
//!
//!     cargo bench -p benches --bench build_time

mod source;

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;
use std::time::Instant;

use anyhow::{Context, Result, ensure};

/// The command, the number of functions, and the rounds that are timed.
const ROWS: [(&str, usize, usize); 4] =
    [("check", 100, 5), ("check", 1000, 2), ("build", 100, 5), ("build", 1000, 1)];

/// Valgrind is too slow for a larger crate.
const MOST_TO_COUNT: usize = 100;

/// Stands in for rustc, for this crate alone.
const COUNTER: &str = "#!/bin/sh
exec valgrind -q --trace-children=yes --tool=cachegrind --cache-sim=no --cachegrind-out-file=counts \"$@\"
";

/// `cargo <command>`, after the crate's source has changed.
fn build(folder: &Path, command: &str, source: &str, wrapper: Option<&Path>) -> Result<()> {
    fs::write(folder.join("src/lib.rs"), source)?;
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args([command, "--quiet"]).current_dir(folder).env("CARGO_INCREMENTAL", "0");
    cargo.env("CARGO_TARGET_DIR", folder.join("target"));
    cargo.envs(wrapper.map(|wrapper| ("RUSTC_WORKSPACE_WRAPPER", wrapper)));
    ensure!(cargo.status()?.success(), "cargo {command} failed");
    Ok(())
}

fn seconds(folder: &Path, command: &str, source: &str) -> Result<f64> {
    let started = Instant::now();
    build(folder, command, source, None)?;
    Ok(started.elapsed().as_secs_f64())
}

fn instructions(folder: &Path, command: &str, source: &str) -> Result<f64> {
    let counter = folder.join("counter");
    fs::write(&counter, COUNTER)?;
    fs::set_permissions(&counter, fs::Permissions::from_mode(0o755))?;
    build(folder, command, source, Some(&counter))?;
    let counts = fs::read_to_string(folder.join("counts"))?;
    let total = counts.lines().find_map(|line| line.strip_prefix("summary: "));
    Ok(total.context("valgrind wrote no total")?.trim().parse()?)
}

fn create_crate(folder: &Path) -> Result<()> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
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
        serde_json = "1"
        thiserror = "2"
        tracing = "0.1"
        "#,
        root.join("../retry-runtime").display()
    );
    Ok(fs::write(folder.join("Cargo.toml"), manifest)?)
}

fn main() -> Result<()> {
    let folder = &Path::new(env!("CARGO_TARGET_TMPDIR")).join("build-time");
    create_crate(folder)?;

    println!(
        "| Command | Functions | Measure | backon | The attribute, × backon | With `enforce!`, × backon |"
    );
    for (command, count, rounds) in ROWS {
        let print = |measure: &str, backon: String, [peer, plain, enforced]: [f64; 3]| {
            let (plain, enforced) = (plain / peer, enforced / peer);
            println!(
                "| `cargo {command}` | {count} | {measure} | {backon} | {plain:.2} | {enforced:.2} |"
            );
        };
        build(folder, command, "", None)?;
        let sources = source::contenders(count);

        let mut best = [f64::MAX; 3];
        for _ in 0..rounds {
            for (best, source) in best.iter_mut().zip(&sources) {
                *best = best.min(seconds(folder, command, source)?);
            }
        }
        print("Time", format!("{:.1} s", best[0]), best);

        if count <= MOST_TO_COUNT {
            let [peer, plain, enforced] = sources.map(|it| instructions(folder, command, &it));
            let counts = [peer?, plain?, enforced?];
            print("Instructions", format!("{:.1} billion", counts[0] / 1e9), counts);
        }
    }
    Ok(())
}

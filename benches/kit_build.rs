//! What the test kit adds to a clean debug build of an operator, beside what kube takes.
//!
//!     cargo bench -p benches --bench kit_build

use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::Instant;

use anyhow::{Result, ensure};

/// The time to build the crate with those dependencies, on top of what is built.
fn seconds(folder: &Path, dependencies: &str) -> Result<f64> {
    let package = "[workspace]\n[package]\nname = 'operator'\nedition = '2024'";
    fs::write(folder.join("Cargo.toml"), format!("{package}\n[dependencies]\n{dependencies}"))?;
    let cargo = |command| {
        let mut cargo = Command::new(env!("CARGO"));
        cargo.args([command, "--quiet"]).current_dir(folder).env("CARGO_INCREMENTAL", "0");
        cargo.env("CARGO_TARGET_DIR", folder.join("target")).status()
    };
    ensure!(cargo("fetch")?.success(), "cargo fetch failed");
    let started = Instant::now();
    ensure!(cargo("build")?.success(), "cargo build failed");
    Ok(started.elapsed().as_secs_f64())
}

fn main() -> Result<()> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
    let folder = &Path::new(env!("CARGO_TARGET_TMPDIR")).join("kit-build");
    if folder.exists() {
        fs::remove_dir_all(folder)?;
    }
    fs::create_dir_all(folder.join("src"))?;
    fs::write(folder.join("src/lib.rs"), "")?;
    fs::copy(root.join("Cargo.lock"), folder.join("Cargo.lock"))?;

    // The features that the runtime and the kit ask for are on from the start, so kube is built once.
    let kube = "kube = { version = '5', features = ['derive', 'runtime'] }\n\
        k8s-openapi = { version = '0.29', features = ['v1_34'] }\n\
        serde_json = { version = '1', features = ['float_roundtrip'] }\n\
        tokio = { version = '1', features = ['macros', 'rt-multi-thread'] }\n";
    let with =
        |before: &str, name| format!("{before}{name}.path = '{}'\n", root.join(name).display());
    let runtime = with(kube, "retry-runtime");
    let kit = with(&runtime, "retry-testkit");
    let [kube, runtime, kit] =
        [seconds(folder, kube)?, seconds(folder, &runtime)?, seconds(folder, &kit)?];
    println!("| kube and k8s-openapi | Then the runtime | Then the kit | The kit, × kube |");
    println!("| {kube:.0} s | {runtime:.1} s | {kit:.1} s | {:.3} |", kit / kube);
    Ok(())
}

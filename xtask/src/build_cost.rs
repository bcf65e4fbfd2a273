//! `cargo xtask bench build`: what a cold build of a small program costs, on the drop-in and on Tokio.

use anyhow::{Context, Result};
use tempfile::TempDir;
use xshell::{Shell, cmd};

use crate::package::project::{Outside, patch};

const SAMPLES: usize = 3;
const ON_CHANNELS: &str = include_str!("package/programs/sync_alone.rs");
const ON_A_RUNTIME: &str = include_str!("package/programs/application.rs");

/// The runtime, its feature and the program. The first is what the others are compared with.
const BUILDS: [(&str, &str, &str); 4] = [
    ("Tokio", "full", ON_A_RUNTIME),
    ("filch", "full", ON_A_RUNTIME),
    ("Tokio", "sync", ON_CHANNELS),
    ("filch", "sync", ON_CHANNELS),
];

pub(crate) fn run(sh: &Shell) -> Result<()> {
    let outside = Outside::new(sh)?;
    let mut projects = Vec::new();
    for (runtime, feature, program) in BUILDS {
        let project = outside.project(&format!("{runtime}-{feature}"))?;
        let (version, patch) = match runtime {
            "filch" => ("1.999", patch(&outside.drop_in())),
            _ => ("1", String::new()),
        };
        // With Cargo's own profiles, as a user has them.
        let manifest = format!(
            "[package]\nname = \"small\"\nedition = \"2024\"\n[dependencies]\n\
             tokio = {{ version = {version:?}, features = [{feature:?}] }}\n{patch}"
        );
        project.shell().write_file("Cargo.toml", manifest)?;
        project.write_program(program)?;
        cmd!(project.shell(), "cargo fetch --quiet").quiet().run()?;
        projects.push((project, Vec::new()));
    }
    for _ in 0..SAMPLES {
        for (project, seconds) in &mut projects {
            seconds.push(cold_build(project.shell(), "")?.0);
        }
    }
    println!(
        "| runtime | feature | debug build, CPU s | over Tokio's with `full` | stripped release binary, KiB |"
    );
    println!("|---|---|---|---|---|");
    let mut first = None;
    for ((runtime, feature, _), (project, mut seconds)) in BUILDS.into_iter().zip(projects) {
        seconds.sort_by(f64::total_cmp);
        let median = seconds[SAMPLES / 2];
        let ratio = median / *first.get_or_insert(median);
        let kib = cold_build(project.shell(), "--release")?.1 / 1024;
        println!("| {runtime} | `{feature}` | {median:.1} | {ratio:.2}x | {kib} |");
    }
    Ok(())
}

/// Returns the CPU seconds that it took, and the size of the binary.
fn cold_build(sh: &Shell, flag: &str) -> Result<(f64, u64)> {
    let target = TempDir::with_prefix("filch-build-")?;
    let script = format!("TIMEFORMAT='%U %S'; time cargo build --quiet {flag}");
    let printed = cmd!(sh, "bash -c {script}")
        .env("CARGO_TARGET_DIR", target.path())
        .env("CARGO_PROFILE_RELEASE_STRIP", "true")
        .read_stderr()?;
    let times = printed.lines().last().context("bash printed no time")?;
    let seconds = times
        .split(' ')
        .map(str::parse::<f64>)
        .sum::<Result<_, _>>()?;
    let profile = if flag.is_empty() { "debug" } else { "release" };
    Ok((
        seconds,
        target.path().join(profile).join("small").metadata()?.len(),
    ))
}

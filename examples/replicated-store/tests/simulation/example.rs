//! The example finds its bug, and the seed replays.

use std::process::Command;

fn run(vars: &[(&str, &str)]) -> String {
    let mut example = Command::new(env!("CARGO_BIN_EXE_replicated-store"));
    let output = example
        .args(["--seeds", "300"])
        .envs(vars.iter().copied())
        .output()
        .unwrap();
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn the_seeds_find_the_bug_and_its_seed_replays() {
    let found = run(&[]);
    for part in [
        "ordinary runs pass",
        "an acknowledged write is lost",
        "loses power",
        "corrected version passes",
    ] {
        assert!(found.contains(part), "{found}");
    }
    let steps = found
        .split("It takes ")
        .nth(1)
        .unwrap()
        .split(' ')
        .next()
        .unwrap();
    assert!(steps.parse::<u32>().unwrap() <= 5, "{found}");
    assert!(!found.contains("not repeatable"), "{found}");
    let command = found.split("To replay it: ").nth(1).unwrap().split(' ');
    let vars = Vec::from_iter(command.map_while(|word| word.split_once('=')));
    assert_eq!(run(&vars), found);
}

//! A simulation that went wrong, and how to see it again.

use std::{env, error, fmt, thread};

/// A failed simulation. Its text gives the seed, the causes and the command that replays it.
///
/// # Examples
///
/// ```
/// let failure = filch::sim::run(17, std::future::pending::<()>()).unwrap_err();
/// assert_eq!(failure.seed(), 17);
/// assert!(failure.to_string().contains("deadlock"));
/// ```
#[derive(Clone)]
pub struct Failure {
    seed: u64,
    causes: Vec<String>,
    command: String,
}

impl Failure {
    pub(super) fn new(seed: u64, causes: Vec<String>) -> Self {
        Self {
            seed,
            causes,
            command: command(),
        }
    }

    /// The seed that fails.
    pub fn seed(&self) -> u64 {
        self.seed
    }
}

/// The command that got here. A test harness names each thread after its test, and its binaries
/// are in a folder `deps`.
fn command() -> String {
    let in_harness = env::current_exe()
        .is_ok_and(|exe| exe.parent().is_some_and(|folder| folder.ends_with("deps")));
    match thread::current().name() {
        Some(test) if in_harness && test != "main" => match env::var("CARGO_PKG_NAME") {
            Ok(package) => format!("cargo test -p {package} {test}"),
            Err(_) => format!("cargo test {test}"),
        },
        _ => env::args_os()
            .map(|word| word.to_string_lossy().into_owned())
            .collect::<Vec<_>>()
            .join(" "),
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            seed,
            causes,
            command,
        } = self;
        write!(
            f,
            "the simulation failed with seed {seed}: {}\nTo replay it: FILCH_SEED={seed} {command}",
            causes.join("\n")
        )
    }
}

/// The same as `Display`, so that `unwrap` shows something readable.
impl fmt::Debug for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl error::Error for Failure {}

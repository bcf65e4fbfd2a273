//! A simulation that went wrong, and how to see it again.

use std::{env, error, fmt, thread};

use crate::decisions::Script;
use crate::run::Cause;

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
    causes: String,
    command: String,
    pub(crate) is_own_panic: bool,
}

impl Failure {
    /// `script` has the steps of a run that has been shrunk.
    pub(super) fn new(seed: u64, cause: &Cause, addition: &str, script: Option<&Script>) -> Self {
        let mut command = test_command().unwrap_or_else(own_command);
        // Without it, an ordinary test would not run in the simulator.
        if env::var_os("FILCH_SEEDS").is_some_and(|seeds| !seeds.is_empty()) {
            command = format!("FILCH_SEEDS=1 {command}");
        }
        if let Some(script) = script {
            command = format!("FILCH_STEPS={script} {command}");
        }
        Self {
            seed,
            causes: format!("{}{addition}", cause.text),
            command,
            is_own_panic: cause.is_own_panic,
        }
    }

    /// The seed that fails.
    pub fn seed(&self) -> u64 {
        self.seed
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            seed,
            causes,
            command,
            ..
        } = self;
        write!(
            f,
            "the simulation failed with seed {seed}: {causes}\nTo replay it: FILCH_SEED={seed} {command}"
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

/// The name of this thread's test, if it has one. Cargo puts test binaries in a folder
/// `deps`, and they name each test's thread after its path.
pub(crate) fn test_name() -> Option<String> {
    let is_test_binary = env::current_exe().ok()?.parent()?.ends_with("deps");
    let thread = thread::current();
    let test = thread.name()?;
    let is_test = is_test_binary && test != "main" && is_made_of(test, "_:#");
    is_test.then(|| test.to_owned())
}

fn test_command() -> Option<String> {
    test_name().map(|test| match env::var("CARGO_PKG_NAME") {
        Ok(package) => format!("cargo test -p {package} {test}"),
        Err(_) => format!("cargo test {test}"),
    })
}

/// This process's command line, for a POSIX shell.
fn own_command() -> String {
    let words = env::args_os().map(|word| quoted(&word.to_string_lossy()));
    Vec::from_iter(words).join(" ")
}

fn quoted(word: &str) -> String {
    match is_made_of(word, "_:-./=,+") {
        true => word.to_owned(),
        false => format!("'{}'", word.replace('\'', r"'\''")),
    }
}

/// Whether `word` has letters, digits or `signs`, and nothing else.
fn is_made_of(word: &str, signs: &str) -> bool {
    !word.is_empty() && (word.chars()).all(|c| c.is_alphanumeric() || signs.contains(c))
}

#[cfg(test)]
mod tests {
    use super::quoted;

    #[test]
    fn a_word_is_quoted_if_a_shell_would_change_it() {
        let words = ["./app", "--n=1", "my file", "", "$HOME", "it's"].map(quoted);
        assert_eq!(
            words.join(" "),
            r"./app --n=1 'my file' '' '$HOME' 'it'\''s'"
        );
    }
}

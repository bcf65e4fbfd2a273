//! The list of the foreign tests that do not pass on the drop-in.

use anyhow::{Context, Result, bail, ensure};

pub(super) const FILE: &str = "conformance/exceptions.txt";

/// Marks a test that has to be cut out of its file.
const DOES_NOT_COMPILE: &str = " (does not compile)";

/// Marks a test that passes for any other user.
const AS_ROOT: &str = " (as root)";

/// The only reasons that are accepted. The list explains them.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Reason {
    Leniency,
    Internals,
    Documented,
    FailsOnTokio,
}

pub(super) struct Exceptions(Vec<Exception>);

struct Exception {
    /// As `suite::file::function`.
    test: String,
    reason: Reason,
    compiles: bool,
}

impl Exceptions {
    /// Reads headings of the form `[reason] particulars`, each followed by its tests.
    pub(super) fn parse(text: &str, is_root: bool) -> Result<Self> {
        let (mut list, mut reason) = (Vec::new(), None);
        for line in text.lines().map(str::trim) {
            if let Some((name, particulars)) =
                line.strip_prefix('[').and_then(|rest| rest.split_once(']'))
            {
                ensure!(
                    !particulars.is_empty(),
                    "{FILE}: `{line}` does not say what differs"
                );
                reason = Some(match name {
                    "leniency" => Reason::Leniency,
                    "internals" => Reason::Internals,
                    "documented" => Reason::Documented,
                    "fails on Tokio" => Reason::FailsOnTokio,
                    _ => bail!("{FILE}: `{name}` is not one of the four reasons"),
                });
            } else if !line.is_empty()
                && !line.starts_with('#')
                && (is_root || !line.ends_with(AS_ROOT))
            {
                list.push(Exception {
                    test: line
                        .trim_end_matches(DOES_NOT_COMPILE)
                        .trim_end_matches(AS_ROOT)
                        .to_owned(),
                    reason: reason.with_context(|| format!("{FILE}: `{line}` has no reason"))?,
                    compiles: !line.ends_with(DOES_NOT_COMPILE),
                });
            }
        }
        Ok(Self(list))
    }

    pub(super) fn keep_only(&mut self, reason: Reason) {
        self.0.retain(|exception| exception.reason == reason);
    }

    pub(super) fn lists(&self, test: &str) -> bool {
        self.0.iter().any(|exception| exception.test == test)
    }

    /// The tests of a suite that run, and fail.
    pub(super) fn failing(&self, suite: &str) -> impl Iterator<Item = &str> {
        self.under(format!("{suite}::"), true)
    }

    /// The tests of one file that do not compile.
    pub(super) fn cut(&self, suite: &str, file: &str) -> impl Iterator<Item = &str> {
        self.under(format!("{suite}::{file}::"), false)
    }

    fn under(&self, prefix: String, compiles: bool) -> impl Iterator<Item = &str> {
        let of_kind = self
            .0
            .iter()
            .filter(move |exception| exception.compiles == compiles);
        of_kind
            .map(|exception| &*exception.test)
            .filter(move |test| test.starts_with(&prefix))
    }
}

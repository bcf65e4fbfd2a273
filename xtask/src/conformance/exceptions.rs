//! The list of the foreign tests that do not pass on the drop-in.

use anyhow::{Context, Result, bail, ensure};

pub(super) const FILE: &str = "tests/conformance/exceptions.txt";

/// Tokio's tests under `--cfg tokio_unstable`. What is listed for them without the flag holds with it too.
pub(super) const UNSTABLE_SUITE: &str = "unstable";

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
    /// Whether it is left out of its file, rather than run.
    is_cut: bool,
    /// Whether it is only listed without the flag, so that its file may not be in [`UNSTABLE_SUITE`].
    is_inherited: bool,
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
            } else if !line.is_empty() && !line.starts_with('#') {
                let (test, is_cut) = match line.rsplit_once(" (") {
                    None => (line, false),
                    Some((_, "as root)")) if !is_root => continue,
                    Some((test, "as root)")) => (test, false),
                    Some((test, "does not compile)" | "a race)" | "needs the internet)")) => {
                        (test, true)
                    }
                    Some(_) => bail!("{FILE}: `{line}` has an unknown mark"),
                };
                let reason = reason.with_context(|| format!("{FILE}: `{line}` has no reason"))?;
                list.push(Exception {
                    test: test.to_owned(),
                    reason,
                    is_cut,
                    is_inherited: false,
                });
                list.extend(test.strip_prefix("tokio::").map(|rest| Exception {
                    test: format!("{UNSTABLE_SUITE}::{rest}"),
                    reason,
                    is_cut,
                    is_inherited: true,
                }));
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
        self.under(format!("{suite}::"), false)
    }

    /// The tests of one file that are left out.
    pub(super) fn cut(&self, suite: &str, file: &str) -> impl Iterator<Item = &str> {
        self.under(format!("{suite}::{file}::"), true)
    }

    /// Pieces of the checks of the unstable API that are left out.
    pub(super) fn missing_api(&self) -> impl Iterator<Item = &str> {
        let listed = self.under("api::".into(), true);
        listed.filter_map(|test| test.strip_prefix("api::"))
    }

    fn under(&self, prefix: String, is_cut: bool) -> impl Iterator<Item = &str> {
        let of_kind = self.0.iter().filter(move |exception| {
            exception.is_cut == is_cut && (is_cut || !exception.is_inherited)
        });
        of_kind
            .map(|exception| &*exception.test)
            .filter(move |test| test.starts_with(&prefix))
    }
}

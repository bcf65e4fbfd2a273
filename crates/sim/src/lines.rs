//! Finding the user's line in a stack.

use std::backtrace::Backtrace;
use std::path::Path;

/// ", at" and the innermost line of `stack` that is not the standard library's, filch's or a downloaded
/// crate's. It is empty if there is none, as in a program without debug information.
pub(crate) fn at(stack: &Backtrace) -> String {
    let ours = Path::new(env!("CARGO_MANIFEST_DIR")).parent();
    let is_users = |line: &&str| {
        let in_ours = ours.and_then(|ours| Path::new(line).strip_prefix(ours).ok());
        let is_ours = in_ours.is_some_and(|path| path.iter().nth(1).is_some_and(|it| it == "src"));
        let libraries = ["/rustc/", "/rust/deps/", "/rustlib/", "/registry/src/"];
        let is_library = libraries.iter().any(|part| line.contains(part));
        line.contains(".rs:") && !is_ours && !is_library
    };
    // The alternate form has whole paths.
    let text = format!("{stack:#}");
    let mut lines = (text.lines()).filter_map(|line| line.trim_start().strip_prefix("at "));
    lines.find(is_users).map_or_else(String::new, |line| {
        let here = std::env::current_dir().unwrap_or_default();
        let line = Path::new(line);
        format!(", at {}", line.strip_prefix(here).unwrap_or(line).display())
    })
}

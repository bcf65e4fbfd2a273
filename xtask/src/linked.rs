//! Copies of the workspace that are made of links, apart from a few files.
//!
//! A chore takes one when it must build the real sources with other manifests.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use xshell::{Shell, cmd};

use crate::target_dir;

/// Brings the copy named `name` up to date, and returns a shell in its folder.
///
/// `replaced` holds the path and the text of each file that differs from the workspace's. The copy also
/// has a lock file of its own, which starts as the workspace's. Build products go to the usual folder.
pub(crate) fn copy(sh: &Shell, name: &str, replaced: &[(PathBuf, String)]) -> Result<Shell> {
    let target = target_dir(sh);
    let root = target.join(name);
    let lock = ("Cargo.lock".into(), sh.read_file("Cargo.lock")?);
    let own = Vec::from_iter(replaced.iter().chain([&lock]));
    let paths = Vec::from_iter(own.iter().map(|(path, _)| root.join(path)));
    link_entries(sh, &sh.current_dir(), &root, &paths)?;
    for (path, text) in own {
        write_if_changed(&root.join(path), text)?;
    }

    let copy = sh.clone();
    copy.change_dir(root);
    copy.set_var("CARGO_TARGET_DIR", target);
    Ok(copy)
}

/// Links each entry of the folder `from` into the folder `into`, but leaves room for the files in `own`.
fn link_entries(sh: &Shell, from: &Path, into: &Path, own: &[PathBuf]) -> Result<()> {
    sh.create_dir(into)?;
    let mut linked = Vec::new();
    for entry in sh.read_dir(from)? {
        let place = into.join(entry.strip_prefix(from)?);
        if own.iter().any(|path| path.starts_with(&place)) {
            // Through a link that an earlier run left, we would write to the workspace itself.
            if place.is_symlink() {
                fs::remove_file(&place)?;
            }
            if entry.is_dir() {
                link_entries(sh, &entry, &place, own)?;
            }
        } else if !entry.ends_with("target") && !entry.ends_with(".git") {
            linked.push(entry);
        }
    }
    Ok(cmd!(sh, "ln -sfn {linked...} {into}").quiet().run()?)
}

/// Leaves the file's time alone if it can, so that nothing is rebuilt for it.
pub(crate) fn write_if_changed(path: &Path, text: &str) -> Result<()> {
    if fs::read_to_string(path).ok().as_deref() != Some(text) {
        fs::create_dir_all(path.parent().expect("a file is in a folder"))?;
        fs::write(path, text)?;
    }
    Ok(())
}

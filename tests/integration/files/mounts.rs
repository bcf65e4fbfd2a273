//! Runs a test on each kind of file system, in a child process that has a mount namespace of its own.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, io, thread};

use crate::support::as_child_process;

/// `.ci/run` tries the same.
const MOUNT: &str = "mkdir -p disk tmpfs lower upper work overlay && mount -t tmpfs tmpfs tmpfs \
    && mount -t overlay overlay -o userxattr,lowerdir=lower,upperdir=upper,workdir=work overlay";

const ROOT: &str = "FILCH_TEST_MOUNTS";

/// A folder on one file system.
pub(super) struct Place {
    pub(super) name: &'static str,
    root: PathBuf,
}

impl Place {
    pub(super) fn path(&self, name: &str) -> PathBuf {
        self.root.join(self.name).join(name)
    }

    /// Makes a file whose first `cached` bytes are in memory, and whose others are not unless it is on tmpfs.
    pub(super) fn file(&self, name: &str, contents: &[u8], cached: usize) -> PathBuf {
        use std::os::unix::fs::FileExt;

        let path = self.path(name);
        fs::write(&path, contents).unwrap();
        if cached < contents.len() {
            // A large folio cannot be evicted in part, so the start is read back, with no reading ahead.
            let file = fs::File::open(&path).unwrap();
            super::evict(&file, 0);
            rustix::fs::fadvise(&file, 0, None, rustix::fs::Advice::Random).unwrap();
            file.read_exact_at(&mut vec![0; cached], 0).unwrap();
        }
        path
    }
}

/// Says that the calling test has been skipped, or fails it if `variable` is set.
pub(super) fn skip(reason: &str, variable: &str) {
    assert!(
        env::var_os(variable).is_none(),
        "{reason}, but {variable} is set"
    );
    let test = thread::current().name().unwrap_or_default().to_owned();
    // The test harness would hide what `eprintln!` prints for a test that passes.
    let line = format!("SKIPPED: {test}, since {reason}\n");
    io::Write::write_all(&mut io::stderr(), line.as_bytes()).unwrap();
}

pub(super) fn on_each_file_system(test: impl Fn(&Place)) {
    with_mounts(|root| {
        for name in ["disk", "tmpfs", "overlay"] {
            eprintln!("on {name}");
            let root = root.to_owned();
            test(&Place { name, root });
        }
    });
}

/// Runs `test` in a child process that may mount, with the folder that holds the mounts.
pub(super) fn with_mounts(test: impl FnOnce(&Path)) {
    let child = as_child_process(|| test(env::var_os(ROOT).unwrap().as_ref()));
    let root = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let after_mounting = || {
        let mut command = Command::new("unshare");
        // The overlay leaves a folder that nobody else may enter.
        let script = format!("{MOUNT} && \"$@\"; status=$?; chmod -R u+rwx work*; exit $status");
        command.args(["--map-root-user", "--mount", "sh", "-c", &script, "sh"]);
        command.current_dir(&root).env(ROOT, root.path());
        command
    };
    let can_mount = (after_mounting().arg("true").output()).is_ok_and(|it| it.status.success());
    if !can_mount || !has_short_cuts(root.path()) {
        let reason = "it needs Linux 6.8, a local disk and the right to mount in a namespace";
        return skip(reason, "FILCH_TEST_NEEDS_MOUNTS");
    }
    let mut command = after_mounting();
    command.arg(child.get_program()).args(child.get_args());
    command.envs(
        child
            .get_envs()
            .filter_map(|(name, value)| Some((name, value?))),
    );
    let output = command.output().unwrap();
    let errors = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{}: {errors}", output.status);
    assert!(String::from_utf8_lossy(&output.stdout).contains("running 1 test"));
}

fn has_short_cuts(folder: &Path) -> bool {
    use rustix::fs::{AtFlags, CWD, StatxFlags, statfs, statx};

    let unique_mount_id = StatxFlags::from_bits_retain(0x4000);
    let ext4_xfs_btrfs_f2fs = [0xEF53, 0x5846_5342, 0x9123_683E, 0xF2F5_2010];
    env::var_os("FILCH_TEST_EMULATOR").is_none()
        && ext4_xfs_btrfs_f2fs.contains(&(statfs(folder).unwrap().f_type as u32))
        && statx(CWD, folder, AtFlags::empty(), unique_mount_id)
            .is_ok_and(|status| status.stx_mask & unique_mount_id.bits() != 0)
}

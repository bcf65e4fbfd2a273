//! What the system can do to a process. Each fault ends in an error or a recovery.

mod descriptors;
mod file_size;
mod inheritance;
mod interruptions;
mod one_thread;
pub(crate) mod refusals;
mod resets;
mod threads;

use std::fs;

/// Lowers one of the process's limits until it is dropped. Only for a test in a child process.
struct Limit {
    resource: Resource,
    before: libc::rlimit,
}

type Resource = cfg_select! {
    target_env = "gnu" => libc::__rlimit_resource_t,
    _ => libc::c_int,
};

impl Limit {
    fn new(resource: Resource, most: u64) -> Self {
        let mut before = libc::rlimit {
            rlim_cur: 0,
            rlim_max: 0,
        };
        // SAFETY: the pointer is to a live `rlimit`.
        assert_eq!(unsafe { libc::getrlimit(resource, &mut before) }, 0);
        let limit = Self { resource, before };
        limit.set(most);
        limit
    }

    fn set(&self, most: u64) {
        let limit = libc::rlimit {
            rlim_cur: most,
            ..self.before
        };
        // SAFETY: the pointer is to a live `rlimit`.
        assert_eq!(unsafe { libc::setrlimit(self.resource, &limit) }, 0);
    }
}

impl Drop for Limit {
    fn drop(&mut self) {
        self.set(self.before.rlim_cur);
    }
}

/// How many threads and descriptors the process has.
fn holdings() -> [usize; 2] {
    ["/proc/self/task", "/proc/self/fd"].map(|path| fs::read_dir(path).unwrap().count())
}

/// Bytes in which a lost or repeated piece shows.
pub(crate) fn noise(length: usize) -> Vec<u8> {
    let mut bytes = vec![0; length];
    fastrand::Rng::with_seed(length as u64).fill(&mut bytes);
    bytes
}

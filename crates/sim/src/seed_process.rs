//! A process for each run of a test.
//!
//! The test harness runs other tests on other threads, and a fork would copy the locks that they hold. So the
//! test binary is started again, for this one test. That *server* forks for each run, and prints the verdict.

use std::cell::Cell;
use std::ffi::{CString, OsString};
use std::fs::File;
use std::io::{self, Write};
use std::os::fd::{AsRawFd, FromRawFd};
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::FileExt;
use std::os::unix::process::{ExitStatusExt, parent_id};
use std::path::PathBuf;
use std::process::{self, Command, ExitStatus, Stdio};
use std::sync::OnceLock;
use std::time::Duration;
use std::{env, fs, panic};

use crate::failure::test_name;
use crate::run::{Cause, Plan, Run};
use crate::test_runner::{Search, TestFailure};
use crate::trace::Trace;

/// Holds the id of the process that has started a server, which so tells it from that server's own children.
const SERVER_FOR: &str = "__FILCH_SEEDS_SERVER_FOR";

/// On the server's standard output, these come before what the test prints and before the verdict.
const BEGIN: &str = "\0filch: the seeds begin\0";
const VERDICT: &str = "\0filch: the verdict\0";

/// Where the process of a run sends its result.
static RESULT: OnceLock<File> = OnceLock::new();

/// Holds the folders that the process of a run makes. The server removes it, however that process ends.
static RUN_FOLDER: OnceLock<PathBuf> = OnceLock::new();

thread_local! {
    /// Whether this thread's test has made a search before.
    static HAS_SEARCHED: Cell<bool> = const { Cell::new(false) };
}

/// Returns `None` if this is no test of a test binary, or that cannot be started again. So it does for each
/// search of a test but its first, which is the only one that a server gets to.
pub(crate) fn search_in_processes(
    search: Search<'_>,
    run: &mut dyn FnMut(&Plan) -> Run,
) -> Option<Result<(), TestFailure>> {
    if env::var(SERVER_FOR) == Ok(parent_id().to_string()) {
        // A run that starts a search of its own is in a process of its own already.
        return RESULT.get().is_none().then(|| serve(search, run));
    }
    if HAS_SEARCHED.replace(true) {
        return None;
    }
    let (stdout, stderr) = (unnamed_file().ok()?, unnamed_file().ok()?);
    let status = Command::new(env::current_exe().ok()?)
        .args(["--exact", &test_name()?, "--include-ignored"])
        .args(["--nocapture", "--test-threads=1"])
        .env(SERVER_FOR, process::id().to_string())
        .stdin(Stdio::null())
        .stdout(stdout.try_clone().ok()?)
        .stderr(stderr.try_clone().ok()?)
        .status()
        .ok()?;
    let (stdout, stderr) = (contents(&stdout).ok()?, contents(&stderr).ok()?);
    let stdout = String::from_utf8_lossy(&stdout);
    let (_, printed) = stdout.split_once(BEGIN)?;
    let (printed, verdict) = printed.rsplit_once(VERDICT).unwrap_or((printed, ""));
    // With these macros, the harness captures it as it does any test's output.
    print!("{printed}");
    eprint!("{}", String::from_utf8_lossy(&stderr));
    Some(match verdict.split_once(' ') {
        Some(("passed", _)) => Ok(()),
        Some((kind, text)) => Err(TestFailure {
            text: text.to_owned(),
            is_own_panic: kind == "panicked",
        }),
        None => Err(TestFailure {
            text: format!("the process that ran the seeds ended with {status}"),
            is_own_panic: false,
        }),
    })
}

fn serve(search: Search<'_>, run: &mut dyn FnMut(&Plan) -> Run) -> ! {
    die_with_parent();
    print!("{BEGIN}");
    // Or each child would print it again.
    _ = io::stdout().flush();
    let verdict = search(&mut |plan| {
        in_child(plan, run).unwrap_or_else(|error| panic!("cannot start a seed's process: {error}"))
    });
    match verdict {
        Ok(()) => print!("{VERDICT}passed "),
        Err(failure) if failure.is_own_panic => print!("{VERDICT}panicked {}", failure.text),
        Err(failure) => print!("{VERDICT}failed {}", failure.text),
    }
    process::exit(0)
}

fn in_child(plan: &Plan, run: &mut dyn FnMut(&Plan) -> Run) -> io::Result<Run> {
    let result = unnamed_file()?;
    // Only disks need it. If it cannot be made, neither can they, and they say why.
    let folder = cfg!(feature = "libc").then(|| new_folder("filch-run").ok());
    let folder = scopeguard::guard(folder.flatten(), |folder| {
        _ = folder.map(fs::remove_dir_all)
    });
    // SAFETY: the server's only other thread is the harness's, which waits for this test and holds no lock
    // meanwhile. So the child finds every lock free. It never returns into the harness.
    let child = match unsafe { libc::fork() } {
        -1 => return Err(io::Error::last_os_error()),
        0 => {
            _ = folder.clone().map(|folder| RUN_FOLDER.set(folder));
            be_child(plan, run, result)
        }
        child => child,
    };
    let mut status = 0;
    // SAFETY: the pointer is to a live number.
    while unsafe { libc::waitpid(child, &raw mut status, 0) } == -1
        && io::Error::last_os_error().kind() == io::ErrorKind::Interrupted
    {}
    Ok(decode(&mut &contents(&result)?[..]).unwrap_or_else(|| {
        let status = ExitStatus::from_raw(status);
        Run::failed(Cause::of_simulator(format!(
            "its process ended with {status}"
        )))
    }))
}

fn be_child(plan: &Plan, run: &mut dyn FnMut(&Plan) -> Run, result: File) -> ! {
    die_with_parent();
    _ = RESULT.set(result);
    if plan.is_quiet
        && let Ok(null) = File::options().write(true).open("/dev/null")
    {
        for stream in [libc::STDOUT_FILENO, libc::STDERR_FILENO] {
            // SAFETY: both descriptors are open, and the standard streams stay so.
            unsafe { libc::dup2(null.as_raw_fd(), stream) };
        }
    }
    let run =
        panic::catch_unwind(panic::AssertUnwindSafe(|| run(plan))).unwrap_or_else(|payload| {
            Run::failed(Cause::of_simulator(
                crate::report::text(&*payload).to_owned(),
            ))
        });
    _ = io::stdout().flush();
    exit_if_in_one(&run);
    unreachable!("this is the process of a run")
}

/// Whether this is the process of a run, which has no threads but that run's.
pub(crate) fn is_in_one() -> bool {
    RESULT.get().is_some()
}

/// If this is the process of a run, sends that run's result and ends it.
pub(crate) fn exit_if_in_one(run: &Run) {
    if let Some(mut result) = RESULT.get() {
        _ = result.write_all(&encode(run));
        // SAFETY: it needs nothing. Unlike `exit`, it leaves the server's exit handlers to the server.
        unsafe { libc::_exit(0) }
    }
}

/// Makes a temporary folder, whose path has no symbolic link.
pub(crate) fn new_folder(prefix: &str) -> io::Result<PathBuf> {
    let parent = RUN_FOLDER.get().cloned().unwrap_or_else(env::temp_dir);
    let template = fs::canonicalize(parent)?.join(format!("{prefix}-XXXXXX"));
    let mut path = CString::new(template.into_os_string().into_vec())?.into_bytes_with_nul();
    // SAFETY: it is a C string that may be written.
    if unsafe { libc::mkdtemp(path.as_mut_ptr().cast()) }.is_null() {
        return Err(io::Error::last_os_error());
    }
    path.pop();
    Ok(OsString::from_vec(path).into())
}

/// Takes a process's output. A pipe would not end while a child that the test has left behind holds it open.
fn unnamed_file() -> io::Result<File> {
    // SAFETY: the name is a C string, and a descriptor that comes back is new, and so ours to own. `fcntl` is given
    // no pointer.
    unsafe {
        let file = match libc::memfd_create(c"filch-seeds".as_ptr(), libc::MFD_CLOEXEC) {
            -1 => return Err(io::Error::last_os_error()),
            descriptor => File::from_raw_fd(descriptor),
        };
        // Or two processes that write at once could overwrite each other.
        libc::fcntl(file.as_raw_fd(), libc::F_SETFL, libc::O_APPEND);
        Ok(file)
    }
}

fn contents(file: &File) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0; file.metadata()?.len() as usize];
    file.read_exact_at(&mut bytes, 0)?;
    Ok(bytes)
}

fn die_with_parent() {
    // SAFETY: this option takes a number and no pointer.
    unsafe { libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL as libc::c_ulong) };
}

/// The trace, and then texts. Each comes after its length.
fn encode(run: &Run) -> Vec<u8> {
    let mut bytes = Vec::from((run.trace.len() as u64).to_ne_bytes());
    for (task, time) in &run.trace.0 {
        bytes.extend_from_slice(&u64::from(*task).to_ne_bytes());
        bytes.extend_from_slice(&time.to_ne_bytes());
    }
    let outcome = match &run.outcome {
        Ok(()) => ["passed", "", ""],
        Err(cause) if cause.is_own_panic => ["panicked", &cause.text, &cause.signature],
        Err(cause) if cause.is_stall => ["stalled", &cause.text, &cause.signature],
        Err(cause) => ["failed", &cause.text, &cause.signature],
    };
    let script = run.script.to_string();
    let texts = outcome.into_iter().chain([&*script, &*run.saved]);
    for text in texts.chain(run.explanation.iter().map(String::as_str)) {
        bytes.extend_from_slice(&(text.len() as u64).to_ne_bytes());
        bytes.extend_from_slice(text.as_bytes());
    }
    bytes
}

fn decode(bytes: &mut &[u8]) -> Option<Run> {
    fn number(bytes: &mut &[u8]) -> Option<u64> {
        Some(u64::from_ne_bytes(bytes.split_off(..8)?.try_into().ok()?))
    }
    let mut trace = Trace::default();
    for _ in 0..number(bytes)? {
        trace.push(number(bytes)? as u32, Duration::from_nanos(number(bytes)?));
    }
    let mut texts = std::iter::from_fn(|| {
        let len = number(bytes)? as usize;
        String::from_utf8(bytes.split_off(..len)?.to_vec()).ok()
    });
    let kind = texts.next()?;
    let cause = Cause {
        text: texts.next()?,
        signature: texts.next()?,
        is_own_panic: kind == "panicked",
        is_stall: kind == "stalled",
    };
    Some(Run {
        outcome: if kind == "passed" { Ok(()) } else { Err(cause) },
        trace,
        script: texts.next()?.parse().ok()?,
        saved: texts.next()?,
        explanation: texts.collect(),
    })
}

//! Having a thread copy its registers and the top of its stack, in a signal handler.
//!
//! The handler writes them to a pipe. That needs no memory and no lock, and it is the kernel that reads the
//! stack, so an address beyond its end is an error and not a fault.

use std::ffi::{c_int, c_void};
use std::io::{self, Read};
use std::os::fd::{AsRawFd, RawFd};
use std::sync::OnceLock;
use std::time::{Duration, Instant};
use std::{mem, ptr};

use parking_lot::Mutex;

use super::request::Request;
use super::this_thread;

/// Ignored by default, and rarely used.
const SIGNAL: c_int = libc::SIGURG;
/// A thread that blocks the signal, or is in an uninterruptible call, does not answer.
const PATIENCE: Duration = Duration::from_millis(500);
/// The largest pipe that Linux gives any user by default. If it refuses, the pipe holds 64 KiB.
const MOST_BYTES: c_int = 1 << 20;
/// No page is smaller, so a piece is either all readable or not at all.
const PIECE: u64 = 4096;
/// A function may keep this much below the stack pointer.
const RED_ZONE: u64 = 128;

/// Where a thread was.
pub(super) struct ThreadCopy {
    pub(super) registers: Registers,
    /// From [`Registers::stack_start`] upwards.
    stack: Vec<u8>,
}

/// The instruction, stack and frame pointers, and the link register if there is one.
#[derive(Clone, Copy)]
pub(super) struct Registers(pub(super) [u64; 4]);

struct Handler {
    request: Request,
    /// Gets the signals that are not ours.
    previous: libc::sigaction,
}

static HANDLER: OnceLock<Handler> = OnceLock::new();

impl ThreadCopy {
    /// The word that was at `address`, if it is in the copy.
    pub(super) fn word(&self, address: u64) -> Option<u64> {
        let offset = usize::try_from(address.checked_sub(self.registers.stack_start())?).ok()?;
        Some(u64::from_ne_bytes(
            *self.stack.get(offset..)?.first_chunk()?,
        ))
    }
}

impl Registers {
    fn of(context: &libc::ucontext_t) -> Self {
        let machine = &context.uc_mcontext;
        #[cfg(target_arch = "x86_64")]
        {
            let get = |register: c_int| machine.gregs[register as usize].cast_unsigned();
            Self([
                get(libc::REG_RIP),
                get(libc::REG_RSP),
                get(libc::REG_RBP),
                0,
            ])
        }
        #[cfg(target_arch = "aarch64")]
        Self([machine.pc, machine.sp, machine.regs[29], machine.regs[30]])
    }

    fn stack_start(self) -> u64 {
        self.0[1].wrapping_sub(RED_ZONE) & !(PIECE - 1)
    }
}

/// `None` if `thread` does not answer, or the system refuses a step.
pub(super) fn take(thread: u32, deadline: Option<Instant>) -> Option<ThreadCopy> {
    /// Whether the handler is installed. Its holder is the one asker.
    static ASKER: Mutex<bool> = Mutex::new(false);
    let mut is_installed = match deadline {
        Some(deadline) => ASKER.try_lock_until(deadline)?,
        None => ASKER.lock(),
    };
    *is_installed = *is_installed || install();
    let handler = HANDLER.get().filter(|_| *is_installed && thread != 0)?;

    let (mut reader, writer) = io::pipe().ok()?;
    for end in [reader.as_raw_fd(), writer.as_raw_fd()] {
        // SAFETY: the descriptor is open, and neither command takes a pointer.
        unsafe {
            libc::fcntl(end, libc::F_SETPIPE_SZ, MOST_BYTES);
            (libc::fcntl(end, libc::F_SETFL, libc::O_NONBLOCK) == 0).then_some(())?;
        }
    }
    // SAFETY: it signals a thread of this process, or fails if that has ended.
    let signal = || unsafe { libc::syscall(libc::SYS_tgkill, libc::getpid(), thread, SIGNAL) == 0 };
    let (start, mut is_sent) = (Instant::now(), None);
    handler.request.ask(thread, writer.as_raw_fd(), || {
        let is_sent = *is_sent.get_or_insert_with(signal);
        std::thread::sleep(Duration::from_micros(100));
        is_sent
            && start.elapsed() < PATIENCE
            && deadline.is_none_or(|deadline| Instant::now() < deadline)
    });

    let mut registers = [[0; 8]; 4];
    reader.read_exact(registers.as_flattened_mut()).ok()?;
    let mut stack = Vec::new();
    // It ends with `WouldBlock`, having read all that there is.
    _ = reader.read_to_end(&mut stack);
    let registers = Registers(registers.map(u64::from_ne_bytes));
    Some(ThreadCopy { registers, stack })
}

/// Returns whether it succeeded. signal-hook-registry would not give the handler the registers.
fn install() -> bool {
    // SAFETY: all zeros is a valid `sigaction`, the pointers are to locals, and `handle` has the signature
    // that `SA_SIGINFO` calls for and does only what a signal handler may.
    unsafe {
        let (mut previous, mut ours): (libc::sigaction, libc::sigaction) = mem::zeroed();
        if libc::sigaction(SIGNAL, ptr::null(), &mut previous) != 0 {
            return false;
        }
        HANDLER.get_or_init(|| Handler {
            request: Request::default(),
            previous,
        });
        ours.sa_sigaction = handle as Action as usize;
        // A coroutine's stack may have no room for the signal's frame, and std gives each thread a spare
        // one. But that is small, so a handler of the program's runs on the stack that it asked for.
        let stack = match previous.sa_sigaction {
            libc::SIG_DFL | libc::SIG_IGN => libc::SA_ONSTACK,
            _ => previous.sa_flags & libc::SA_ONSTACK,
        };
        ours.sa_flags = libc::SA_SIGINFO | libc::SA_RESTART | stack;
        // Nor is there room for the frame of a second signal, such as a sampling profiler's, so all others wait.
        libc::sigfillset(&mut ours.sa_mask);
        libc::sigaction(SIGNAL, &ours, ptr::null_mut()) == 0
    }
}

type Action = unsafe extern "C" fn(c_int, *mut libc::siginfo_t, *mut c_void);

/// # Safety
///
/// The arguments must be those that the kernel gives a handler.
unsafe extern "C" fn handle(signal: c_int, info: *mut libc::siginfo_t, context: *mut c_void) {
    let Some(Handler { request, previous }) = HANDLER.get() else {
        return;
    };
    let was_asked = request.answer(this_thread(), |pipe| {
        // SAFETY: the third argument is a `ucontext_t`, and `errno` is this thread's own.
        unsafe {
            let errno = *libc::__errno_location();
            write_copy(pipe, Registers::of(&*context.cast()));
            *libc::__errno_location() = errno;
        }
    });
    let action = previous.sa_sigaction;
    if was_asked || action == libc::SIG_DFL || action == libc::SIG_IGN {
        return;
    }
    // SAFETY: it was this signal's handler, and its flags say which signature it has.
    unsafe {
        match previous.sa_flags & libc::SA_SIGINFO {
            0 => mem::transmute::<usize, unsafe extern "C" fn(c_int)>(action)(signal),
            _ => mem::transmute::<usize, Action>(action)(signal, info, context),
        }
    }
}

/// Writes until the pipe is full or the memory ends.
fn write_copy(pipe: RawFd, registers: Registers) {
    // SAFETY: the kernel checks the address, and only reads. libc's `write` would be a point of
    // cancellation, and a sanitizer would check the bytes.
    let write = |address: u64, len: u64| unsafe {
        libc::syscall(libc::SYS_write, pipe, address, len) as u64 == len
    };
    let own = ptr::from_ref(&registers.0).expose_provenance();
    let mut address = registers.stack_start();
    // The first piece may be a guard page, with only an unused red zone in it. The next then fills its place.
    let mut goes_on = write(own as u64, size_of_val(&registers.0) as u64)
        && (write(address, PIECE) || write(address.wrapping_add(PIECE), PIECE));
    while goes_on {
        address = address.wrapping_add(PIECE);
        goes_on = write(address, PIECE);
    }
}

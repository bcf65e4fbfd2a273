//! Trapping the system calls of a thread, with Linux's syscall user dispatch.
//!
//! While a thread's [`SELECTOR`] is set, the kernel does not make its calls but sends it `SIGSYS`. The handler
//! puts a result in the saved registers, and the thread goes on after its `syscall` instruction. The signal is
//! synchronous, so the handler may do whatever a function that is called at that point may.
//!
//! Calls from between `filch_sim_stubs` and `filch_sim_stubs_end` are never trapped. Two things are there: the
//! return from a signal handler, and trampolines for the calls that cannot be made from inside one.

use std::arch::global_asm;
use std::cell::Cell;
use std::ffi::{c_int, c_long, c_void};
use std::ptr;
use std::sync::LazyLock;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicI64};

use libc::{REG_R8, REG_R9, REG_R10, REG_RAX, REG_RDI, REG_RDX, REG_RIP, REG_RSI};
use libc::{siginfo_t, ucontext_t};

const PR_SET_SYSCALL_USER_DISPATCH: c_int = 59;
const SYS_USER_DISPATCH: c_int = 2;
const SA_RESTORER: c_int = 0x0400_0000;

/// As a set of signals.
const ONLY_SIGSYS: u64 = 1 << (libc::SIGSYS - 1);

/// Far more than there are places in a program that make the calls which need one.
const TRAMPOLINES: usize = 64;
const TRAMPOLINE_BYTES: usize = 8;

// Unwinders know a signal's frame by exactly these bytes of `mov rax, 15; syscall`, and look one byte before.
// Trampoline number n makes a call, and jumps to the address in element n of `filch_sim_returns`.
global_asm!(
    ".pushsection .text.filch_sim_stubs, \"ax\", @progbits",
    ".globl filch_sim_stubs, filch_sim_trampolines, filch_sim_stubs_end, filch_sim_returns",
    ".hidden filch_sim_stubs, filch_sim_trampolines, filch_sim_stubs_end, filch_sim_returns",
    "nop",
    "filch_sim_stubs:",
    ".byte 0x48, 0xc7, 0xc0, 0x0f, 0, 0, 0, 0x0f, 0x05",
    "filch_sim_trampolines:",
    ".set .Lfilch_sim_offset, 0",
    ".rept {count}",
    "syscall",
    "jmp qword ptr [rip + filch_sim_returns + .Lfilch_sim_offset]",
    ".set .Lfilch_sim_offset, .Lfilch_sim_offset + 8",
    ".endr",
    "filch_sim_stubs_end:",
    ".popsection",
    ".pushsection .bss.filch_sim_returns, \"aw\", @nobits",
    ".balign 8",
    "filch_sim_returns: .zero 8 * {count}",
    ".popsection",
    count = const TRAMPOLINES,
);

// SAFETY: the assembly above defines these, and the last is aligned, zeroed and of this size.
unsafe extern "C" {
    static filch_sim_stubs: u8;
    static filch_sim_trampolines: u8;
    static filch_sim_stubs_end: u8;
    safe static filch_sim_returns: [AtomicI64; TRAMPOLINES];
}

thread_local! {
    /// The kernel reads it at each call. It is atomic so that the compiler keeps its stores in their places.
    static SELECTOR: AtomicBool = const { AtomicBool::new(false) };
    /// Whether the kernel has the selector's address.
    static IS_REGISTERED: Cell<bool> = const { Cell::new(false) };
}

/// A system call that the thread is making. Only the handler makes one, and it lives no longer than the call, so
/// its pointers are as valid as the kernel would need them to be.
pub(super) struct Call {
    pub(super) number: c_long,
    pub(super) args: [i64; 6],
}

impl Call {
    pub(super) fn pointer<T>(&self, index: usize) -> *mut T {
        ptr::with_exposed_provenance_mut(self.args[index] as usize)
    }

    /// Has the kernel make it. A failure is its error's number, negated.
    pub(super) fn make(&self) -> i64 {
        // SAFETY: the program was making this very call.
        unsafe { raw_call(self.number, self.args) }
    }
}

/// # Safety
///
/// As for the system call.
pub(super) unsafe fn raw_call(number: c_long, [a, b, c, d, e, f]: [i64; 6]) -> i64 {
    // SAFETY: the caller promises it.
    match unsafe { libc::syscall(number, a, b, c, d, e, f) } {
        -1 => -i64::from(
            std::io::Error::last_os_error()
                .raw_os_error()
                .unwrap_or(libc::EIO),
        ),
        result => result,
    }
}

/// Traps this thread's calls until the guard is dropped. Returns `None` if the kernel cannot.
pub(crate) fn trap_this_thread() -> Option<impl Drop> {
    static HAS_HANDLER: LazyLock<bool> = LazyLock::new(install_handler);
    let was_registered = IS_REGISTERED.get();
    if !(was_registered || (*HAS_HANDLER && register(true))) {
        return None;
    }
    std::hint::black_box(super::spawn::pthread_create as *const ());
    let was_trapped = set_trapped(true);
    Some(scopeguard::guard((), move |()| {
        set_trapped(was_trapped);
        if !was_registered {
            register(false);
        }
    }))
}

pub(super) fn is_trapped() -> bool {
    SELECTOR.with(|selector| selector.load(SeqCst))
}

/// Returns the setting before.
pub(super) fn set_trapped(is_trapped: bool) -> bool {
    SELECTOR.with(|selector| selector.swap(is_trapped, SeqCst))
}

/// Runs `body` with its calls going straight to the kernel.
pub(crate) fn untrapped<R>(body: impl FnOnce() -> R) -> R {
    let _restore = scopeguard::guard(set_trapped(false), |before| _ = set_trapped(before));
    body()
}

fn register(is_on: bool) -> bool {
    let (start, end) = (&raw const filch_sim_stubs, &raw const filch_sim_stubs_end);
    let selector = SELECTOR.with(|selector| selector.as_ptr().expose_provenance());
    let [on, start, len, selector] = match is_on {
        true => [1, start.addr(), end.addr() - start.addr(), selector],
        false => [0; 4],
    };
    if is_on {
        // A trap while the signal is blocked would kill the process.
        let only_sigsys = ONLY_SIGSYS;
        // SAFETY: the pointer is to a set of signals of the size that is given.
        unsafe {
            libc::syscall(
                libc::SYS_rt_sigprocmask,
                libc::SIG_UNBLOCK,
                &raw const only_sigsys,
                0_usize,
                8_usize,
            )
        };
    }
    // SAFETY: the selector has no destructor, so it is there for as long as its thread makes calls.
    let succeeded =
        unsafe { libc::prctl(PR_SET_SYSCALL_USER_DISPATCH, on, start, len, selector) } == 0;
    IS_REGISTERED.set(is_on && succeeded);
    succeeded
}

/// The C library's `sigaction` would put in its own way back from the handler, which would be trapped.
fn install_handler() -> bool {
    if !(register(true) && register(false)) {
        return false;
    }
    // The executor gives turns from inside the handler, and polls tasks there, whose calls are trapped in turn.
    let flags = libc::SA_SIGINFO | libc::SA_NODEFER | SA_RESTORER;
    let restorer = (&raw const filch_sim_stubs).addr();
    let action = [(on_sigsys as *const ()).addr(), flags as usize, restorer, 0];
    // SAFETY: that is the kernel's `struct sigaction` on x86-64: handler, flags, restorer and a mask of 8 bytes.
    unsafe {
        libc::syscall(
            libc::SYS_rt_sigaction,
            libc::SIGSYS,
            &raw const action,
            0_usize,
            8_usize,
        ) == 0
    }
}

/// # Safety
///
/// Only the kernel may call it, as a handler with `SA_SIGINFO`.
unsafe extern "C" fn on_sigsys(_: c_int, info: *mut siginfo_t, context: *mut c_void) {
    let was_trapped = set_trapped(false);
    // SAFETY: both are in the signal's frame, which is this call's alone. Only fields that the kernel's
    // `ucontext` has too are used: the registers, and the first 8 bytes of the mask.
    let (code, registers, mask) = unsafe {
        let context = context.cast::<ucontext_t>();
        let mask = (&raw mut (*context).uc_sigmask).cast::<u64>();
        (
            (*info).si_code,
            &mut (*context).uc_mcontext.gregs,
            &mut *mask,
        )
    };
    if code != SYS_USER_DISPATCH {
        // It is from seccomp or `kill`, and ends the process as it would have.
        // SAFETY: neither takes a pointer.
        unsafe {
            libc::signal(libc::SIGSYS, libc::SIG_DFL);
            libc::raise(libc::SIGSYS);
        }
    }
    // SAFETY: it is this thread's `errno`, which a system call leaves alone.
    let errno = unsafe { *libc::__errno_location() };
    let call = Call {
        number: registers[REG_RAX as usize],
        args: [REG_RDI, REG_RSI, REG_RDX, REG_R10, REG_R8, REG_R9].map(|it| registers[it as usize]),
    };
    super::children::note_call(&call);
    match call.number {
        // These depend on the stack that they are made on, or change it, or the return from here would undo them.
        libc::SYS_rt_sigreturn
        | libc::SYS_clone
        | libc::SYS_clone3
        | libc::SYS_fork
        | libc::SYS_vfork
        | libc::SYS_sigaltstack
        | libc::SYS_madvise => match trampoline_to(registers[REG_RIP as usize]) {
            Some(trampoline) => registers[REG_RIP as usize] = trampoline,
            None => registers[REG_RAX as usize] = -i64::from(libc::ENOSYS),
        },
        libc::SYS_rt_sigprocmask => {
            registers[REG_RAX as usize] = call.make();
            // The return from here puts the frame's mask in force.
            // SAFETY: the pointer is to a set of signals of the size that is given.
            unsafe {
                libc::syscall(
                    libc::SYS_rt_sigprocmask,
                    libc::SIG_BLOCK,
                    0_usize,
                    &raw mut *mask,
                    8_usize,
                )
            };
            *mask &= !ONLY_SIGSYS;
        }
        libc::SYS_rt_sigaction if call.args[1] != 0 && call.args[3] == 8 => {
            registers[REG_RAX as usize] = set_action_that_allows_traps(&call);
        }
        _ => registers[REG_RAX as usize] = super::answer(&call).unwrap_or_else(|| call.make()),
    }
    // SAFETY: as above.
    unsafe { *libc::__errno_location() = errno };
    set_trapped(was_trapped);
}

/// Makes a call of `rt_sigaction` that has a new action. If that blocked `SIGSYS`, the return from its handler on a
/// trapped thread would kill the process.
fn set_action_that_allows_traps(call: &Call) -> i64 {
    // SAFETY: the caller has lent the kernel this action to be read, whose layout `install_handler` gives.
    let mut action = unsafe { call.pointer::<[u64; 4]>(1).read_unaligned() };
    action[3] &= !ONLY_SIGSYS;
    let mut args = call.args;
    args[1] = (&raw const action).expose_provenance() as i64;
    // SAFETY: it is the program's own call, but with a copy of the action.
    unsafe { raw_call(call.number, args) }
}

/// Code that makes the call which is in the registers, and goes on at `address`. Each is set once and for all,
/// so a new thread or process that comes out of the call finds its way too.
fn trampoline_to(address: i64) -> Option<i64> {
    let index = filch_sim_returns.iter().position(|target| {
        // Ordering: none is needed; the address is all that is shared.
        let before = target.compare_exchange(0, address, SeqCst, SeqCst);
        before.is_ok() || before == Err(address)
    })?;
    Some(((&raw const filch_sim_trampolines).addr() + index * TRAMPOLINE_BYTES) as i64)
}

//! Making a thread that is started in a simulation part of it.
//!
//! A new thread inherits no trap, so `pthread_create` is defined here, to have it set its own. It ends with the
//! trapped call `exit`, and so the destructors of its thread-locals run in its turns too.

use std::cell::Cell;
use std::ffi::{c_int, c_void};
use std::sync::Arc;
use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};
use std::{mem, process, ptr, thread};

use filch_core::{Id, budget};
use libc::{pid_t, pthread_attr_t, pthread_t};

use super::{disk, trap, waits};
use crate::threads::THIS;
use crate::threads::wait::Woke;
use crate::{World, c_library, world};

/// `pthread_exit` unwinds through it.
type Routine = unsafe extern "C-unwind" fn(*mut c_void) -> *mut c_void;
type Create =
    unsafe extern "C" fn(*mut pthread_t, *const pthread_attr_t, Routine, *mut c_void) -> c_int;

thread_local! {
    /// The job that the next thread is for.
    static JOB: Cell<Option<(Id, String)>> = const { Cell::new(None) };
}

struct Start {
    world: Arc<World>,
    id: Id,
    c_library: Option<c_library::State>,
    routine: Routine,
    argument: *mut c_void,
}

/// Runs a blocking job, which has this id and title, on a thread of its own.
pub(crate) fn start_job(job: (Id, String), run: impl FnOnce() + Send + 'static) {
    JOB.set(Some(job));
    thread::Builder::new()
        .spawn(run)
        .expect("cannot start the thread of a blocking job");
}

/// # Safety
///
/// As for the C function.
#[unsafe(no_mangle)]
pub(super) unsafe extern "C" fn pthread_create(
    thread: *mut pthread_t,
    attributes: *const pthread_attr_t,
    routine: Routine,
    argument: *mut c_void,
) -> c_int {
    let Some(create) = real_pthread_create() else {
        return libc::ENOSYS;
    };
    let Some(world) = World::with(Arc::clone).filter(|_| trap::is_trapped()) else {
        // SAFETY: the caller promises what the call needs.
        return unsafe { create(thread, attributes, routine, argument) };
    };
    trap::untrapped(|| {
        let id = world
            .threads
            .add(JOB.try_with(Cell::take).ok().flatten(), false);
        let start = Box::into_raw(Box::new(Start {
            world: world.clone(),
            id,
            c_library: c_library::state_for_thread(id),
            routine,
            argument,
        }));
        // SAFETY: the caller promises what the call needs, and `begin` gets the box that it expects.
        let error = unsafe { create(thread, attributes, begin, start.cast()) };
        if error == 0 {
            world.threads.make_ready(id);
            waits::offer_turn(&world);
        } else {
            world.threads.remove(id);
            // SAFETY: no thread was started, so the box is still ours.
            drop(unsafe { Box::from_raw(start) });
        }
        error
    })
}

/// # Safety
///
/// `start` is a boxed [`Start`], whose routine may be called with its argument on this thread.
unsafe extern "C-unwind" fn begin(start: *mut c_void) -> *mut c_void {
    // SAFETY: the caller promises it.
    let (routine, argument) = join(*unsafe { Box::from_raw(start.cast::<Start>()) });
    // SAFETY: the caller promises it. This frame has nothing to drop, so `pthread_exit` may unwind it.
    unsafe { routine(argument) }
}

/// Waits for this thread's first turn. What it sets stays for the rest of the thread's life, or until [`leave`].
fn join(start: Start) -> (Routine, *mut c_void) {
    THIS.set(Some(start.id));
    c_library::set_state(start.c_library);
    mem::forget(budget::treat_refusals_as_switches());
    budget::watch_operations_by(waits::note_operation);
    filch_scheduler::switch_threads_by(Some(waits::offer_turn_between_calls));
    world::replace_current(Some(start.world.clone()));
    match start.world.threads.await_turn(start.id, false) {
        Woke::Released => leave(&start.world),
        _ => c_library::set_elapsed(start.world.network.elapsed()),
    }
    let call = (start.routine, start.argument);
    drop(start);
    mem::forget(trap::trap_this_thread());
    call
}

/// Takes this thread out of a run that has ended.
pub(super) fn leave(world: &World) {
    disk::outlived::note_folders(world);
    THIS.set(None);
    filch_scheduler::switch_threads_by(None);
    c_library::set_state(None);
    world::replace_current(None);
}

/// Ends this thread's last turn, and leaves the call `exit` to the kernel.
pub(super) fn end_thread(world: Arc<World>) -> Option<i64> {
    let (id, threads) = (THIS.take()?, world.threads.clone());
    // While it is this thread's turn, these are not the last references.
    drop((world, world::replace_current(None)));
    // SAFETY: it needs nothing.
    threads.end(id, unsafe { libc::syscall(libc::SYS_gettid) } as pid_t);
    None
}

/// A new thread runs outside the turns until it waits for its first, and meanwhile takes locks of the C library.
/// Whoever finds one of those held must not go on to wait for it in the simulation.
pub(super) fn await_starting_threads(world: &World) {
    while world.threads.is_any_starting() {
        thread::yield_now();
    }
}

/// Waits for the kernel to finish with the threads that have ended, so that a join does not depend on its speed.
pub(super) fn await_ended_threads(world: &World) {
    for thread in world.threads.take_ended() {
        while exists(thread) {
            thread::yield_now();
        }
    }
}

fn exists(thread: pid_t) -> bool {
    // SAFETY: it takes no pointer, and signal 0 is not sent.
    unsafe { libc::syscall(libc::SYS_tgkill, process::id(), thread, 0) == 0 }
}

// A sanitizer has to hear of each thread, and its own `pthread_create` is a weak one that ours replaces. This
// is the address of its other name, or null in a program that has no sanitizer.
std::arch::global_asm!(
    ".weak __interceptor_pthread_create",
    ".pushsection .data.filch_sim_sanitizer, \"aw\", @progbits",
    ".globl filch_sim_sanitizer",
    ".hidden filch_sim_sanitizer",
    ".balign 8",
    "filch_sim_sanitizer: .quad __interceptor_pthread_create",
    ".popsection",
);

// SAFETY: the assembly above defines it, as an aligned pointer that nothing changes.
unsafe extern "C" {
    safe static filch_sim_sanitizer: Option<Create>;
}

fn real_pthread_create() -> Option<Create> {
    // Ordering: none; the function was there all along.
    static REAL: AtomicPtr<c_void> = AtomicPtr::new(ptr::null_mut());
    filch_sim_sanitizer.or_else(|| {
        if REAL.load(Relaxed).is_null() {
            REAL.store(c_library::next_definition(c"pthread_create")?, Relaxed);
        }
        // SAFETY: the C library's function has this signature.
        Some(unsafe { mem::transmute::<*mut c_void, Create>(REAL.load(Relaxed)) })
    })
}

//! The feature `sim-libc`: the C library's clocks, randomness and name lookup follow the simulation.
//!
//! A program that defines one of these functions takes the place of the C library's, for std and
//! for every library in it. On a thread that runs no simulation, ours call the real ones.

use std::cell::Cell;
use std::ffi::{CStr, CString, c_char, c_int, c_uint, c_void};
use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};
use std::time::Duration;
use std::{mem, ptr};

use crate::random::Rng;
use libc::{addrinfo, clockid_t, timespec};

use super::World;

/// `SystemTime` starts within a year from 2030-01-01, at a time that the seed decides.
const EPOCH: u64 = 1_893_456_000;
const YEAR: u64 = 365 * 24 * 60 * 60;

/// Requests for randomness are counted apart by their length, modulo this.
const STREAMS: usize = 31;

thread_local! {
    /// It has no destructor, so it can be read at any time in a thread's life.
    static STATE: Cell<Option<State>> = const { Cell::new(None) };
}

#[derive(Clone, Copy)]
pub(crate) struct State {
    seed: u64,
    /// What the two kinds of clock read when the simulation began.
    monotonic: Duration,
    wall: Duration,
    elapsed: Duration,
    /// A library that seeds itself once in a process draws in the first run only. Counting by length
    /// keeps that from shifting what the others draw.
    draws: [u32; STREAMS],
}

/// Has this thread's calls follow `seed`, until the guard is dropped.
pub(super) fn enter(seed: u64) -> impl Drop {
    let mut now = timespec {
        tv_sec: 0,
        tv_nsec: 0,
    };
    // SAFETY: the pointer is to a live `timespec`.
    unsafe { clock_gettime(libc::CLOCK_MONOTONIC, &raw mut now) };
    // Naming the other two makes sure that they are linked.
    std::hint::black_box((getrandom as *const (), getaddrinfo as *const ()));
    let outer = STATE.replace(Some(State {
        seed,
        monotonic: Duration::new(now.tv_sec as u64, now.tv_nsec as u32),
        wall: Duration::from_secs(EPOCH + Rng::with_seed(seed).within(0..YEAR)),
        elapsed: Duration::ZERO,
        draws: [0; STREAMS],
    }));
    scopeguard::guard((), move |()| STATE.set(outer))
}

pub(super) fn set_elapsed(elapsed: Duration) {
    STATE.set(STATE.get().map(|state| State { elapsed, ..state }));
}

/// The state for a thread that this one starts. It has the same clocks, and randomness of its own.
pub(crate) fn state_for_thread(id: filch_core::Id) -> Option<State> {
    STATE.get().map(|state| State {
        seed: Rng::with_seed(state.seed ^ filch_core::id::number(id)).any(),
        draws: [0; STREAMS],
        ..state
    })
}

pub(crate) fn set_state(state: Option<State>) {
    STATE.set(state);
}

/// What a clock shows, if the simulation decides that.
pub(crate) fn now(clock: clockid_t) -> Option<Duration> {
    STATE.get().and_then(|state| match clock {
        libc::CLOCK_REALTIME | libc::CLOCK_REALTIME_COARSE => Some(state.wall + state.elapsed),
        libc::CLOCK_MONOTONIC
        | libc::CLOCK_MONOTONIC_COARSE
        | libc::CLOCK_MONOTONIC_RAW
        | libc::CLOCK_BOOTTIME => Some(state.monotonic + state.elapsed),
        _ => None,
    })
}

/// # Safety
///
/// As for the C function: `time` can be written.
#[unsafe(no_mangle)]
unsafe extern "C" fn clock_gettime(clock: clockid_t, time: *mut timespec) -> c_int {
    let now = now(clock).and_then(|_| {
        // Allocators read these with their locks held, where a thread must neither allocate nor lose its turn.
        if !matches!(
            clock,
            libc::CLOCK_REALTIME_COARSE | libc::CLOCK_MONOTONIC_COARSE
        ) {
            crate::linux::note_clock_reading();
        }
        now(clock)
    });
    // SAFETY: the caller promises it.
    unsafe {
        let Some(now) = now else {
            return real_clock_gettime(clock, time);
        };
        (*time).tv_sec = now.as_secs() as _;
        (*time).tv_nsec = now.subsec_nanos() as _;
    }
    0
}

/// The C library's, which needs no system call.
///
/// # Safety
///
/// As for [`clock_gettime`].
unsafe fn real_clock_gettime(clock: clockid_t, time: *mut timespec) -> c_int {
    type Call = unsafe extern "C" fn(clockid_t, *mut timespec) -> c_int;
    unsafe extern "C" fn by_system_call(clock: clockid_t, time: *mut timespec) -> c_int {
        // SAFETY: the caller promises that `time` can be written.
        unsafe { libc::syscall(libc::SYS_clock_gettime, clock, time) as c_int }
    }
    // Ordering: none; each value is a function that was there all along.
    static REAL: AtomicPtr<c_void> = AtomicPtr::new(ptr::null_mut());
    let mut real = REAL.load(Relaxed);
    if real.is_null() {
        // Looking it up may allocate, and an allocator may ask for the time.
        real = by_system_call as Call as *mut c_void;
        REAL.store(real, Relaxed);
        if let Some(found) = next_definition(c"clock_gettime") {
            REAL.store(found, Relaxed);
        }
    }
    // SAFETY: both functions have this signature, and the caller promises what they need.
    unsafe { mem::transmute::<*mut c_void, Call>(real)(clock, time) }
}

/// # Safety
///
/// As for the C function: `len` bytes at `buf` can be written.
#[unsafe(no_mangle)]
pub(crate) unsafe extern "C" fn getrandom(buf: *mut c_void, len: usize, flags: c_uint) -> isize {
    let Some(mut state) = STATE.get() else {
        // SAFETY: the caller promises what the call needs.
        return unsafe { libc::syscall(libc::SYS_getrandom, buf, len, flags) as isize };
    };
    // A call for nothing is how a library finds out, once, that the function works.
    if len > 0 {
        let draws = &mut state.draws[len % STREAMS];
        *draws = draws.wrapping_add(1);
        let stream = Rng::with_seed(u64::from(*draws) << 32 ^ len as u64).any();
        let mut rng = Rng::with_seed(state.seed ^ stream);
        STATE.set(Some(state));
        for offset in 0..len {
            // SAFETY: the caller promises it.
            unsafe { buf.cast::<u8>().add(offset).write(rng.any() as u8) };
        }
    }
    len as isize
}

/// A host's name is replaced by its address, and the real function is told to ask nobody. So the
/// result is the C library's own, and its `freeaddrinfo` can stay.
///
/// # Safety
///
/// As for the C function: each of the first three is null or valid, and `found` can be written.
#[unsafe(no_mangle)]
unsafe extern "C" fn getaddrinfo(
    name: *const c_char,
    service: *const c_char,
    hints: *const addrinfo,
    found: *mut *mut addrinfo,
) -> c_int {
    type Call = unsafe extern "C" fn(
        *const c_char,
        *const c_char,
        *const addrinfo,
        *mut *mut addrinfo,
    ) -> c_int;
    let Some(real) = next_definition(c"getaddrinfo") else {
        return libc::EAI_FAIL;
    };
    // SAFETY: the C library's function has this signature.
    let real = unsafe { mem::transmute::<*mut c_void, Call>(real) };
    let (Ok(world), false) = (World::try_current(), name.is_null()) else {
        // SAFETY: the caller promises what the call needs.
        return unsafe { real(name, service, hints, found) };
    };
    // SAFETY: `name` is a C string. `hints` is null or valid, and zeroes mean no hints.
    let (text, mut hints) = unsafe {
        (
            CStr::from_ptr(name),
            hints.as_ref().copied().unwrap_or(mem::zeroed()),
        )
    };
    hints.ai_flags = (hints.ai_flags | libc::AI_NUMERICHOST) & !libc::AI_ADDRCONFIG;
    let ip = world.resolve(&text.to_string_lossy());
    let ip = ip.and_then(|ip| CString::new(ip.to_string()).ok());
    // SAFETY: the name and the hints outlive the call, and the caller promises the rest.
    unsafe {
        real(
            ip.as_deref().unwrap_or(text).as_ptr(),
            service,
            &raw const hints,
            found,
        )
    }
}

/// The definition that ours hides.
pub(crate) fn next_definition(name: &CStr) -> Option<*mut c_void> {
    // SAFETY: the name is a C string.
    Some(unsafe { libc::dlsym(libc::RTLD_NEXT, name.as_ptr()) }).filter(|found| !found.is_null())
}

//! The console's events. Each test has a process of its own, and signals only that.

use std::pin::pin;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use filch::signal::windows::{ctrl_break, ctrl_c, ctrl_close, ctrl_logoff, ctrl_shutdown};
use futures::FutureExt;
use windows_sys::Win32::System::Console::{
    CTRL_BREAK_EVENT, CTRL_C_EVENT, CTRL_CLOSE_EVENT, CTRL_LOGOFF_EVENT, CTRL_SHUTDOWN_EVENT,
    SetConsoleCtrlHandler,
};
use windows_sys::Win32::System::LibraryLoader::{GetModuleHandleA, GetProcAddress};

use crate::support::{eventually, in_child_process, runtime};

/// Does what the console does: calls the process's handlers on a new thread.
fn deliver(event: u32) {
    // SAFETY: the names end in zeroes, and that is the routine's signature.
    let routine: extern "system" fn(usize) -> u32 = unsafe {
        let library = GetModuleHandleA(c"kernelbase.dll".as_ptr().cast());
        std::mem::transmute(GetProcAddress(library, c"CtrlRoutine".as_ptr().cast()).unwrap())
    };
    std::thread::spawn(move || routine(event as usize));
}

/// Delivers `events` in turn. No other event can follow one that ends a process.
fn only_their_streams_hear(events: &[u32]) {
    in_child_process(&[], || {
        let (mut interrupts, mut breaks) = (ctrl_c().unwrap(), ctrl_break().unwrap());
        let mut closes = ctrl_close().unwrap();
        let (mut logoffs, mut shutdowns) = (ctrl_logoff().unwrap(), ctrl_shutdown().unwrap());
        runtime(1).block_on(async {
            for &event in events {
                deliver(event);
                let heard = filch::select! {
                    _ = interrupts.recv() => CTRL_C_EVENT,
                    _ = breaks.recv() => CTRL_BREAK_EVENT,
                    _ = closes.recv() => CTRL_CLOSE_EVENT,
                    _ = logoffs.recv() => CTRL_LOGOFF_EVENT,
                    _ = shutdowns.recv() => CTRL_SHUTDOWN_EVENT,
                };
                assert_eq!(heard, event);
            }
        });
    });
}

#[test]
fn keys_and_then_a_close_are_heard() {
    only_their_streams_hear(&[
        CTRL_BREAK_EVENT,
        CTRL_C_EVENT,
        CTRL_BREAK_EVENT,
        CTRL_CLOSE_EVENT,
    ]);
}

#[test]
fn a_logoff_is_heard() {
    only_their_streams_hear(&[CTRL_LOGOFF_EVENT]);
}

#[test]
fn a_shutdown_is_heard() {
    only_their_streams_hear(&[CTRL_SHUTDOWN_EVENT]);
}

#[test]
fn ctrl_c_reaches_the_portable_future_and_every_stream() {
    in_child_process(&[], || {
        runtime(1).block_on(async {
            let mut streams = [ctrl_c().unwrap(), ctrl_c().unwrap()];
            let mut pressed = pin!(filch::signal::ctrl_c());
            assert!(futures::poll!(&mut pressed).is_pending());
            deliver(CTRL_C_EVENT);
            pressed.await.unwrap();
            for stream in &mut streams {
                assert_eq!(stream.recv().await, Some(()));
                assert_eq!(stream.recv().now_or_never(), None);
            }
        });
    });
}

#[test]
fn ctrl_c_goes_to_the_next_handler_once_no_listener_is_left() {
    static PASSED_ON: AtomicBool = AtomicBool::new(false);

    extern "system" fn next_handler(_: u32) -> i32 {
        PASSED_ON.store(true, SeqCst);
        1
    }

    in_child_process(&[], || {
        // SAFETY: the handler is a plain function that may run on any thread at any time.
        assert_ne!(unsafe { SetConsoleCtrlHandler(Some(next_handler), 1) }, 0);
        drop(ctrl_c().unwrap());
        deliver(CTRL_C_EVENT);
        eventually(|| PASSED_ON.load(SeqCst));
    });
}

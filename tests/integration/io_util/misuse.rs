//! Streams and wakers that misbehave, and futures that are forgotten, break nothing.

use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Wake, Waker};

use filch::io::{
    AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWriteExt, DuplexStream, ReadBuf, duplex,
};

use super::script::poll_up_to;
use crate::support::{finishes, forget};

/// Claims to have filled a buffer that it has put in the place of the one it was given.
struct Swaps(Option<&'static mut [u8]>);

impl AsyncRead for Swaps {
    fn poll_read(
        mut self: Pin<&mut Self>,
        _: &mut Context<'_>,
        buf: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        *buf = ReadBuf::new(self.0.take().unwrap());
        buf.advance(8);
        Poll::Ready(Ok(()))
    }
}

#[test]
fn a_reader_that_swaps_its_buffer_cannot_expose_uninitialised_memory() {
    for method in ["read_buf", "read_to_end", "take"] {
        let memory = Box::into_raw(Box::new([1; 8]));
        // SAFETY: it is freed below, after the last use of the reader.
        let mut reader = Swaps(Some(unsafe { &mut *memory }));
        let mut vec = Vec::with_capacity(64);
        let read = async {
            match method {
                "read_buf" => reader.read_buf(&mut vec).await,
                "read_to_end" => reader.read_to_end(&mut vec).await,
                _ => reader.take(16).read(&mut [0; 16]).await,
            }
        };
        let outcome = catch_unwind(AssertUnwindSafe(|| poll_up_to(1, read)));
        assert!(outcome.is_err() && vec.is_empty(), "{method}");
        // SAFETY: it came from `Box::into_raw`.
        drop(unsafe { Box::from_raw(memory) });
    }
}

#[test]
fn forgetting_a_read_in_the_middle_of_a_character_leaves_a_valid_string() {
    let (mut near, far) = duplex(8);
    poll_up_to(1, near.write_all(&"a€".as_bytes()[..2]))
        .unwrap()
        .unwrap();
    let (mut far, mut text) = (filch::io::BufReader::new(far), String::from("old"));
    let mut read = Box::pin(far.read_line(&mut text));
    assert!(poll_up_to(1, read.as_mut()).is_none());
    forget(read);
    assert!(str::from_utf8(text.as_bytes()).is_ok());
}

#[test]
fn a_waker_may_use_the_pipe_that_wakes_or_drops_it() {
    struct Reads(Arc<Mutex<DuplexStream>>, Mutex<Vec<u8>>);

    impl Wake for Reads {
        fn wake(self: Arc<Self>) {
            let byte = poll_up_to(1, self.0.lock().unwrap().read_u8());
            self.1.lock().unwrap().push(byte.unwrap().unwrap());
        }
    }

    /// Its drop closes the pipe.
    struct Owns(#[expect(dead_code, reason = "only its drop matters")] DuplexStream);

    impl Wake for Owns {
        fn wake(self: Arc<Self>) {}
    }

    fn wait(end: &mut DuplexStream, waker: Waker) {
        let cx = &mut Context::from_waker(&waker);
        assert!(
            Pin::new(end)
                .poll_read(cx, &mut ReadBuf::new(&mut [0]))
                .is_pending()
        );
    }

    finishes(|| {
        let (mut near, far) = duplex(8);
        let reads = Arc::new(Reads(Arc::new(Mutex::new(far)), Mutex::default()));
        wait(&mut reads.0.lock().unwrap(), reads.clone().into());
        poll_up_to(1, near.write_u8(7)).unwrap().unwrap();
        assert_eq!(*reads.1.lock().unwrap(), [7]);

        let (near, mut far) = duplex(8);
        wait(&mut far, Arc::new(Owns(near)).into());
        wait(&mut far, Waker::noop().clone());
        assert_eq!(poll_up_to(1, far.read(&mut [0])).unwrap().unwrap(), 0);
    });
}

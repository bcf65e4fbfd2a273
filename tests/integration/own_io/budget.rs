//! A loop over streams that never wait still yields.

use std::io::{self, ErrorKind};
use std::pin::Pin;
use std::task::{Context, Poll};

use filch::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncSeekExt, AsyncWriteExt, ReadBuf};

use crate::support::finishes;

/// Runs `endless` as a task of a one-thread runtime, which must let the main future end.
fn yields<T: 'static>(name: &str, endless: impl Future<Output = T> + Send + 'static) {
    println!("{name}");
    finishes(|| {
        filch::runtime::LocalRuntime::new()
            .unwrap()
            .block_on(async {
                let task = filch::task::spawn_local(endless);
                for _ in 0..3 {
                    filch::task::yield_now().await;
                }
                assert!(!task.is_finished());
            });
    });
}

macro_rules! loop_yields {
    ($($operation:expr),+ $(,)?) => {$(
        yields(stringify!($operation), async {
            loop {
                $operation.await.unwrap();
            }
        });
    )+};
}

#[test]
fn streams_in_memory_charge_the_budget() {
    use filch::io::{duplex, empty, repeat, sink};
    loop_yields! {
        empty().read(&mut [0]),
        empty().fill_buf(),
        empty().write(b"a"),
        empty().rewind(),
        repeat(0).read(&mut [0]),
        sink().write(b"a"),
        sink().write_vectored(&[]),
        sink().flush(),
        sink().shutdown(),
        duplex(1).0.read(&mut []),
        duplex(1).0.write(b"a"),
    }
}

/// The streams here charge nothing themselves.
macro_rules! copies_yield {
    ($test:ident, $($io:ident)::+) => {
        #[test]
        fn $test() {
            use $($io)::+ as io;
            let stream = || io::join(&b"a"[..], Vec::new());
            loop_yields! {
                io::copy(&mut &b"a"[..], &mut Vec::new()),
                io::copy_buf(&mut &b"a"[..], &mut Vec::new()),
            }
            yields("copy_bidirectional", async move {
                loop {
                    io::copy_bidirectional(&mut stream(), &mut stream()).await.unwrap();
                }
            });
            yields("one copy", async { io::copy(&mut io::repeat(0), &mut io::sink()).await });

            // A direction that is always ready leaves the other its turn.
            finishes(|| filch::block_on(filch::spawn(async {
                let (mut near, far) = io::duplex(8);
                let mut a = io::join(io::repeat(0), far);
                let mut b = io::join(&[7; 100][..], io::sink());
                let mut answer = [0; 100];
                filch::select! {
                    biased;
                    _ = io::copy_bidirectional(&mut a, &mut b) => unreachable!(),
                    read = filch::task::coop::unconstrained(io::AsyncReadExt::read_exact(&mut near, &mut answer)) => read.unwrap(),
                };
                assert_eq!(answer, [7; 100]);
            }))).unwrap();
        }
    };
}

copies_yield!(our_copies_yield, filch::io);
copies_yield!(the_copies_of_filch_alone_yield, filch::io);

#[test]
fn a_stream_that_is_always_interrupted_does_not_keep_the_thread() {
    struct Interrupted;

    impl AsyncRead for Interrupted {
        fn poll_read(
            self: Pin<&mut Self>,
            _: &mut Context<'_>,
            _: &mut ReadBuf<'_>,
        ) -> Poll<io::Result<()>> {
            Poll::Ready(Err(ErrorKind::Interrupted.into()))
        }
    }

    yields("read_u8", async { Interrupted.read_u8().await });
}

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
            #[allow(clippy::unused_io_amount, reason = "only the yield matters")]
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

/// The slices and vectors here charge nothing themselves.
#[test]
fn copies_charge_the_budget() {
    use filch::io::{copy, copy_bidirectional, copy_buf, join, repeat, sink};
    let stream = || join(&b"a"[..], Vec::new());
    loop_yields! {
        copy(&mut &b"a"[..], &mut Vec::new()),
        copy_buf(&mut &b"a"[..], &mut Vec::new()),
    }
    yields("copy_bidirectional", async move {
        loop {
            copy_bidirectional(&mut stream(), &mut stream())
                .await
                .unwrap();
        }
    });
    yields("one copy", async {
        copy(&mut repeat(0), &mut sink()).await
    });
}

#[test]
fn a_direction_that_is_always_ready_leaves_the_other_its_turn() {
    use filch::io::{copy_bidirectional, duplex, join, repeat, sink};
    let task = async {
        let (mut near, far) = duplex(8);
        let mut a = join(repeat(0), far);
        let mut b = join(&[7; 100][..], sink());
        let mut answer = [0; 100];
        filch::select! {
            biased;
            _ = copy_bidirectional(&mut a, &mut b) => unreachable!(),
            read = filch::task::coop::unconstrained(near.read_exact(&mut answer)) => read.unwrap(),
        };
        assert_eq!(answer, [7; 100]);
    };
    finishes(|| filch::block_on(filch::spawn(task))).unwrap();
}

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

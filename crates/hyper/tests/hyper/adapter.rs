//! `IoAdapter`, in both directions at once: wrapped twice, a stream has filch's traits again.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::task::{Context, Poll};

use filch::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufWriter, ReadBuf, duplex};
use filch_hyper::IoAdapter;

use crate::support::run;

fn there_and_back<S>(stream: S) -> IoAdapter<IoAdapter<S>> {
    IoAdapter::new(IoAdapter::new(stream))
}

#[test]
fn reads_add_to_what_the_buffer_holds() {
    run(async {
        let mut stream = there_and_back(b"one ".chain(&b"two three"[..]));
        let mut first = [0; 7];
        stream.read_exact(&mut first).await.unwrap();
        assert_eq!(&first, b"one two");
        let mut rest = Vec::from("and");
        stream.read_to_end(&mut rest).await.unwrap();
        assert_eq!(rest, b"and three");
    });
}

#[test]
fn writes_flushes_and_the_shutdown_reach_the_stream() {
    run(async {
        let (near, mut far) = duplex(64);
        let mut stream = there_and_back(BufWriter::new(near));
        assert!(stream.is_write_vectored());
        let pieces = [b"a", b"b"].map(|piece| IoSlice::new(piece));
        assert_eq!(stream.write_vectored(&pieces).await.unwrap(), 2);
        stream.flush().await.unwrap();
        assert_eq!(&far.read_u16().await.unwrap().to_be_bytes(), b"ab");

        stream.write_all(b"c").await.unwrap();
        stream.shutdown().await.unwrap();
        let mut rest = String::new();
        far.read_to_string(&mut rest).await.unwrap();
        assert_eq!(rest, "c");
    });
}

#[test]
#[should_panic = "the stream replaced its ReadBuf"]
fn a_stream_cannot_pass_off_unwritten_memory_as_read() {
    struct Replacer;

    impl AsyncRead for Replacer {
        fn poll_read(
            self: Pin<&mut Self>,
            _: &mut Context<'_>,
            buf: &mut ReadBuf<'_>,
        ) -> Poll<io::Result<()>> {
            *buf = ReadBuf::new(vec![0].leak());
            buf.advance(1);
            Poll::Ready(Ok(()))
        }
    }
    run(async { _ = there_and_back(Replacer).read_u8().await });
}

//! Reads into a string or a vector that are cancelled, or whose source gives its text only once.

use std::io::{self, ErrorKind};
use std::pin::Pin;
use std::task::{Context, Poll};

use filch::io::{
    AsyncBufRead, AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWriteExt, BufReader, BufStream,
    DuplexStream, ReadBuf, duplex,
};

use super::script::poll_up_to;

const LINE: &str = "a€b😀c\n";

fn send(end: &mut DuplexStream, bytes: &[u8]) {
    poll_up_to(1, end.write_all(bytes)).unwrap().unwrap();
}

#[test]
fn a_cancelled_read_line_loses_nothing_wherever_the_stream_pauses() {
    let wrappers: [fn(DuplexStream) -> Box<dyn AsyncBufRead + Unpin>; 2] = [
        |far| Box::new(BufReader::new(far)),
        |far| Box::new(BufStream::new(far)),
    ];
    for wrap in wrappers {
        let (mut near, far) = duplex(64);
        let (mut far, mut text) = (wrap(far), String::from("old "));
        for (index, byte) in LINE.bytes().enumerate() {
            assert!(poll_up_to(2, far.read_line(&mut text)).is_none());
            assert_eq!(
                text,
                format!("old {}", &LINE[..LINE.floor_char_boundary(index)])
            );
            send(&mut near, &[byte]);
        }
        assert_eq!(poll_up_to(1, far.read_line(&mut text)).unwrap().unwrap(), 1);
        assert_eq!(text, format!("old {LINE}"));
    }
}

#[test]
fn a_cancelled_read_to_string_keeps_the_old_text_and_the_new() {
    let ((mut near, mut far), mut text) = (duplex(64), String::from("old "));
    send(&mut near, LINE.as_bytes());
    assert!(poll_up_to(2, far.read_to_string(&mut text)).is_none());
    drop(far.read_to_string(&mut text));
    assert_eq!(text, format!("old {LINE}"));
}

#[test]
fn bytes_that_are_no_text_spare_the_old_text_whether_or_not_the_read_is_cancelled() {
    for is_cancelled in [true, false] {
        let (mut near, far) = duplex(64);
        let (mut far, mut text) = (BufReader::new(far), String::from("old "));
        send(&mut near, b"new\xff");
        let mut read = Box::pin(far.read_line(&mut text));
        assert!(poll_up_to(2, &mut read).is_none());
        if !is_cancelled {
            send(&mut near, b"\n");
            let error = poll_up_to(1, &mut read).unwrap().unwrap_err();
            assert_eq!(error.kind(), ErrorKind::InvalidData);
        }
        drop(read);
        assert_eq!(text, if is_cancelled { "old new" } else { "old " });
    }
}

/// Like the files of Linux's `/proc/sys`, it drops what the first read has no room for.
struct Generated<'a>(&'a [u8]);

impl AsyncRead for Generated<'_> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        _: &mut Context<'_>,
        buf: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let text = std::mem::take(&mut self.0);
        buf.put_slice(&text[..text.len().min(buf.remaining())]);
        Poll::Ready(Ok(()))
    }
}

#[test]
fn text_that_comes_in_one_read_is_read_whole() {
    for (length, capacity) in [(200, 0), (200, 1), (4096, 100), (16 << 10, 4096)] {
        let source = vec![b'x'; length];
        let (mut text, mut bytes) = (
            String::with_capacity(capacity),
            Vec::with_capacity(capacity),
        );
        poll_up_to(1, Generated(&source).read_to_string(&mut text))
            .unwrap()
            .unwrap();
        poll_up_to(1, Generated(&source).read_to_end(&mut bytes))
            .unwrap()
            .unwrap();
        assert_eq!((text.len(), bytes.len()), (length, length));
    }
}

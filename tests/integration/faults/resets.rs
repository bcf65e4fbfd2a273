//! A peer resets its connection in the middle of a transfer.

use std::io::{ErrorKind, Read, Write};
use std::net::{self, TcpListener};
use std::time::Duration;

use filch::io::AsyncReadExt;
use filch::net::TcpStream;
use filch::runtime::Runtime;
use socket2::SockRef;

use super::{holdings, noise};
use crate::support::{eventually, in_child_process, runtime};

/// Runs `test` on many connections, whose blocking far end resets when it is dropped. The second
/// argument is how many bytes to let through first.
fn for_each_connection(test: impl Fn(&Runtime, usize, TcpStream, net::TcpStream)) {
    in_child_process(&[], || {
        let (runtime, listener) = (runtime(2), TcpListener::bind("127.0.0.1:0").unwrap());
        let _entered = runtime.enter();
        // The first socket has the runtime open its own descriptors.
        drop(filch::net::UnixStream::pair().unwrap());
        let before = holdings();
        for length in (0..100).map(|step| step * step * 20) {
            let near = net::TcpStream::connect(listener.local_addr().unwrap()).unwrap();
            let (far, _) = listener.accept().unwrap();
            let linger = Some(Duration::ZERO);
            SockRef::from(&far).set_linger(linger).unwrap();
            test(&runtime, length, TcpStream::from_std(near).unwrap(), far);
        }
        eventually(|| holdings() == before);
    });
}

#[test]
fn a_reader_gets_an_error_rather_than_an_early_end() {
    for_each_connection(|runtime, length, mut near, mut far| {
        let reader = runtime.spawn(async move {
            let mut received = Vec::new();
            (near.read_to_end(&mut received).await, received)
        });
        let sent = noise(length);
        far.write_all(&sent).unwrap();
        drop(far);
        let (outcome, received) = reader.join().unwrap();
        assert_eq!(outcome.unwrap_err().kind(), ErrorKind::ConnectionReset);
        assert!(sent.starts_with(&received));
    });
}

#[test]
fn a_writer_and_a_reader_of_one_stream_are_both_woken() {
    for_each_connection(|runtime, length, near, mut far| {
        let (mut reading, mut writing) = near.into_split();
        let reader = runtime.spawn(async move { reading.read_u8().await });
        let writer = runtime.spawn(async move {
            filch::io::copy(&mut filch::io::repeat(7), &mut writing).await?;
            writing.flush().await
        });
        far.read_exact(&mut vec![0; length]).unwrap();
        drop(far);
        // The system tells only the first to ask about the reset.
        let kinds = (
            reader.join().unwrap().unwrap_err().kind(),
            writer.join().unwrap().unwrap_err().kind(),
        );
        assert!(
            matches!(
                kinds,
                (ErrorKind::ConnectionReset, ErrorKind::BrokenPipe)
                    | (ErrorKind::UnexpectedEof, ErrorKind::ConnectionReset)
            ),
            "{kinds:?}"
        );
    });
}

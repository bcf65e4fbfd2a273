//! The header time-out, and the timer behind it.

use std::time::{Duration, Instant};

#[allow(
    unused_imports,
    reason = "with feature futures-io, the methods are inherent"
)]
use filch::io::AsyncWriteExt;
use filch::net::TcpStream;
use filch_hyper::{Timer, serve};
use futures::poll;
use hyper::rt::Timer as _;

use crate::support::{GET, VERSIONS, closed, fetch, hello, listen, run, start};

const SHORT: Duration = Duration::from_millis(50);

#[test]
fn a_client_that_falls_silent_is_cut_off() {
    run(async {
        let (listener, addr) = listen().await;
        start(serve(listener, hello()).header_read_timeout(SHORT));
        let preface = "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n";
        for said in ["", &GET[..20], GET, &preface[..10], preface] {
            let mut stream = TcpStream::connect(addr).await.unwrap();
            stream.write_all(said.as_bytes()).await.unwrap();
            closed(stream).await;
        }
    });
}

#[test]
fn the_longest_time_out_means_never() {
    run(async {
        let (listener, addr) = listen().await;
        start(serve(listener, hello()).header_read_timeout(Duration::MAX));
        for version in VERSIONS {
            assert_eq!(fetch(addr, version).await.unwrap(), "hello");
        }
    });
}

#[test]
fn a_sleep_follows_its_latest_deadline() {
    run(async {
        let timer = Timer::new();
        let mut sleep = timer.sleep(Duration::MAX);
        assert!(poll!(&mut sleep).is_pending());
        // The second round resets a sleep that has ended.
        for _ in 0..2 {
            timer.reset(&mut sleep, Instant::now() + SHORT);
            let later = Instant::now() + 2 * SHORT;
            timer.reset(&mut sleep, later);
            (&mut sleep).await;
            assert!(Instant::now() >= later);
        }
    });
}

//! Bugs that need a network, a fault or a switch point are found, and their corrections pass.

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::rc::Rc;

use filch::io::{AsyncReadExt, AsyncWriteExt};
use filch::net::{TcpListener, TcpStream};
use filch::sim::{self, Host, net};
use filch::task::spawn_local;
use filch::time::{Duration, Instant, sleep, timeout};

use super::MILLISECOND;
use super::planted_bugs::check;

/// Starts a host that handles each connection to its port 1 in a task.
async fn serve<F: Future + 'static>(
    name: &str,
    handle: impl Fn(TcpStream) -> F + Clone + 'static,
) -> Host {
    let host = Host::start(name, move || {
        let handle = handle.clone();
        async move {
            let listener = TcpListener::bind("0.0.0.0:1").await.unwrap();
            loop {
                spawn_local(handle(listener.accept().await.unwrap().0));
            }
        }
    });
    sleep(MILLISECOND).await;
    host
}

async fn ask(host: &str, request: u8) -> std::io::Result<u8> {
    let mut stream = TcpStream::connect((host, 1)).await?;
    stream.write_u8(request).await?;
    stream.read_u8().await
}

fn up_to(millis: u64) -> Duration {
    Duration::from_micros(sim::random() % (1000 * millis))
}

#[test]
fn a_retry_that_is_served_twice() {
    async fn program(is_fixed: bool) {
        let (charged, seen) = (
            Rc::new(Cell::new(0)),
            Rc::new(RefCell::new(BTreeSet::new())),
        );
        let total = charged.clone();
        serve("bank", move |mut stream| {
            let (charged, seen) = (charged.clone(), seen.clone());
            async move {
                let order = stream.read_u8().await?;
                if seen.borrow_mut().insert(order) || !is_fixed {
                    charged.set(charged.get() + 1);
                }
                stream.write_u8(0).await
            }
        })
        .await;
        net::set_latency(MILLISECOND..30 * MILLISECOND);
        while timeout(100 * MILLISECOND, ask("bank", 7)).await.is_err() {}
        assert_eq!(total.get(), 1, "the order was charged twice");
    }
    check(program, "charged twice");
}

#[test]
fn a_reply_that_is_sent_before_the_write() {
    async fn program(is_fixed: bool) {
        let disk = Rc::new(Cell::new(0));
        let stored = disk.clone();
        let db = serve("db", move |mut stream| {
            let disk = disk.clone();
            async move {
                let value = stream.read_u8().await?;
                if !is_fixed {
                    stream.write_u8(0).await?;
                }
                sleep(2 * MILLISECOND).await;
                disk.set(value);
                stream.write_u8(0).await
            }
        })
        .await;
        let fault = filch::spawn(async move {
            sleep(up_to(50)).await;
            db.restart();
        });
        let is_acknowledged = ask("db", 7).await.is_ok();
        fault.await.unwrap();
        assert!(
            !is_acknowledged || stored.get() == 7,
            "an acknowledged write is lost"
        );
    }
    check(program, "write is lost");
}

#[test]
fn a_read_that_assumes_a_whole_message() {
    async fn program(is_fixed: bool) {
        serve("server", async |mut stream| {
            stream.write_all(b"a whole message").await
        })
        .await;
        let (mut stream, mut message) = (TcpStream::connect("server:1").await.unwrap(), [0; 15]);
        let count = match is_fixed {
            true => stream.read_exact(&mut message).await,
            false => stream.read(&mut message).await,
        };
        assert_eq!(count.unwrap(), 15, "the message is cut");
    }
    check(program, "is cut");
}

#[test]
fn a_stale_leader_after_a_pause() {
    const LEASE: Duration = Duration::from_millis(100);
    async fn program(is_fixed: bool) {
        // The store keeps the term of each write that it takes. The fix is to refuse older terms.
        let terms = Rc::new(RefCell::new(Vec::new()));
        let log = terms.clone();
        serve("store", move |mut stream| {
            let terms = terms.clone();
            async move {
                let term = stream.read_u8().await?;
                if !is_fixed || terms.borrow().last() <= Some(&term) {
                    terms.borrow_mut().push(term);
                }
                stream.write_u8(0).await
            }
        })
        .await;
        let start = Instant::now();
        let leader = |term: u8| {
            Host::start(&format!("leader{term}"), move || async move {
                let begins = start + LEASE * u32::from(term);
                filch::time::sleep_until(begins).await;
                // The margin is far more than a write takes, unless the host is paused.
                while begins.elapsed() < LEASE / 2 {
                    ask("store", term).await.unwrap();
                    sleep(10 * MILLISECOND).await;
                }
            })
        };
        let (old, _new) = (leader(0), leader(1));
        sleep(up_to(50)).await;
        old.pause();
        sleep(up_to(300)).await;
        old.resume();
        sleep(3 * LEASE).await;
        assert!(log.borrow().is_sorted(), "a stale leader wrote");
    }
    check(program, "stale leader");
}

#[test]
fn an_update_that_is_lost_across_a_socket_call_that_need_not_wait() {
    async fn program(is_fixed: bool) {
        let socket = Rc::new(filch::net::UdpSocket::bind("127.0.0.1:1").await.unwrap());
        let count = Rc::new(Cell::new(0));
        let tasks = [(); 2].map(|()| {
            let (socket, count) = (socket.clone(), count.clone());
            spawn_local(async move {
                let before = count.get();
                socket.send_to(b"log", "127.0.0.1:1").await.unwrap();
                count.set(1 + if is_fixed { count.get() } else { before });
            })
        });
        futures::future::try_join_all(tasks).await.unwrap();
        assert_eq!(count.get(), 2, "an update was lost");
    }
    check(program, "an update was lost");
}

#[test]
fn close_timers_race_only_with_jitter() {
    async fn program(is_exact: bool) {
        if !is_exact {
            sim::set_timer_jitter(2 * MILLISECOND);
        }
        let start = Instant::now();
        let outcome = timeout(100 * MILLISECOND, sleep(99 * MILLISECOND)).await;
        assert!((99 * MILLISECOND..=101 * MILLISECOND).contains(&start.elapsed()));
        outcome.expect("the later timer won");
    }
    check(program, "the later timer won");
}

/// The tasks can interleave only where the simulation makes a free lock yield.
#[test]
fn a_lock_order_deadlock_with_no_other_await() {
    async fn program(is_fixed: bool) {
        let locks = std::sync::Arc::new([(); 2].map(filch::sync::Mutex::new));
        let tasks = [0, usize::from(!is_fixed)].map(|first| {
            let locks = locks.clone();
            filch::spawn(async move {
                let _first = locks[first].lock().await;
                let _second = locks[1 - first].lock().await;
            })
        });
        futures::future::try_join_all(tasks).await.unwrap();
    }
    check(program, "deadlock");
}

//! Sockets, all on loopback.

mod addresses;
#[cfg(unix)]
mod async_fd;
mod both_networks;
mod both_trait_families;
mod fairness;
#[cfg(unix)]
mod pipes;
mod readiness;
mod tcp;
#[cfg(target_os = "linux")]
mod try_later;
mod udp;
#[cfg(unix)]
mod unix;

use std::net::SocketAddr;

use filch::net::{TcpListener, TcpSocket, TcpStream};

use crate::support::{finishes, runtime};

const ANY_PORT: &str = "127.0.0.1:0";

/// Runs `test` as a task, and fails if it hangs or returns an error.
fn run(workers: usize, test: impl Future<Output = std::io::Result<()>> + Send + 'static) {
    finishes(move || {
        let runtime = runtime(workers);
        runtime.block_on(runtime.spawn(test)).unwrap().unwrap();
    });
}

/// Runs `test` on the real network, and then under some seeds on the simulated one.
fn on_both_networks<F>(workers: usize, test: fn() -> F)
where
    F: Future<Output = std::io::Result<()>> + Send + 'static,
{
    run(workers, test());
    finishes(move || filch::sim::explore(0..5, || async { test().await.unwrap() }).unwrap());
}

/// Both ends of a connection.
async fn connection() -> std::io::Result<(TcpStream, TcpStream)> {
    let listener = TcpListener::bind(ANY_PORT).await?;
    let client = TcpStream::connect(listener.local_addr()?).await?;
    Ok((client, listener.accept().await?.0))
}

/// A connection whose far end is a blocking socket, which works without the runtime.
fn connection_to_std() -> std::io::Result<(TcpStream, std::net::TcpStream)> {
    let listener = std::net::TcpListener::bind(ANY_PORT)?;
    let far = std::net::TcpStream::connect(listener.local_addr()?)?;
    far.set_nodelay(true)?;
    Ok((TcpStream::from_std(listener.accept()?.0)?, far))
}

/// A port that refuses connections, and the socket that keeps others from taking it.
pub(crate) fn refusing_port() -> (TcpSocket, SocketAddr) {
    let socket = TcpSocket::new_v4().unwrap();
    socket.bind(ANY_PORT.parse().unwrap()).unwrap();
    let addr = socket.local_addr().unwrap();
    (socket, addr)
}

/// Polls `future` once with the task's waker, and says whether it has to wait.
async fn must_wait(future: impl Future) -> bool {
    futures::poll!(std::pin::pin!(filch::task::coop::unconstrained(future))).is_pending()
}

/// Checks that `future` has to wait, and that over a while it is polled far less than if it spun.
#[cfg(unix)]
async fn stays_asleep(mut future: impl Future + Unpin) {
    let began = std::time::Instant::now();
    let mut polls = 0;
    let counted = std::future::poll_fn(|cx| {
        polls += 1;
        std::pin::Pin::new(&mut future).poll(cx)
    });
    let waited = filch::time::timeout(std::time::Duration::from_millis(200), counted).await;
    assert!(waited.is_err(), "it did not wait");
    // A loaded machine stretches the while, and each 32 ms allow for another attempt.
    assert!(
        polls < 100 + began.elapsed().as_millis() / 10,
        "{polls} polls"
    );
}

/// Only for a test in a child process.
#[cfg(unix)]
pub(crate) fn limit_descriptors(most: libc::rlim_t) {
    let limit = libc::rlimit {
        rlim_cur: most,
        rlim_max: most,
    };
    // SAFETY: the pointer is to a live `rlimit`.
    assert_eq!(unsafe { libc::setrlimit(libc::RLIMIT_NOFILE, &limit) }, 0);
}

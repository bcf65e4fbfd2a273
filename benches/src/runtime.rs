//! What a workload needs of a runtime, so that it is written once for all of them.

mod channels;
mod smol;
mod tokio_like;

use std::fmt;
use std::io;
use std::net::SocketAddr;
use std::path::Path;
use std::time::Duration;

use clap::ValueEnum;

pub(crate) use self::channels::{Channel, Channels, Gate, Kanal, Oneshot, Ours, Received, Tokios};
pub(crate) use self::smol::Smol;
pub(crate) use self::tokio_like::{Filch, Tokio};
use crate::workload::Setup;

/// A pool of workers. A process starts only one.
pub(crate) trait Runtime: Sized + 'static {
    type Task<T: Send + 'static>: Future<Output = T> + Send + 'static;
    type Channels: Channels;

    /// Starts the pool for tasks alone. Tokio then leaves out its driver, and parks more cheaply.
    fn start(setup: Setup) -> Self;

    /// Runs `future` on the calling thread, which is not a worker.
    fn block_on<F: Future>(&self, future: F) -> F::Output;

    fn spawn<T: Send + 'static>(future: impl Future<Output = T> + Send + 'static) -> Self::Task<T>;

    /// Spawns a task that nobody joins.
    fn detach(future: impl Future<Output = ()> + Send + 'static);

    /// Spawns at the highest priority, if the runtime has priorities.
    fn spawn_urgent<T: Send + 'static>(
        future: impl Future<Output = T> + Send + 'static,
    ) -> Self::Task<T> {
        Self::spawn(future)
    }

    /// Runs `future` on a worker and waits for it.
    fn run<T: Send + 'static>(&self, future: impl Future<Output = T> + Send + 'static) -> T {
        self.block_on(async { Self::spawn(future).await })
    }
}

/// A runtime with timers, sockets, files and a blocking pool.
pub(crate) trait Driven: Runtime {
    type Listener: Send + Sync + 'static;
    type Stream: Send + 'static;
    type File: Send + 'static;

    fn start_driven(setup: Setup) -> Self;

    fn sleep(duration: Duration) -> impl Future<Output = ()> + Send;
    fn timeout<F: Future + Send>(
        limit: Duration,
        future: F,
    ) -> impl Future<Output = Option<F::Output>> + Send;
    fn spawn_blocking<T: Send + 'static>(job: impl FnOnce() -> T + Send + 'static)
    -> Self::Task<T>;

    /// Listens on a free loopback port.
    fn listen() -> impl Io<(Self::Listener, SocketAddr)>;
    /// Streams from here and from `connect` have `TCP_NODELAY` set.
    fn accept(listener: &Self::Listener) -> impl Io<Self::Stream>;
    fn connect(address: SocketAddr) -> impl Io<Self::Stream>;
    fn receive(stream: &mut Self::Stream, buffer: &mut [u8]) -> impl Io<usize>;
    fn send(stream: &mut Self::Stream, bytes: &[u8]) -> impl Io<()>;

    fn open(path: &Path) -> impl Io<Self::File>;
    fn read_exact(file: &mut Self::File, buffer: &mut [u8]) -> impl Io<()>;
}

/// Short for the future of an IO operation.
pub(crate) trait Io<T>: Future<Output = io::Result<T>> + Send {}

impl<T, F: Future<Output = io::Result<T>> + Send> Io<T> for F {}

/// Everything that a workload can run on.
#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub(crate) enum Kind {
    Filch,
    /// filch with the short cuts of files turned off
    FilchPool,
    Tokio,
    Compio,
    Smol,
    /// filch, with the channels of the kanal crate
    Kanal,
    Rayon,
    Threads,
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(
            self.to_possible_value()
                .expect("no kind is hidden")
                .get_name(),
        )
    }
}

const ANY_LOOPBACK_PORT: &str = "127.0.0.1:0";

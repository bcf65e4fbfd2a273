//! smol: one `Executor`, run by as many threads as the others have workers.

use std::future::pending;
use std::io;
use std::net::SocketAddr;
use std::path::Path;
use std::thread;
use std::time::Duration;

use smol::io::{AsyncReadExt, AsyncWriteExt};
use smol::net::{TcpListener, TcpStream};
use smol::{Executor, Task, Timer, fs::File, future};

use super::{ANY_LOOPBACK_PORT, Driven, Runtime, Tokios};
use crate::workload::Setup;

static EXECUTOR: Executor<'static> = Executor::new();

pub(crate) struct Smol;

impl Runtime for Smol {
    type Task<T: Send + 'static> = Task<T>;
    /// smol has no oneshot channel, and Tokio's channels need no runtime.
    type Channels = Tokios;

    fn start(setup: Setup) -> Smol {
        for _ in 0..setup.workers {
            // Measured faster than `future::block_on`, even for tasks that need no reactor.
            thread::spawn(|| smol::block_on(EXECUTOR.run(pending::<()>())));
        }
        Smol
    }

    fn block_on<F: Future>(&self, future: F) -> F::Output {
        future::block_on(future)
    }

    fn spawn<T: Send + 'static>(future: impl Future<Output = T> + Send + 'static) -> Task<T> {
        EXECUTOR.spawn(future)
    }

    fn detach(future: impl Future<Output = ()> + Send + 'static) {
        EXECUTOR.spawn(future).detach();
    }
}

impl Driven for Smol {
    type Listener = TcpListener;
    type Stream = TcpStream;
    type File = File;

    fn start_driven(setup: Setup) -> Smol {
        Smol::start(setup)
    }

    async fn sleep(duration: Duration) {
        Timer::after(duration).await;
    }

    fn timeout<F: Future + Send>(
        limit: Duration,
        future: F,
    ) -> impl Future<Output = Option<F::Output>> + Send {
        future::or(async { Some(future.await) }, async move {
            Timer::after(limit).await;
            None
        })
    }

    fn spawn_blocking<T: Send + 'static>(job: impl FnOnce() -> T + Send + 'static) -> Task<T> {
        smol::unblock(job)
    }

    async fn listen() -> io::Result<(TcpListener, SocketAddr)> {
        let listener = TcpListener::bind(ANY_LOOPBACK_PORT).await?;
        listener.local_addr().map(|address| (listener, address))
    }

    async fn accept(listener: &TcpListener) -> io::Result<TcpStream> {
        let (stream, _) = listener.accept().await?;
        stream.set_nodelay(true).map(|()| stream)
    }

    async fn connect(address: SocketAddr) -> io::Result<TcpStream> {
        let stream = TcpStream::connect(address).await?;
        stream.set_nodelay(true).map(|()| stream)
    }

    async fn receive(stream: &mut TcpStream, buffer: &mut [u8]) -> io::Result<usize> {
        stream.read(buffer).await
    }

    async fn send(stream: &mut TcpStream, bytes: &[u8]) -> io::Result<()> {
        stream.write_all(bytes).await
    }

    async fn open(path: &Path) -> io::Result<File> {
        File::open(path).await
    }

    async fn read_exact(file: &mut File, buffer: &mut [u8]) -> io::Result<()> {
        file.read_exact(buffer).await
    }
}

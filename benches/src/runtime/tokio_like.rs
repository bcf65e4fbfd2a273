//! filch and Tokio, which differ here only in how they are started.

use std::fmt::Debug;
use std::io;
use std::net::SocketAddr;
use std::path::Path;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use super::{ANY_LOOPBACK_PORT, Driven, Ours, Runtime, Tokios};
use crate::workload::Setup;

pub(crate) struct Filch(pub(crate) filch::runtime::Runtime);

pub(crate) struct Tokio(tokio::runtime::Runtime);

/// Switches on both histograms if `BENCH_HISTOGRAMS` is set. Tokio has them only under `--cfg tokio_unstable`.
macro_rules! histograms_if_asked {
    ($builder:ident) => {
        if std::env::var_os("BENCH_HISTOGRAMS").is_some() {
            #[cfg(tokio_unstable)]
            $builder
                .enable_metrics_poll_time_histogram()
                .enable_metrics_schedule_latency_histogram();
            #[cfg(not(tokio_unstable))]
            return Err(io::Error::other(
                "BENCH_HISTOGRAMS needs --cfg tokio_unstable",
            ));
        }
    };
}

impl Filch {
    fn build(setup: Setup, driven: bool) -> io::Result<Filch> {
        let mut builder = filch::runtime::Builder::new();
        if driven {
            builder.enable_all();
        }
        if setup.on_stall {
            builder.on_stall(Duration::from_millis(50), |_| {});
        }
        histograms_if_asked!(builder);
        builder.worker_threads(setup.workers).build().map(Filch)
    }
}

impl Tokio {
    fn build(setup: Setup, driven: bool) -> io::Result<Tokio> {
        let mut builder = tokio::runtime::Builder::new_multi_thread();
        if driven {
            builder.enable_all();
        }
        histograms_if_asked!(builder);
        builder.worker_threads(setup.workers).build().map(Tokio)
    }
}

macro_rules! impl_runtime {
    ($runtime:ident, $api:ident, $channels:ident $(, $more:item)?) => {
        impl Runtime for $runtime {
            type Task<T: Send + 'static> = Joined<$api::task::JoinHandle<T>>;
            type Channels = $channels;

            fn start(setup: Setup) -> Self {
                Self::build(setup, false).expect("the runtime starts")
            }

            fn block_on<F: Future>(&self, future: F) -> F::Output {
                self.0.block_on(future)
            }

            fn spawn<T: Send + 'static>(
                future: impl Future<Output = T> + Send + 'static,
            ) -> Self::Task<T> {
                Joined($api::spawn(future))
            }

            fn detach(future: impl Future<Output = ()> + Send + 'static) {
                $api::spawn(future);
            }

            $($more)?
        }
    };
}

impl_runtime!(Tokio, tokio, Tokios);
impl_runtime!(
    Filch,
    filch,
    Ours,
    fn spawn_urgent<T: Send + 'static>(
        future: impl Future<Output = T> + Send + 'static,
    ) -> Self::Task<T> {
        let builder = filch::task::Builder::new().priority(filch::task::Priority::High);
        Joined(builder.spawn(future))
    }
);

macro_rules! impl_driven {
    ($runtime:ident, $api:ident) => {
        impl Driven for $runtime {
            type Listener = $api::net::TcpListener;
            type Stream = $api::net::TcpStream;
            type File = $api::fs::File;

            fn start_driven(setup: Setup) -> Self {
                Self::build(setup, true).expect("the runtime starts")
            }

            fn sleep(duration: Duration) -> impl Future<Output = ()> + Send {
                $api::time::sleep(duration)
            }

            async fn timeout<F: Future + Send>(limit: Duration, future: F) -> Option<F::Output> {
                $api::time::timeout(limit, future).await.ok()
            }

            fn spawn_blocking<T: Send + 'static>(
                job: impl FnOnce() -> T + Send + 'static,
            ) -> Self::Task<T> {
                Joined($api::task::spawn_blocking(job))
            }

            async fn listen() -> io::Result<(Self::Listener, SocketAddr)> {
                let listener = Self::Listener::bind(ANY_LOOPBACK_PORT).await?;
                listener.local_addr().map(|address| (listener, address))
            }

            async fn accept(listener: &Self::Listener) -> io::Result<Self::Stream> {
                let (stream, _) = listener.accept().await?;
                stream.set_nodelay(true).map(|()| stream)
            }

            async fn connect(address: SocketAddr) -> io::Result<Self::Stream> {
                let stream = Self::Stream::connect(address).await?;
                stream.set_nodelay(true).map(|()| stream)
            }

            async fn receive(stream: &mut Self::Stream, buffer: &mut [u8]) -> io::Result<usize> {
                $api::io::AsyncReadExt::read(stream, buffer).await
            }

            async fn send(stream: &mut Self::Stream, bytes: &[u8]) -> io::Result<()> {
                $api::io::AsyncWriteExt::write_all(stream, bytes).await
            }

            async fn open(path: &Path) -> io::Result<Self::File> {
                Self::File::open(path).await
            }

            async fn read_exact(file: &mut Self::File, buffer: &mut [u8]) -> io::Result<()> {
                $api::io::AsyncReadExt::read_exact(file, buffer)
                    .await
                    .map(drop)
            }
        }
    };
}

impl_driven!(Tokio, tokio);
#[cfg(feature = "full")]
impl_driven!(Filch, filch);

/// A join handle that panics if its task did, as smol's does. It serves for a oneshot receiver too.
pub(crate) struct Joined<H>(pub(super) H);

impl<T, E: Debug, H: Future<Output = Result<T, E>> + Unpin> Future for Joined<H> {
    type Output = T;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<T> {
        Pin::new(&mut self.0).poll(cx).map(Result::unwrap)
    }
}

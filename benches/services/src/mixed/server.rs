//! The server's process. It prints one line, with its runtime and addresses, once it listens.

use std::io;
use std::net::SocketAddr;
use std::num::NonZero;
use std::process;

use anyhow::Result;
use clap::Args;
use tokio::net::TcpListener;
use tokio::runtime::{Builder, Runtime};

use super::work::Speed;
use super::{handlers, priority};
use crate::contender::is_tokio;
use crate::load::runtime;
use crate::service::serve_axum;

#[derive(Args)]
pub(super) struct Server {
    /// Workers of the runtime
    #[arg(long, default_value = "2")]
    workers: NonZero<usize>,
    /// Serve the heavy address on a second runtime, at idle priority
    #[arg(long)]
    idle_runtime: bool,
    /// Iterations that make a second of computing [default: measured]
    #[arg(long, requires = "gzip_chunks")]
    iterations: Option<u64>,
    /// Chunks that make a second of compressing [default: measured]
    #[arg(long, requires = "iterations")]
    gzip_chunks: Option<u64>,
}

impl Server {
    pub(super) fn run(self) -> Result<()> {
        let speed = match self.iterations.zip(self.gzip_chunks) {
            Some((iterations, gzip_chunks)) => Speed {
                iterations,
                gzip_chunks,
            },
            None => Speed::measure()?,
        };
        let main = runtime(self.workers.get())?;
        let idle = self
            .idle_runtime
            .then(|| idle_runtime(self.workers))
            .transpose()?;
        let light = listen(&main, speed)?;
        let heavy = listen(idle.as_ref().unwrap_or(&main), speed)?;
        println!("on_tokio={} light={light} heavy={heavy}", is_tokio(&main)?);
        io::copy(&mut io::stdin(), &mut io::sink())?;
        // Dropping a runtime would wait for a worker that hangs.
        process::exit(0)
    }
}

fn idle_runtime(workers: NonZero<usize>) -> io::Result<Runtime> {
    Builder::new_multi_thread()
        .worker_threads(workers.get())
        .on_thread_start(|| priority::become_idle().expect("cannot lower a thread's priority"))
        .enable_all()
        .build()
}

fn listen(runtime: &Runtime, speed: Speed) -> Result<SocketAddr> {
    let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0"))?;
    let addr = listener.local_addr()?;
    let serve = serve_axum(listener, handlers::router(speed));
    runtime.spawn(async { serve.await.expect("the server failed") });
    Ok(addr)
}

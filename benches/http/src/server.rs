//! The application, served the usual way on each runtime.

use std::time::Duration;
use std::{io, process, thread};

use anyhow::Result;
use axum::Router;
use axum::routing::get;
use axum::serve::ListenerExt;
use clap::ValueEnum;

pub(crate) const BLOCK: Duration = Duration::from_millis(100);
const ANY_PORT: &str = "127.0.0.1:0";

#[derive(Clone, Copy, Debug, ValueEnum)]
pub(crate) enum Runtime {
    Filch,
    Tokio,
}

/// Prints its address, and serves until standard input ends, so that it never outlives its parent.
pub(crate) fn run(runtime: Runtime, workers: usize) -> Result<()> {
    thread::spawn(|| {
        _ = io::copy(&mut io::stdin(), &mut io::sink());
        process::exit(0);
    });
    let app = Router::new()
        .route("/", get(async || "Hello, World!"))
        .route("/block", get(async || thread::sleep(BLOCK)))
        .into_make_service();
    match runtime {
        Runtime::Filch => filch::runtime::Builder::new()
            .worker_threads(workers)
            .build()?
            .block_on(async {
                let listener = filch::net::TcpListener::bind(ANY_PORT).await?;
                println!("{}", listener.local_addr()?);
                Ok(filch_hyper::serve(listener, app).await?)
            }),
        Runtime::Tokio => tokio::runtime::Builder::new_multi_thread()
            .worker_threads(workers)
            .enable_all()
            .build()?
            .block_on(async {
                let listener = tokio::net::TcpListener::bind(ANY_PORT).await?;
                println!("{}", listener.local_addr()?);
                // filch-hyper sets this by itself.
                let listener = listener.tap_io(|stream| _ = stream.set_nodelay(true));
                Ok(axum::serve(listener, app).await?)
            }),
    }
}

//! The services, each written as its libraries' users would, with a client that checks every answer.

mod chat;
mod grpc;
mod http;
mod store;
pub(crate) mod text_codec;

use std::net::SocketAddr;

use anyhow::Result;
use axum::Router;
use axum::serve::ListenerExt;
use clap::ValueEnum;
use tokio::net::{TcpListener, TcpStream};

use crate::load::{Plan, measure};
use crate::sample::Sample;

/// A value of the type is one client.
pub(crate) trait Service: Sized + Send + 'static {
    /// Serves until the process ends.
    fn serve(listener: TcpListener) -> impl Future<Output = Result<()>> + Send;

    async fn connect(addr: SocketAddr, clients: usize) -> Result<Vec<Self>>;

    fn request(&mut self) -> impl Future<Output = Result<()>> + Send;
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, ValueEnum)]
pub(crate) enum Kind {
    /// axum and reqwest, over HTTP/1
    Http1,
    /// The same over HTTP/2, on one connection
    Http2,
    /// An axum handler that calls a back end three times at once, with reqwest
    Gateway,
    /// tonic's unary calls, 16 clients to a connection
    Grpc,
    /// WebSocket chat rooms of 8, on axum and a broadcast channel
    Chat,
    /// A line protocol in front of an actor, with a time-out on each request
    Store,
}

impl Kind {
    pub(crate) fn measure(self, plan: Plan) -> Result<Sample> {
        match self {
            Kind::Http1 => measure::<http::Http<1>>(plan),
            Kind::Http2 => measure::<http::Http<2>>(plan),
            Kind::Gateway => measure::<http::Gateway>(plan),
            Kind::Grpc => measure::<grpc::Grpc>(plan),
            Kind::Chat => measure::<chat::Member>(plan),
            Kind::Store => measure::<store::Store>(plan),
        }
    }
}

pub(crate) async fn serve_axum(listener: TcpListener, app: Router) -> Result<()> {
    let listener = listener.tap_io(|stream| _ = stream.set_nodelay(true));
    Ok(axum::serve(listener, app).await?)
}

async fn connect_tcp(addr: SocketAddr) -> Result<TcpStream> {
    let stream = TcpStream::connect(addr).await?;
    stream.set_nodelay(true)?;
    Ok(stream)
}

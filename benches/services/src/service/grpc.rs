//! tonic's server and channel, called as its generated code calls them.

use std::convert::Infallible;
use std::net::SocketAddr;

use anyhow::{Result, ensure};
use axum::http::uri::PathAndQuery;
use tokio::net::TcpListener;
use tonic::transport::server::TcpIncoming;
use tonic::transport::{Channel, Server};
use tonic::{Request, Response, Status};
use tower::service_fn;

use super::Service;
use super::text_codec::Text;

const CLIENTS_PER_CONNECTION: usize = 16;

pub(super) struct Grpc {
    client: tonic::client::Grpc<Channel>,
    requests: u64,
}

impl Service for Grpc {
    async fn serve(listener: TcpListener) -> Result<()> {
        let service = service_fn(|request| async {
            let mut grpc = tonic::server::Grpc::new(Text);
            Ok::<_, Infallible>(grpc.unary(service_fn(greet), request).await)
        });
        let incoming = TcpIncoming::from(listener).with_nodelay(Some(true));
        let server = Server::builder().serve_with_incoming(service, incoming);
        Ok(server.await?)
    }

    async fn connect(addr: SocketAddr, clients: usize) -> Result<Vec<Self>> {
        let endpoint = Channel::from_shared(format!("http://{addr}"))?;
        let mut channels = Vec::new();
        for _ in 0..clients.div_ceil(CLIENTS_PER_CONNECTION) {
            channels.push(endpoint.connect().await?);
        }
        let client = |channel| Grpc {
            client: tonic::client::Grpc::new(channel),
            requests: 0,
        };
        Ok((channels.into_iter().cycle().take(clients).map(client)).collect())
    }

    async fn request(&mut self) -> Result<()> {
        self.requests += 1;
        let name = self.requests.to_string();
        let path = PathAndQuery::from_static("/bench.Greeter/Greet");
        self.client.ready().await?;
        let call = self.client.unary(Request::new(name.clone()), path, Text);
        let reply = call.await?.into_inner();
        ensure!(reply.strip_prefix("hello ") == Some(&name), "got {reply:?}");
        Ok(())
    }
}

async fn greet(name: Request<String>) -> Result<Response<String>, Status> {
    Ok(Response::new(format!("hello {}", name.get_ref())))
}

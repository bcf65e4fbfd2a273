//! tonic's server and channel, called as its generated code calls them.

use std::convert::Infallible;
use std::future::pending;
use std::time::Duration;

use axum::http::{self, uri::PathAndQuery};
use futures::channel::mpsc;
use futures::{SinkExt, TryStreamExt};
use tonic::client::Grpc;
use tonic::transport::server::TcpIncoming;
use tonic::transport::{Channel, Server};
use tonic::{Code, Request, Response, Status, Streaming};
use tower::service_fn;

use crate::support::{in_task, listen};
use crate::text_codec::Text;

const SHOUT: &str = "/test.Echo/Shout";
const NEVER: &str = "/test.Echo/Never";

async fn connect() -> Grpc<Channel> {
    let service = service_fn(async |request: http::Request<_>| {
        let mut grpc = tonic::server::Grpc::new(Text);
        let shout = service_fn(async |request: Request<Streaming<String>>| {
            let loud = request.into_inner().map_ok(|text| text.to_uppercase());
            Ok(Response::new(loud))
        });
        let never = service_fn(|_| pending::<Result<Response<String>, Status>>());
        Ok::<_, Infallible>(match request.uri().path() {
            SHOUT => grpc.streaming(shout, request).await,
            _ => grpc.unary(never, request).await,
        })
    });
    let (listener, addr) = listen().await;
    let incoming = TcpIncoming::from(listener).with_nodelay(Some(true));
    tokio::spawn(Server::builder().serve_with_incoming(service, incoming));
    let endpoint = Channel::from_shared(format!("http://{addr}")).unwrap();
    let mut client = Grpc::new(endpoint.connect().await.unwrap());
    client.ready().await.unwrap();
    client
}

#[test]
fn a_call_streams_both_ways_in_lockstep() {
    in_task(async {
        let (mut questions, stream) = mpsc::channel(1);
        let (mut client, path) = (connect().await, PathAndQuery::from_static(SHOUT));
        let call = client.streaming(Request::new(stream), path, Text);
        let mut answers = call.await.unwrap().into_inner();
        // Up to more than a flow-control window.
        for length in (0..22).map(|power| 1 << power) {
            questions.send("a".repeat(length)).await.unwrap();
            assert!(answers.message().await.unwrap() == Some("A".repeat(length)));
        }
        drop(questions);
        assert_eq!(answers.message().await.unwrap(), None);
    });
}

#[test]
fn a_call_ends_at_its_deadline() {
    in_task(async {
        let mut request = Request::new(String::new());
        request.set_timeout(Duration::from_millis(20));
        let (mut client, path) = (connect().await, PathAndQuery::from_static(NEVER));
        let status = client.unary(request, path, Text).await.unwrap_err();
        assert_eq!(status.code(), Code::Cancelled, "{status}");
        assert_eq!(status.message(), "Timeout expired");
    });
}

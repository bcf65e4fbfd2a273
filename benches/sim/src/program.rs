//! What the hosts do, written once for both simulators.

use std::convert::Infallible;

use http_body_util::BodyExt;
use hyper::{Request, Response, client, server, service::service_fn};
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};

/// A client makes this many exchanges with each server, over one connection.
const EXCHANGES: usize = 10;
const MESSAGE: &str = "Sixty-four bytes of text, which go to a server and come back....";

#[derive(Clone, Copy)]
pub(crate) enum Protocol {
    Echo,
    Http,
}

pub(crate) trait Stream: AsyncRead + AsyncWrite + Unpin + 'static {}
impl<T: AsyncRead + AsyncWrite + Unpin + 'static> Stream for T {}

impl Protocol {
    /// Ends, perhaps with an error, when the client leaves.
    pub(crate) async fn serve(self, mut stream: impl Stream) {
        match self {
            Protocol::Echo => {
                let mut buf = [0; 256];
                while let Ok(count @ 1..) = stream.read(&mut buf).await {
                    stream.write_all(&buf[..count]).await.unwrap();
                }
            }
            Protocol::Http => {
                let answer =
                    service_fn(async |_| Ok::<_, Infallible>(Response::new(MESSAGE.to_owned())));
                let builder = server::conn::http1::Builder::new();
                _ = builder.serve_connection(TokioIo::new(stream), answer).await;
            }
        }
    }

    pub(crate) async fn ask(self, mut stream: impl Stream) {
        match self {
            Protocol::Echo => {
                for _ in 0..EXCHANGES {
                    let mut echo = [0; MESSAGE.len()];
                    stream.write_all(MESSAGE.as_bytes()).await.unwrap();
                    stream.read_exact(&mut echo).await.unwrap();
                    assert_eq!(echo, MESSAGE.as_bytes());
                }
            }
            Protocol::Http => {
                let handshake = client::conn::http1::handshake(TokioIo::new(stream));
                let (mut sender, connection) = handshake.await.unwrap();
                let requests = async move {
                    for _ in 0..EXCHANGES {
                        sender.ready().await.unwrap();
                        let response = sender.send_request(Request::new(String::new())).await;
                        assert_eq!(
                            response.unwrap().collect().await.unwrap().to_bytes(),
                            MESSAGE
                        );
                    }
                };
                filch::join!(connection, requests).0.unwrap();
            }
        }
    }
}

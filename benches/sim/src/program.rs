//! What the hosts do, written once and compiled against the IO traits of each simulator.

/// A client makes this many exchanges with each server, over one connection.
const EXCHANGES: usize = 10;
const MESSAGE: &str = "Sixty-four bytes of text, which go to a server and come back....";

#[derive(Clone, Copy)]
pub(crate) enum Protocol {
    Echo,
    Http,
}

macro_rules! program {
    ($module:ident, $api:ident, $adapter:path) => {
        pub(crate) mod $module {
            use std::convert::Infallible;

            use http_body_util::BodyExt;
            use hyper::{Request, Response, client, server, service::service_fn};
            use $api::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};

            use super::{EXCHANGES, MESSAGE, Protocol};

            /// Ends, perhaps with an error, when the client leaves.
            pub(crate) async fn serve(
                protocol: Protocol,
                mut stream: impl AsyncRead + AsyncWrite + Unpin + 'static,
            ) {
                match protocol {
                    Protocol::Echo => {
                        let mut buf = [0; 256];
                        while let Ok(count @ 1..) = stream.read(&mut buf).await {
                            stream.write_all(&buf[..count]).await.unwrap();
                        }
                    }
                    Protocol::Http => {
                        let answer = service_fn(async |_| {
                            Ok::<_, Infallible>(Response::new(MESSAGE.to_owned()))
                        });
                        let builder = server::conn::http1::Builder::new();
                        _ = builder.serve_connection($adapter(stream), answer).await;
                    }
                }
            }

            pub(crate) async fn ask(
                protocol: Protocol,
                mut stream: impl AsyncRead + AsyncWrite + Unpin + 'static,
            ) {
                match protocol {
                    Protocol::Echo => {
                        for _ in 0..EXCHANGES {
                            let mut echo = [0; MESSAGE.len()];
                            stream.write_all(MESSAGE.as_bytes()).await.unwrap();
                            stream.read_exact(&mut echo).await.unwrap();
                            assert_eq!(echo, MESSAGE.as_bytes());
                        }
                    }
                    Protocol::Http => {
                        let handshake = client::conn::http1::handshake($adapter(stream));
                        let (mut sender, connection) = handshake.await.unwrap();
                        let requests = async move {
                            for _ in 0..EXCHANGES {
                                sender.ready().await.unwrap();
                                let response =
                                    sender.send_request(Request::new(String::new())).await;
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
    };
}

program!(on_filch, filch, filch_hyper::IoAdapter::new);
program!(on_turmoil, tokio, hyper_util::rt::TokioIo::new);

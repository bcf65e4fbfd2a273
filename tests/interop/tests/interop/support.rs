//! Fixtures that the test modules share.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use reqwest::{Client, ClientBuilder};
use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::Builder;
use tokio_rustls::rustls::crypto::{CryptoProvider, ring};
use tokio_rustls::rustls::pki_types::PrivatePkcs8KeyDer;
use tokio_rustls::rustls::{ClientConfig, RootCertStore, ServerConfig};

/// How long a test waits for something that must happen. Only a hang should ever reach it.
pub(crate) const PATIENCE: Duration = Duration::from_secs(60);

/// Runs a test in a task, on two workers.
pub(crate) fn in_task(test: impl Future<Output = ()> + Send + 'static) {
    let mut builder = Builder::new_multi_thread();
    let runtime = builder.worker_threads(2).enable_all().build().unwrap();
    let task = runtime.spawn(async { tokio::time::timeout(PATIENCE, test).await });
    runtime.block_on(task).unwrap().expect("the test hangs");
}

pub(crate) async fn listen() -> (TcpListener, SocketAddr) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let addr = listener.local_addr().unwrap();
    (listener, addr)
}

pub(crate) async fn connected_pair() -> (TcpStream, TcpStream) {
    let (listener, addr) = listen().await;
    let client = TcpStream::connect(addr).await.unwrap();
    (client, listener.accept().await.unwrap().0)
}

/// Serves an application in the background with `axum::serve`, and gives its address.
pub(crate) async fn serve(app: Router) -> SocketAddr {
    let (listener, addr) = listen().await;
    tokio::spawn(axum::serve(listener, app).into_future());
    addr
}

/// Both ends of TLS, with a fresh certificate for `localhost`.
pub(crate) fn tls() -> (ServerConfig, ClientConfig) {
    #[expect(deprecated, reason = "ring builds much faster than aws-lc")]
    let provider: Arc<CryptoProvider> = ring::default_provider().into();
    let made = rcgen::generate_simple_self_signed(["localhost".to_owned()]).unwrap();
    let key = PrivatePkcs8KeyDer::from(made.signing_key.serialize_der());
    let mut roots = RootCertStore::empty();
    roots.add(made.cert.der().clone()).unwrap();
    let server = ServerConfig::builder_with_provider(provider.clone());
    let server = server.with_safe_default_protocol_versions().unwrap();
    let server =
        (server.with_no_client_auth()).with_single_cert(vec![made.cert.into()], key.into());
    let client = ClientConfig::builder_with_provider(provider);
    let client = client.with_safe_default_protocol_versions().unwrap();
    let client = client.with_root_certificates(roots).with_no_client_auth();
    (server.unwrap(), client)
}

/// A client that ignores the machine's proxies and certificates.
pub(crate) fn http_client(tls: ClientConfig) -> ClientBuilder {
    Client::builder().no_proxy().tls_backend_preconfigured(tls)
}

pub(crate) fn plain_http_client() -> Client {
    http_client(tls().1).build().unwrap()
}

/// What `cargo xtask interop` has set up for the tests: a server's address, or a program's path.
pub(crate) fn from_xtask(variable: &str) -> String {
    std::env::var(variable).expect("run these with `cargo xtask interop`")
}

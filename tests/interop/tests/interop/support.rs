//! Fixtures that the test modules share.

use std::net::SocketAddr;
use std::thread;
use std::time::Duration;

use filch::net::{TcpListener, TcpStream};
use filch::runtime::{Builder, Runtime};

/// How long a test waits for something that must happen. Only a hang should ever reach it.
pub(crate) const PATIENCE: Duration = Duration::from_secs(60);

pub(crate) fn runtime(tokio_context: bool) -> Runtime {
    let mut builder = Builder::new();
    builder.worker_threads(2).thread_name("ours");
    builder.tokio_context(tokio_context).build().unwrap()
}

/// Runs a test in a task with no Tokio context, so that a hidden call to Tokio's runtime panics.
pub(crate) fn without_tokio(test: impl Future<Output = ()> + Send + 'static) {
    in_task(&runtime(false), async {
        assert!(tokio::runtime::Handle::try_current().is_err());
        test.await;
    });
}

pub(crate) fn with_tokio(test: impl Future<Output = ()> + Send + 'static) {
    in_task(&runtime(true), test);
}

pub(crate) fn in_task(runtime: &Runtime, test: impl Future<Output = ()> + Send + 'static) {
    let task = runtime.spawn(filch::time::timeout(PATIENCE, test));
    task.join().unwrap().expect("the test hangs");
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

/// Serves an application of any shape in the background, and gives its address.
macro_rules! serve {
    ($app:expr) => {{
        let (listener, addr) = $crate::support::listen().await;
        filch::spawn(filch_hyper::serve(listener, $app).into_future());
        addr
    }};
}
pub(crate) use serve;

pub(crate) fn thread_name() -> String {
    thread::current().name().unwrap().to_owned()
}

//! The two shapes of what a server runs: a service, or a maker of services.
//!
//! One type could be both, so the impls would overlap. A marker parameter keeps them apart, and the
//! compiler infers it from whichever applies.

use std::convert::Infallible;
use std::future::{Ready, ready};
use std::task::{Context, Poll};

use hyper::body::{Body, Incoming};
use hyper::{Request, Response};
use tower_service::Service;

use crate::BoxError;

/// What [`serve`](crate::serve()) can run, for peers with addresses of type `Addr`. This is either:
///
/// - a `Clone` tower service from `Request<Incoming>` to a `Response`, such as an axum `Router`;
/// - a service that makes one of those for each peer's address and cannot fail, such as axum's
///   `into_make_service()`, `into_make_service_with_connect_info::<SocketAddr>()` or tower's
///   `Shared`. Nothing is accepted while it is not ready.
///
/// `Shape` tells which, and is inferred. The trait cannot be implemented by hand.
///
/// ```
/// use std::net::SocketAddr;
///
/// async fn run<Shape: 'static>(app: impl filch_hyper::Application<SocketAddr, Shape>) -> std::io::Result<()> {
///     filch_hyper::serve(filch::net::TcpListener::bind("127.0.0.1:0").await?, app).await
/// }
///
/// let app = axum::Router::new();
/// let _ = (run(app.clone()), run(app.into_make_service()));
/// ```
#[diagnostic::on_unimplemented(
    note = "`serve` takes a `Clone` tower service of `Request<hyper::body::Incoming>`, or a make-service",
    note = "an axum `Router` must have its state: call `with_state`",
    note = "wrap a service that takes only axum's `Body` in `Router::new().fallback_service(..)`"
)]
pub trait Application<Addr, Shape>: MakeHandler<Addr, Shape> {}

#[diagnostic::do_not_recommend]
impl<A: MakeHandler<Addr, Shape>, Addr, Shape> Application<Addr, Shape> for A {}

/// The methods of [`Application`], out of users' reach.
pub trait MakeHandler<Addr, Shape>: Send + 'static {
    type Handler: Handler;
    type Making: Future<Output = Result<Self::Handler, Infallible>> + Send + 'static;

    fn poll_ready_to_make(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), Infallible>>;

    fn make_handler(&mut self, peer: &Addr) -> Self::Making;
}

#[derive(Debug)]
pub enum Cloned {}

impl<S: Handler, Addr> MakeHandler<Addr, Cloned> for S {
    type Handler = S;
    type Making = Ready<Result<S, Infallible>>;

    fn poll_ready_to_make(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Infallible>> {
        Poll::Ready(Ok(()))
    }

    fn make_handler(&mut self, _: &Addr) -> Self::Making {
        ready(Ok(self.clone()))
    }
}

#[derive(Debug)]
pub enum Made {}

impl<M, Addr: Clone> MakeHandler<Addr, Made> for M
where
    M: Service<Addr, Response: Handler, Error = Infallible> + Send + 'static,
    M::Future: Send + 'static,
{
    type Handler = M::Response;
    type Making = M::Future;

    fn poll_ready_to_make(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), Infallible>> {
        self.poll_ready(cx)
    }

    fn make_handler(&mut self, peer: &Addr) -> M::Future {
        self.call(peer.clone())
    }
}

/// A name for all that hyper asks of the service of one connection.
pub trait Handler:
    Service<
        Request<Incoming>,
        Response = Response<Self::Body>,
        Error: Into<BoxError>,
        Future: Send + 'static,
    > + Clone
    + Send
    + 'static
{
    type Body: Body<Data: Send, Error: Into<BoxError>> + Send + 'static;
}

impl<S, B> Handler for S
where
    S: Service<Request<Incoming>, Response = Response<B>> + Clone + Send + 'static,
    S::Error: Into<BoxError>,
    S::Future: Send + 'static,
    B: Body<Data: Send, Error: Into<BoxError>> + Send + 'static,
{
    type Body = B;
}

//! The two shapes of what a server runs: a service, or a maker of services.
//!
//! One type could be both, so the impls would overlap. A marker parameter keeps them apart, and the
//! compiler infers it from whichever applies. Nothing here is exported: it is `pub` only because it
//! is in the bounds of `serve`.

use std::convert::Infallible;
use std::future::{Ready, ready};
use std::task::{Context, Poll};

use hyper::body::{Body, Incoming};
use hyper::{Request, Response};
use tower_service::Service;

use crate::BoxError;

/// What [`serve`](crate::serve()) can run, for peers with addresses of type `Addr`.
#[diagnostic::on_unimplemented(
    note = "`serve` takes a `Clone` tower service of `Request<hyper::body::Incoming>`, or a make-service",
    note = "an axum `Router` must have its state: call `with_state`",
    note = "wrap a service that takes only axum's `Body` in `Router::new().fallback_service(..)`"
)]
pub trait Application<Addr, Shape>: Send + 'static {
    type Handler: Handler;
    type Making: Future<Output = Result<Self::Handler, Infallible>> + Send + 'static;

    fn poll_ready_to_make(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), Infallible>>;

    fn make_handler(&mut self, peer: &Addr) -> Self::Making;
}

/// The shape of a service that is cloned for each connection.
#[derive(Debug)]
pub enum Cloned {}

#[diagnostic::do_not_recommend]
impl<S: Handler, Addr> Application<Addr, Cloned> for S {
    type Handler = S;
    type Making = Ready<Result<S, Infallible>>;

    fn poll_ready_to_make(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Infallible>> {
        Poll::Ready(Ok(()))
    }

    fn make_handler(&mut self, _: &Addr) -> Self::Making {
        ready(Ok(self.clone()))
    }
}

/// The shape of a service that makes one for each connection.
#[derive(Debug)]
pub enum Made {}

#[diagnostic::do_not_recommend]
impl<M, Addr: Clone> Application<Addr, Made> for M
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

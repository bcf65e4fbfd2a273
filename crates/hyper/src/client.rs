//! The pooled client, and the connector that gives it filch's sockets.

use std::io;
use std::task::{Context, Poll};

use filch::net::TcpStream;
use hyper::Uri;
use hyper::body::Body;
use hyper_util::client::legacy::Client;
use hyper_util::client::legacy::connect::{Connected, Connection};
use tower_service::Service;

use crate::{BoxFuture, Executor, IoAdapter, Timer};

/// Makes hyper-util's pooled client, for `http` URLs and request bodies of type `B`.
///
/// Its timers are set, so idle connections close after 90 seconds. Clones share the pool. For
/// `https`, see [`Connector::enforce_http`].
///
/// ```no_run
/// # async fn fetch() -> anyhow::Result<()> {
/// let client = filch_hyper::client::<String>();
/// let response = client.get("http://127.0.0.1:3000/notes".parse()?).await?;
/// assert!(response.status().is_success());
/// # Ok(()) }
/// ```
pub fn client<B>() -> Client<Connector, B>
where
    B: Body + Send,
    B::Data: Send,
{
    Client::builder(Executor)
        .timer(Timer)
        .pool_timer(Timer)
        .build(Connector::new())
}

/// Opens TCP connections for hyper-util's client. It takes the place of `HttpConnector`.
///
/// It tries the host's addresses one after another, with no time-out of its own, and sets
/// `TCP_NODELAY`.
///
/// ```
/// use filch_hyper::{Connector, Executor, Timer};
/// use hyper_util::client::legacy::Client;
///
/// let client: Client<_, String> = Client::builder(Executor::new())
///     .timer(Timer::new())
///     .pool_timer(Timer::new())
///     .http2_only(true)
///     .build(Connector::new());
/// ```
#[derive(Clone, Debug, Default)]
pub struct Connector {
    any_scheme: bool,
}

impl Connector {
    /// Makes a connector for `http` URLs.
    pub fn new() -> Connector {
        Connector::default()
    }

    /// Whether to refuse schemes other than `http`, which it does at first.
    ///
    /// Switch that off only under a connector that adds TLS, such as hyper-rustls's
    /// `wrap_connector`. This one encrypts nothing.
    pub fn enforce_http(&mut self, enforced: bool) {
        self.any_scheme = !enforced;
    }

    fn destination<'a>(&self, url: &'a Uri) -> io::Result<(&'a str, u16)> {
        // The URL is left out of the messages, as it may hold a password.
        let invalid = |cause| io::Error::new(io::ErrorKind::InvalidInput, cause);
        let usual_port = match url.scheme_str() {
            Some("http") => 80,
            Some("https") if self.any_scheme => 443,
            Some(_) if self.any_scheme => 80,
            Some("https") => return Err(invalid("an https URL needs a connector that adds TLS")),
            _ => return Err(invalid("the URL's scheme is not http")),
        };
        let authority = url.authority().map_or("", |authority| authority.as_str());
        let host = url.host().filter(|host| !host.is_empty());
        let host = host.ok_or_else(|| invalid("the URL has no host"))?;
        // `Uri::port` makes no difference between a bad port and none.
        let port = match authority.rsplit('@').next().map(|rest| &rest[host.len()..]) {
            None | Some("" | ":") => usual_port,
            Some(_) => (url.port_u16()).ok_or_else(|| invalid("the URL's port is not valid"))?,
        };
        Ok((host.trim_matches(['[', ']']), port))
    }
}

impl Service<Uri> for Connector {
    type Response = IoAdapter<TcpStream>;
    type Error = io::Error;
    type Future = BoxFuture<io::Result<Self::Response>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, url: Uri) -> Self::Future {
        let connector = self.clone();
        Box::pin(async move {
            let stream = TcpStream::connect(connector.destination(&url)?).await?;
            stream.set_nodelay(true)?;
            Ok(IoAdapter::new(stream))
        })
    }
}

/// Lets the client take the connections of [`Connector`].
impl Connection for IoAdapter<TcpStream> {
    fn connected(&self) -> Connected {
        Connected::new()
    }
}

#[cfg(test)]
mod tests {
    use super::Connector;

    fn destination(any_scheme: bool, url: &str) -> String {
        match (Connector { any_scheme }).destination(&url.parse().unwrap()) {
            Ok((host, port)) => format!("{host} {port}"),
            Err(error) => error.to_string(),
        }
    }

    #[test]
    fn a_url_gives_its_host_and_port() {
        assert_eq!(destination(false, "http://localhost/a"), "localhost 80");
        assert_eq!(destination(false, "http://a:b@[::1]:81/"), "::1 81");
        assert_eq!(destination(false, "http://[::1]:/"), "::1 80");
        assert_eq!(destination(true, "https://localhost"), "localhost 443");
    }

    #[test]
    fn a_bad_url_is_refused_with_the_cause() {
        assert!(destination(false, "https://localhost").contains("TLS"));
        assert!(destination(false, "ftp://localhost").contains("scheme"));
        assert!(destination(false, "/path").contains("scheme"));
        assert!(destination(false, "http://:80").contains("no host"));
        assert!(destination(false, "http://localhost:65536").contains("port"));
    }
}

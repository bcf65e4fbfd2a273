//! Getting the stream back from an upgraded connection.

use filch::io::{AsyncRead, AsyncWrite};
use hyper::body::Bytes;
use hyper::upgrade::Upgraded;
use hyper_util::rt::TokioIo;
use hyper_util::server::conn::auto;

use crate::link::Link;

/// Takes an upgraded HTTP/1 connection of [`serve`](crate::serve()) apart: into the
/// [listener's stream](crate::Listener::Io), and the bytes that were read from it beyond the request.
///
/// hyper-util's `auto::upgrade::downcast::<TokioIo<Io>>` does the same where `Io` is filch's
/// `TcpStream` or `UnixStream`. Any other stream, such as one of TLS, has to be wrapped for the
/// [time-out](crate::Serve::client_timeout), and only this function can unwrap it.
///
/// # Errors
///
/// Gives the connection back if its stream is not an `Io`, or if it is one of HTTP/2.
pub fn downcast<Io>(upgraded: Upgraded) -> Result<(Io, Bytes), Upgraded>
where
    Io: AsyncRead + AsyncWrite + Unpin + 'static,
{
    let wrapped = match auto::upgrade::downcast::<TokioIo<Io>>(upgraded) {
        Ok(parts) => return Ok((parts.io.into_inner(), parts.read_buf)),
        Err(other) => auto::upgrade::downcast::<TokioIo<Link<Io>>>(other)?,
    };
    let mut link = wrapped.io.inner().lock();
    let mut read = Vec::from(wrapped.read_buf);
    read.extend(link.read_ahead.take());
    Ok((link.surrender(), read.into()))
}

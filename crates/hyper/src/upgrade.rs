//! Getting the stream back from an upgraded connection.

use filch::io::{AsyncRead, AsyncWrite};
use hyper::body::Bytes;
use hyper::upgrade::Upgraded;
use hyper_util::server::conn::auto;

use crate::IoAdapter;
use crate::link::Link;

/// Takes an upgraded HTTP/1 connection of [`serve`](crate::serve()) apart: into the
/// [listener's stream](crate::Listener::Io), and the bytes that were read from it beyond the request.
///
/// hyper-util's `auto::upgrade::downcast` cannot do this: the server wraps each stream for the
/// [time-out](crate::Serve::client_timeout), and only this function can unwrap it. To read and write
/// without taking the connection apart, wrap it in an [`IoAdapter`].
///
/// # Errors
///
/// Gives the connection back if its stream is not an `Io`, or if it is one of HTTP/2.
pub fn downcast<Io>(upgraded: Upgraded) -> Result<(Io, Bytes), Upgraded>
where
    Io: AsyncRead + AsyncWrite + Unpin + 'static,
{
    let wrapped = auto::upgrade::downcast::<IoAdapter<Link<Io>>>(upgraded)?;
    let mut link = wrapped.io.inner().lock();
    let mut read = Vec::from(wrapped.read_buf);
    read.extend(link.read_ahead.take());
    Ok((link.surrender(), read.into()))
}

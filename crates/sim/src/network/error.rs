//! The errors of socket calls, with the OS's codes on Unix.

use std::io;

macro_rules! errors {
    ($($name:ident = $code:ident, $kind:ident;)+) => {
        #[derive(Clone, Copy, Debug, PartialEq)]
        pub(super) enum Errno {
            $($name,)+
        }

        impl From<Errno> for io::Error {
            fn from(errno: Errno) -> io::Error {
                match errno {$(
                    #[cfg(unix)]
                    Errno::$name => io::Error::from_raw_os_error(libc::$code),
                    #[cfg(not(unix))]
                    Errno::$name => io::ErrorKind::$kind.into(),
                )+}
            }
        }
    };
}

errors! {
    WouldBlock = EAGAIN, WouldBlock;
    Invalid = EINVAL, InvalidInput;
    WrongFamily = EAFNOSUPPORT, InvalidInput;
    AddrInUse = EADDRINUSE, AddrInUse;
    AddrNotAvailable = EADDRNOTAVAIL, AddrNotAvailable;
    Unreachable = EHOSTUNREACH, HostUnreachable;
    NotFound = ENOENT, NotFound;
    Refused = ECONNREFUSED, ConnectionRefused;
    Reset = ECONNRESET, ConnectionReset;
    Aborted = ECONNABORTED, ConnectionAborted;
    BrokenPipe = EPIPE, BrokenPipe;
    NotConnected = ENOTCONN, NotConnected;
    NoDestination = EDESTADDRREQ, NotConnected;
    TooLong = EMSGSIZE, InvalidInput;
    Unsupported = EOPNOTSUPP, Unsupported;
}

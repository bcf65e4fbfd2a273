//! Who is at the other end of a Unix stream.

#![allow(non_camel_case_types, reason = "the aliases have their C names")]

/// The credentials of a process, from [`UnixStream::peer_cred`](crate::net::UnixStream::peer_cred).
///
/// # Examples
///
/// ```
/// use filch::net::UnixStream;
///
/// # #[cfg(target_os = "linux")]
/// # filch::block_on(async {
/// let (near, _far) = UnixStream::pair()?;
/// // This process holds the other end too.
/// assert_eq!(near.peer_cred()?.pid(), Some(std::process::id() as i32));
/// # std::io::Result::Ok(()) }).unwrap();
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct UCred {
    pub(super) uid: uid_t,
    pub(super) gid: gid_t,
    pub(super) pid: Option<pid_t>,
}

impl UCred {
    /// The effective user.
    pub fn uid(&self) -> uid_t {
        self.uid
    }

    /// The effective group.
    pub fn gid(&self) -> gid_t {
        self.gid
    }

    /// The process, if the system tells. DragonFly, AIX, QNX and FreeBSD before 13 do not.
    pub fn pid(&self) -> Option<pid_t> {
        self.pid
    }
}

/// A user id.
pub type uid_t = u32;
/// A group id.
pub type gid_t = u32;
/// A process id.
pub type pid_t = i32;

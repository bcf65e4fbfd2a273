//! How a file is to be opened.

#[cfg(unix)]
use std::os::unix::fs::OpenOptionsExt;
#[cfg(windows)]
use std::os::windows::fs::OpenOptionsExt;
use std::path::Path;
use std::{fs, io};

use super::by_path::{Links, finish_writes_to};
use super::{File, offload};

/// Opens a [`File`] with the options of [`std::fs::OpenOptions`].
///
/// # Examples
///
/// This changes the start of a file and keeps the rest, which [`File::create`] would discard:
///
/// ```
/// use filch::fs::{self, OpenOptions};
/// use filch::io::AsyncWriteExt;
///
/// # filch::block_on(async {
/// # let temporary = tempfile::tempdir()?;
/// # let dir = temporary.path();
/// let path = dir.join("record");
/// fs::write(&path, "v1 body").await?;
///
/// let mut file = OpenOptions::new().write(true).open(&path).await?;
/// file.write_all(b"v2").await?;
/// file.flush().await?;
/// assert_eq!(fs::read_to_string(&path).await?, "v2 body");
/// # std::io::Result::Ok(()) }).unwrap();
/// ```
#[derive(Clone, Debug)]
pub struct OpenOptions(fs::OpenOptions);

/// Defines methods that pass their argument to the method of the same name in `std`.
macro_rules! setters {
    ($($(#[$attribute:meta])* $name:ident($argument:ident: $type:ty);)*) => {$(
        $(#[$attribute])*
        pub fn $name(&mut self, $argument: $type) -> &mut Self {
            self.0.$name($argument);
            self
        }
    )*};
}

impl OpenOptions {
    /// Starts with every option off.
    pub fn new() -> Self {
        Self(fs::OpenOptions::new())
    }

    setters! {
        /// Allows reading.
        read(read: bool);
        /// Allows writing.
        write(write: bool);
        /// Allows writing, and sends every write to the end of the file.
        ///
        /// # Examples
        ///
        /// ```
        /// use filch::fs::{self, OpenOptions};
        /// use filch::io::AsyncWriteExt;
        ///
        /// # filch::block_on(async {
        /// # let temporary = tempfile::tempdir()?;
        /// # let dir = temporary.path();
        /// for line in ["started\n", "stopped\n"] {
        ///     let mut log = OpenOptions::new().create(true).append(true).open(dir.join("log")).await?;
        ///     log.write_all(line.as_bytes()).await?;
        ///     log.flush().await?;
        /// }
        /// assert_eq!(fs::read_to_string(dir.join("log")).await?, "started\nstopped\n");
        /// # std::io::Result::Ok(()) }).unwrap();
        /// ```
        append(append: bool);
        /// Empties a file that exists. Needs `write`.
        truncate(truncate: bool);
        /// Creates the file if it is missing. Needs `write` or `append`.
        create(create: bool);
        /// Creates the file, and fails if anything has its name. Needs `write` or `append`.
        create_new(create_new: bool);
        /// Sets the permission bits of a new file, before the umask. The default is `0o666`.
        ///
        /// # Examples
        ///
        /// ```
        /// use std::os::unix::fs::MetadataExt;
        /// use filch::fs::OpenOptions;
        ///
        /// # filch::block_on(async {
        /// # let temporary = tempfile::tempdir()?;
        /// # let dir = temporary.path();
        /// let token = OpenOptions::new().write(true).create_new(true).mode(0o600).open(dir.join("token")).await?;
        /// assert_eq!(token.metadata().await?.mode() & 0o777, 0o600);
        /// # std::io::Result::Ok(()) }).unwrap();
        /// ```
        #[cfg(unix)]
        mode(mode: u32);
        /// Adds flags for `open`, other than the access mode.
        #[cfg(unix)]
        custom_flags(flags: i32);
        /// Adds `FILE_FLAG_*` values for `CreateFile`.
        #[cfg(windows)]
        custom_flags(flags: u32);
        /// Sets the access mask for `CreateFile`, in place of `read`, `write` and `append`.
        #[cfg(windows)]
        access_mode(access: u32);
        /// Sets what others may do with the file while it is open. The default allows everything.
        #[cfg(windows)]
        share_mode(share: u32);
        /// Sets the `FILE_ATTRIBUTE_*` values of a new file.
        #[cfg(windows)]
        attributes(attributes: u32);
        /// Limits how far the server of a named pipe may impersonate this process.
        #[cfg(windows)]
        security_qos_flags(flags: u32);
    }

    /// Opens the file.
    ///
    /// # Cancel safety
    ///
    /// If the future is dropped the file may still be created or emptied, and is closed again.
    /// Opening a FIFO waits for its other end even then, and a runtime's shutdown waits with it.
    pub async fn open(&self, path: impl AsRef<Path>) -> io::Result<File> {
        let (options, path) = (self.0.clone(), path.as_ref().to_owned());
        offload(move || {
            // It may be about to be emptied.
            finish_writes_to(&path, Links::Followed);
            options.open(path).map(File::opened)
        })
        .await
    }
}

impl Default for OpenOptions {
    fn default() -> Self {
        Self::new()
    }
}

impl From<fs::OpenOptions> for OpenOptions {
    fn from(options: fs::OpenOptions) -> Self {
        Self(options)
    }
}

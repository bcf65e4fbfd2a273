//! The timestamps that can be set on a file.

#[cfg(target_vendor = "apple")]
use std::os::darwin::fs::FileTimesExt;
#[cfg(windows)]
use std::os::windows::fs::FileTimesExt;
use std::time::SystemTime;

/// Timestamps for [`File::set_times`](super::File::set_times). Those not set are left as they are.
///
/// # Examples
///
/// ```
/// use std::time::Duration;
/// use std::time::UNIX_EPOCH;
/// use filch::fs::{File, FileTimes};
///
/// # filch::block_on(async {
/// # let temporary = tempfile::tempdir()?;
/// # let dir = temporary.path();
/// let (written, read) = (UNIX_EPOCH + Duration::from_secs(100), UNIX_EPOCH + Duration::from_secs(200));
/// let file = File::create(dir.join("restored")).await?;
/// file.set_times(FileTimes::new().set_modified(written).set_accessed(read)).await?;
///
/// let metadata = file.metadata().await?;
/// assert_eq!((metadata.modified()?, metadata.accessed()?), (written, read));
/// # std::io::Result::Ok(()) }).unwrap();
/// ```
#[derive(Clone, Debug, Default)]
#[must_use = "this changes nothing until it is given to `File::set_times`"]
pub struct FileTimes(pub(super) std::fs::FileTimes);

impl FileTimes {
    /// Starts with no timestamp set.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the time of the last access.
    pub fn set_accessed(self, t: SystemTime) -> Self {
        Self(self.0.set_accessed(t))
    }

    /// Sets the time of the last change to the contents.
    pub fn set_modified(self, t: SystemTime) -> Self {
        Self(self.0.set_modified(t))
    }

    /// Sets the time of creation.
    #[cfg(any(windows, target_vendor = "apple"))]
    pub fn set_created(self, t: SystemTime) -> Self {
        Self(self.0.set_created(t))
    }
}

//! What the command and the process say to each other.
//!
//! 1. The process sends its [`GREETING`] as a line. The rest is only for a command of the same version.
//! 2. The command sends a [`Request`] as a line, and keeps the connection open.
//! 3. The process sends the line [`ACCEPTED`], the answer, and the byte [`END`]. Or it sends a line that begins
//!    with [`REFUSED`] and gives the reason.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

/// The name and the version.
pub const GREETING: &str = concat!("filch ", env!("CARGO_PKG_VERSION"));
/// The line before an answer.
pub const ACCEPTED: &str = "ok";
/// The start of a refusal.
pub const REFUSED: &str = "refused: ";
/// It tells a whole answer from one that was cut off.
pub const END: u8 = 0;

/// The most bytes of a request, with its line's end.
pub const LONGEST_REQUEST: usize = 4096;
/// The most that [`Request::Frame`] may ask for.
pub const LONGEST_FRAME: Duration = Duration::from_secs(5);
/// The most that [`Request::Trace`] may ask for.
pub const LONGEST_TRACE: Duration = Duration::from_secs(3600);

/// What the command asks for.
#[derive(Clone, Debug, PartialEq)]
pub enum Request {
    /// An [`About`](super::frame::About).
    About,
    /// A [`Frame`](super::frame::Frame), measured over this time.
    Frame(Duration),
    /// The text of a dump of the oldest tasks that were spawned at this location.
    Tasks(String),
    /// The text of a dump.
    Dump,
    /// A dump as JSON.
    DumpJson,
    /// A timeline, recorded for this time.
    Trace(Duration),
}

impl fmt::Display for Request {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::About => write!(f, "about"),
            Self::Frame(time) => write!(f, "frame {}", time.as_millis()),
            Self::Tasks(location) => write!(f, "tasks {location}"),
            Self::Dump => write!(f, "dump"),
            Self::DumpJson => write!(f, "dump json"),
            Self::Trace(time) => write!(f, "trace {}", time.as_millis()),
        }
    }
}

impl FromStr for Request {
    type Err = String;

    fn from_str(line: &str) -> Result<Self, String> {
        let time = |millis: &str, most: Duration| {
            let time = millis.parse().ok().map(Duration::from_millis);
            time.filter(|time| *time <= most).ok_or_else(|| {
                format!(
                    "the time must be from 0 to {} milliseconds",
                    most.as_millis()
                )
            })
        };
        match line.split_once(' ').unwrap_or((line, "")) {
            ("about", "") => Ok(Self::About),
            ("frame", millis) => time(millis, LONGEST_FRAME).map(Self::Frame),
            ("tasks", location) => Ok(Self::Tasks(location.to_owned())),
            ("dump", "") => Ok(Self::Dump),
            ("dump", "json") => Ok(Self::DumpJson),
            ("trace", millis) => time(millis, LONGEST_TRACE).map(Self::Trace),
            _ => Err("there is no such request".to_owned()),
        }
    }
}

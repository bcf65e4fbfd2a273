//! Finding a process's socket and asking it something, with errors that say what to do.

use std::io::{self, BufRead, BufReader, ErrorKind, Read, Write};
use std::os::unix::net::UnixStream;
use std::str::FromStr;
use std::time::Duration;
use std::{fmt, fs};

use anyhow::{Context, Result, anyhow, bail, ensure};
use filch_diagnose::attach::address;
use filch_diagnose::attach::protocol::{
    ACCEPTED, END, GREETING, LONGEST_REQUEST, REFUSED, Request,
};
use nojson::{Json, JsonParseError, RawJsonValue};

/// The thread that greets does nothing else, so only a process that is stopped takes this long.
const TIME_TO_GREET: Duration = Duration::from_secs(5);
/// The first stacks of a large program wait for its debug information to be read.
const TIME_TO_ANSWER: Duration = Duration::from_secs(120);

/// A process, by its id.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Process(u32);

/// A connection to a process of our version, which carries one request.
pub(crate) struct Connection {
    process: Process,
    stream: BufReader<UnixStream>,
}

impl Process {
    /// Those of this user that have a socket which accepts connections. The sockets of processes that
    /// were killed are removed.
    pub(crate) fn listening() -> Result<Vec<Self>> {
        let folder = address::folder();
        match address::check_private(&folder) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
            checked => checked?,
        }
        let mut processes = Vec::new();
        for entry in fs::read_dir(&folder).with_context(|| format!("cannot read {folder:?}"))? {
            let socket = entry?.path();
            let Some(process) = address::pid_of(&socket).map(Self) else {
                continue;
            };
            match UnixStream::connect(&socket) {
                Ok(_) => processes.push(process),
                Err(_) if process.probe() == Some(libc::ESRCH) => _ = fs::remove_file(&socket),
                Err(_) => {}
            }
        }
        processes.sort();
        Ok(processes)
    }

    pub(crate) fn ask(self, request: &Request) -> Result<String> {
        self.connect()?.ask(request)
    }

    /// For a request that is answered in JSON.
    pub(crate) fn ask_for<T>(self, request: &Request) -> Result<T>
    where
        T: for<'text, 'raw> TryFrom<RawJsonValue<'text, 'raw>, Error = JsonParseError>,
    {
        let parsed = self.ask(request)?.parse::<Json<T>>();
        let advice = || {
            format!(
                "process {self} gave an answer that cannot be read. Build both from the same filch"
            )
        };
        Ok(parsed.with_context(advice)?.0)
    }

    pub(crate) fn connect(self) -> Result<Connection> {
        let folder = address::folder();
        let socket = address::socket(&folder, self.0);
        let stream = match address::check_private(&folder)
            .and_then(|()| UnixStream::connect(&socket))
        {
            Ok(stream) => stream,
            Err(error)
                if matches!(
                    error.kind(),
                    ErrorKind::NotFound | ErrorKind::ConnectionRefused
                ) =>
            {
                match self.probe() {
                    Some(libc::ESRCH) => {
                        bail!("there is no process {self}. `filch ps` lists those that listen")
                    }
                    Some(_) => bail!(
                        "process {self} belongs to another user. Run this command as that user"
                    ),
                    None => bail!(
                        "process {self} does not listen at {socket:?}. Start it with FILCH_ATTACH=1, and run this \
                         command as its user, with its TMPDIR"
                    ),
                }
            }
            Err(error) => {
                return Err(error).with_context(|| format!("cannot connect to {socket:?}"));
            }
        };
        stream.set_read_timeout(Some(TIME_TO_GREET))?;
        let mut connection = Connection {
            process: self,
            stream: BufReader::new(stream),
        };
        let greeting = connection.line()?;
        match greeting.strip_prefix("filch ") {
            _ if greeting == GREETING => Ok(connection),
            Some(version)
                if version
                    .chars()
                    .all(|it| it.is_ascii_alphanumeric() || ".-+".contains(it)) =>
            {
                bail!(
                    "process {self} uses {greeting}, and this command is of {GREETING}. Install the one that matches: \
                 cargo install filch-cli --version {version}"
                )
            }
            _ => bail!("what listens at {socket:?} is not filch"),
        }
    }

    /// The error with which the system would refuse a signal to it.
    fn probe(self) -> Option<i32> {
        // SAFETY: it takes no pointer, and the signal 0 is never sent.
        let is_refused = unsafe { libc::kill(self.0.cast_signed(), 0) } != 0;
        is_refused.then(io::Error::last_os_error)?.raw_os_error()
    }
}

impl Connection {
    pub(crate) fn ask(mut self, request: &Request) -> Result<String> {
        let process = self.process;
        // A process that refuses us has hung up already, and its reason is there to be read.
        _ = self
            .stream
            .get_mut()
            .write_all(format!("{request}\n").as_bytes());
        let status = self.line()?;
        ensure!(
            status == ACCEPTED,
            "process {process} refused: {}",
            status.strip_prefix(REFUSED).unwrap_or(&status)
        );
        let asked_for = match *request {
            Request::Frame(time) | Request::Trace(time) => time,
            _ => Duration::ZERO,
        };
        // Some systems refuse this once the other end has closed, when no read can wait any more.
        _ = self
            .stream
            .get_ref()
            .set_read_timeout(Some(asked_for + TIME_TO_ANSWER));
        let mut answer = Vec::new();
        self.stream
            .read_to_end(&mut answer)
            .map_err(|error| self.explain(error))?;
        ensure!(
            answer.pop() == Some(END),
            self.explain(ErrorKind::UnexpectedEof.into())
        );
        Ok(String::from_utf8(answer)?)
    }

    fn line(&mut self) -> Result<String> {
        let mut line = Vec::new();
        let read = (&mut self.stream)
            .take(LONGEST_REQUEST as u64)
            .read_until(b'\n', &mut line);
        match read.map_err(|error| self.explain(error))? {
            0 => Err(self.explain(ErrorKind::UnexpectedEof.into())),
            _ => Ok(String::from_utf8_lossy(&line).trim_end().to_owned()),
        }
    }

    fn explain(&self, error: io::Error) -> anyhow::Error {
        let process = self.process;
        match error.kind() {
            ErrorKind::WouldBlock | ErrorKind::TimedOut => {
                anyhow!(
                    "process {process} does not answer. It may be stopped, or out of descriptors"
                )
            }
            ErrorKind::UnexpectedEof | ErrorKind::ConnectionReset => {
                anyhow!("process {process} hung up before the end of its answer. It may have ended")
            }
            _ => anyhow!(error).context(format!("cannot read from process {process}")),
        }
    }
}

impl FromStr for Process {
    type Err = &'static str;

    fn from_str(id: &str) -> Result<Self, &'static str> {
        match id.trim().parse::<i32>() {
            Ok(id @ 1..) => Ok(Self(id.cast_unsigned())),
            _ => Err("a process's id is a number above zero. `filch ps` lists those that listen"),
        }
    }
}

impl fmt::Display for Process {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

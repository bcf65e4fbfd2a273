//! What the system knows about a pipe.

use std::io;
use std::os::windows::io::{AsHandle, AsRawHandle};

use windows_sys::Win32::System::Pipes::{GetNamedPipeInfo, PIPE_SERVER_END, PIPE_TYPE_MESSAGE};

/// Whether a pipe keeps the boundaries between writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum PipeMode {
    /// It is a stream of bytes.
    Byte,
    /// Each write is a message, and a read returns no more than one.
    Message,
}

/// Which end of a pipe a handle is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum PipeEnd {
    /// The one that opened the pipe by its name.
    Client,
    /// The one that created the instance.
    Server,
}

/// How a pipe was set up, from the `info` method of either end.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct PipeInfo {
    /// The mode that the server chose.
    pub mode: PipeMode,
    /// The end that was asked.
    pub end: PipeEnd,
    /// How many instances there may be, where 255 means no limit.
    pub max_instances: u32,
    /// The size of the buffer for outgoing bytes.
    pub out_buffer_size: u32,
    /// The size of the buffer for incoming bytes.
    pub in_buffer_size: u32,
}

impl PipeInfo {
    pub(super) fn of(pipe: &impl AsHandle) -> io::Result<PipeInfo> {
        let mut answers = [0; 4];
        let [flags, outgoing, incoming, instances] = &mut answers;
        let handle = pipe.as_handle().as_raw_handle();
        // SAFETY: the handle is open, and each pointer is to a live integer.
        if unsafe { GetNamedPipeInfo(handle, flags, outgoing, incoming, instances) } == 0 {
            return Err(io::Error::last_os_error());
        }
        let [flags, out_buffer_size, in_buffer_size, max_instances] = answers;
        Ok(PipeInfo {
            mode: match flags & PIPE_TYPE_MESSAGE {
                0 => PipeMode::Byte,
                _ => PipeMode::Message,
            },
            end: match flags & PIPE_SERVER_END {
                0 => PipeEnd::Client,
                _ => PipeEnd::Server,
            },
            max_instances,
            out_buffer_size,
            in_buffer_size,
        })
    }
}

//! Creating an instance of a pipe, and opening one.

use std::ffi::{OsStr, c_void};
use std::os::windows::ffi::OsStrExt;
use std::os::windows::io::{AsRawHandle, HandleOrInvalid, IntoRawHandle, OwnedHandle, RawHandle};
use std::{io, ptr};

use windows_sys::Win32::Foundation::{GENERIC_READ, GENERIC_WRITE};
use windows_sys::Win32::Storage::FileSystem::{
    CreateFileW, FILE_FLAG_FIRST_PIPE_INSTANCE, FILE_FLAG_OVERLAPPED, FILE_WRITE_ATTRIBUTES,
    OPEN_EXISTING, PIPE_ACCESS_INBOUND, PIPE_ACCESS_OUTBOUND, SECURITY_IDENTIFICATION,
    SECURITY_SQOS_PRESENT, WRITE_DAC, WRITE_OWNER,
};
use windows_sys::Win32::System::Pipes::{
    CreateNamedPipeW, PIPE_READMODE_MESSAGE, PIPE_REJECT_REMOTE_CLIENTS, PIPE_TYPE_MESSAGE,
    PIPE_UNLIMITED_INSTANCES, SetNamedPipeHandleState,
};
use windows_sys::Win32::System::SystemServices::ACCESS_SYSTEM_SECURITY;

use super::{NamedPipeClient, NamedPipeServer, PipeMode};

/// Defines methods that each set or clear bits in a field.
macro_rules! switches {
    ($($(#[$doc:meta])* $name:ident($argument:ident) => $field:ident: $bits:expr;)*) => {$(
        $(#[$doc])*
        pub fn $name(&mut self, $argument: bool) -> &mut Self {
            switch(&mut self.$field, $bits, $argument);
            self
        }
    )*};
}

/// Settings for an instance of a pipe. They are the arguments of `CreateNamedPipe`.
#[derive(Clone, Debug)]
pub struct ServerOptions {
    open_mode: u32,
    pipe_mode: u32,
    max_instances: u32,
    out_buffer_size: u32,
    in_buffer_size: u32,
}

impl ServerOptions {
    /// Starts with a pipe of bytes in both directions, for local clients, with buffers of 64 KiB.
    pub fn new() -> ServerOptions {
        ServerOptions {
            open_mode: FILE_FLAG_OVERLAPPED | PIPE_ACCESS_INBOUND | PIPE_ACCESS_OUTBOUND,
            pipe_mode: PIPE_REJECT_REMOTE_CLIENTS,
            max_instances: PIPE_UNLIMITED_INSTANCES,
            out_buffer_size: 64 << 10,
            in_buffer_size: 64 << 10,
        }
    }

    switches! {
        /// Lets the client write and the server read. It is on by default.
        access_inbound(allowed) => open_mode: PIPE_ACCESS_INBOUND;
        /// Lets the server write and the client read. It is on by default.
        access_outbound(allowed) => open_mode: PIPE_ACCESS_OUTBOUND;
        /// Has `create` fail with `PermissionDenied` if the pipe has an instance already, which may be
        /// an impostor's.
        first_pipe_instance(first) => open_mode: FILE_FLAG_FIRST_PIPE_INSTANCE;
        /// Asks for the right to change the pipe's access control list.
        write_dac(requested) => open_mode: WRITE_DAC;
        /// Asks for the right to change the pipe's owner.
        write_owner(requested) => open_mode: WRITE_OWNER;
        /// Asks for the right to change the pipe's audit settings.
        access_system_security(requested) => open_mode: ACCESS_SYSTEM_SECURITY;
        /// Turns away clients on other machines. It is on by default.
        reject_remote_clients(reject) => pipe_mode: PIPE_REJECT_REMOTE_CLIENTS;
    }

    /// Chooses between bytes and messages.
    pub fn pipe_mode(&mut self, pipe_mode: PipeMode) -> &mut Self {
        let messages = PIPE_TYPE_MESSAGE | PIPE_READMODE_MESSAGE;
        switch(
            &mut self.pipe_mode,
            messages,
            pipe_mode == PipeMode::Message,
        );
        self
    }

    /// Limits the number of instances. The first instance decides it, and by default there is none.
    ///
    /// # Panics
    /// If it is more than 254.
    #[track_caller]
    pub fn max_instances(&mut self, instances: usize) -> &mut Self {
        assert!(
            instances < PIPE_UNLIMITED_INSTANCES as usize,
            "a pipe cannot be limited to {instances} instances: the most is 254"
        );
        self.max_instances = instances as u32;
        self
    }

    /// Suggests how many outgoing bytes the system should buffer.
    pub fn out_buffer_size(&mut self, buffer: u32) -> &mut Self {
        self.out_buffer_size = buffer;
        self
    }

    /// Suggests how many incoming bytes the system should buffer.
    pub fn in_buffer_size(&mut self, buffer: u32) -> &mut Self {
        self.in_buffer_size = buffer;
        self
    }

    /// Creates an instance of the pipe named `addr`.
    pub fn create(&self, addr: impl AsRef<OsStr>) -> io::Result<NamedPipeServer> {
        // SAFETY: null stands for the default attributes.
        unsafe { self.create_with_security_attributes_raw(addr, ptr::null_mut()) }
    }

    /// Like [`create`](Self::create), with a say in who may connect.
    ///
    /// # Safety
    /// `attrs` must be null or point to a valid `SECURITY_ATTRIBUTES`.
    pub unsafe fn create_with_security_attributes_raw(
        &self,
        addr: impl AsRef<OsStr>,
        attrs: *mut c_void,
    ) -> io::Result<NamedPipeServer> {
        let name = wide_name(addr.as_ref())?;
        // SAFETY: the name ends in a zero, and the caller answers for the attributes.
        let handle = unsafe {
            owned(CreateNamedPipeW(
                name.as_ptr(),
                self.open_mode,
                self.pipe_mode,
                self.max_instances,
                self.out_buffer_size,
                self.in_buffer_size,
                0,
                attrs.cast(),
            ))
        }?;
        // SAFETY: the handle is new, and for overlapped operations.
        unsafe { NamedPipeServer::from_raw_handle(handle.into_raw_handle()) }
    }
}

impl Default for ServerOptions {
    fn default() -> Self {
        Self::new()
    }
}

/// Settings for opening a pipe.
#[derive(Clone, Debug)]
pub struct ClientOptions {
    access: u32,
    security_qos_flags: u32,
    pipe_mode: PipeMode,
}

impl ClientOptions {
    /// Starts with reading and writing bytes. The server may learn who the client is, and may not act
    /// in its name.
    pub fn new() -> Self {
        Self {
            access: GENERIC_READ | GENERIC_WRITE,
            security_qos_flags: SECURITY_IDENTIFICATION,
            pipe_mode: PipeMode::Byte,
        }
    }

    switches! {
        /// Asks to read. It is on by default, and must be off if the server only reads.
        read(allowed) => access: GENERIC_READ;
        /// Asks to write. It is on by default, and must be off if the server only writes.
        write(allowed) => access: GENERIC_WRITE;
    }

    /// Sets how far the server may impersonate this process, with the `SECURITY_*` flags of
    /// `CreateFile`.
    pub fn security_qos_flags(&mut self, flags: u32) -> &mut Self {
        self.security_qos_flags = flags;
        self
    }

    /// Chooses between reading bytes and reading messages, which the server must have allowed.
    pub fn pipe_mode(&mut self, pipe_mode: PipeMode) -> &mut Self {
        self.pipe_mode = pipe_mode;
        self
    }

    /// Connects to the pipe named `addr`.
    ///
    /// # Errors
    /// `NotFound` if it has no instance, and the system's `ERROR_PIPE_BUSY` if all are taken. Sleep and
    /// try again after that one.
    pub fn open(&self, addr: impl AsRef<OsStr>) -> io::Result<NamedPipeClient> {
        // SAFETY: null stands for the default attributes.
        unsafe { self.open_with_security_attributes_raw(addr, ptr::null_mut()) }
    }

    /// Like [`open`](Self::open), with attributes for the handle.
    ///
    /// # Safety
    /// `attrs` must be null or point to a valid `SECURITY_ATTRIBUTES`.
    pub unsafe fn open_with_security_attributes_raw(
        &self,
        addr: impl AsRef<OsStr>,
        attrs: *mut c_void,
    ) -> io::Result<NamedPipeClient> {
        let name = wide_name(addr.as_ref())?;
        let reads_messages = self.pipe_mode == PipeMode::Message;
        let mut access = self.access;
        // Changing the mode needs this, which a client that only reads would lack.
        switch(&mut access, FILE_WRITE_ATTRIBUTES, reads_messages);
        // SAFETY: the name ends in a zero, and the caller answers for the attributes.
        let handle = unsafe {
            owned(CreateFileW(
                name.as_ptr(),
                access,
                0,
                attrs.cast(),
                OPEN_EXISTING,
                FILE_FLAG_OVERLAPPED | SECURITY_SQOS_PRESENT | self.security_qos_flags,
                ptr::null_mut(),
            ))
        }?;
        // Before the handle is registered, since that starts a read.
        if reads_messages {
            read_messages(&handle)?;
        }
        // SAFETY: the handle is new, and for overlapped operations.
        unsafe { NamedPipeClient::from_raw_handle(handle.into_raw_handle()) }
    }
}

impl Default for ClientOptions {
    fn default() -> Self {
        Self::new()
    }
}

fn switch(field: &mut u32, bits: u32, is_on: bool) {
    *field = if is_on { *field | bits } else { *field & !bits };
}

fn wide_name(name: &OsStr) -> io::Result<Vec<u16>> {
    if name.encode_wide().any(|unit| unit == 0) {
        let cause = "the name of a pipe cannot contain a zero";
        return Err(io::Error::new(io::ErrorKind::InvalidInput, cause));
    }
    Ok(name.encode_wide().chain([0]).collect())
}

/// # Safety
/// `handle` must be what a call that opens one has just returned.
unsafe fn owned(handle: RawHandle) -> io::Result<OwnedHandle> {
    // SAFETY: the caller promises that it is open and nobody else's, or else invalid.
    let handle = unsafe { HandleOrInvalid::from_raw_handle(handle) };
    handle.try_into().map_err(|_| io::Error::last_os_error())
}

fn read_messages(pipe: &OwnedHandle) -> io::Result<()> {
    let (pipe, unchanged) = (pipe.as_raw_handle(), ptr::null());
    // SAFETY: the handle is open, and the one pointer that is not null is to a live integer.
    match unsafe { SetNamedPipeHandleState(pipe, &PIPE_READMODE_MESSAGE, unchanged, unchanged) } {
        0 => Err(io::Error::last_os_error()),
        _ => Ok(()),
    }
}

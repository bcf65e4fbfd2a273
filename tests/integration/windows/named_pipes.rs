//! Named pipes.

use std::io::{self, ErrorKind};
use std::panic::{RefUnwindSafe, UnwindSafe};

use filch::io::{AsyncReadExt, AsyncWriteExt, Interest};
use filch::net::windows::named_pipe::{
    ClientOptions, NamedPipeClient, NamedPipeServer, PipeEnd, PipeMode, ServerOptions,
};
use futures::FutureExt;
use windows_sys::Win32::Foundation::ERROR_PIPE_BUSY;

use crate::support::{finishes, runtime};

/// Runs `test` with the name of a pipe that nobody else uses.
fn with_name(test: impl AsyncFnOnce(&str) -> io::Result<()> + Send + 'static) {
    let name = format!(r"\\.\pipe\filch-test-{}", fastrand::u128(..));
    finishes(move || runtime(2).block_on(test(&name))).unwrap();
}

#[test]
fn every_byte_is_echoed_and_the_end_is_seen() {
    with_name(async |name| {
        let server = ServerOptions::new().create(name)?;
        assert!(server.connect().now_or_never().is_none());
        let echo = filch::spawn(async move {
            server.connect().await?;
            let (mut reader, mut writer) = filch::io::split(server);
            filch::io::copy(&mut reader, &mut writer).await
        });
        let sent: Vec<_> = (0..1 << 20).map(|index| (index % 251) as u8).collect();
        let mut received = vec![0; sent.len()];
        let (mut reader, mut writer) = filch::io::split(ClientOptions::new().open(name)?);
        filch::try_join!(writer.write_all(&sent), reader.read_exact(&mut received))?;
        assert!(received == sent);
        drop((reader, writer));
        assert_eq!(echo.await??, 1 << 20);
        Ok(())
    });
}

#[test]
fn an_instance_serves_one_client_after_another() {
    with_name(async |name| {
        let mut server = ServerOptions::new().max_instances(1).create(name)?;
        for number in 0..3 {
            let mut connected = Box::pin(server.connect());
            assert!(futures::poll!(&mut connected).is_pending());
            let mut client = ClientOptions::new().open(name)?;
            connected.await?;
            let busy = ClientOptions::new().open(name).unwrap_err();
            assert_eq!(busy.raw_os_error(), Some(ERROR_PIPE_BUSY as i32));
            client.write_u8(number).await?;
            assert_eq!(server.read_u8().await?, number);
            server.disconnect()?;
        }
        Ok(())
    });
}

#[test]
fn messages_keep_their_boundaries_through_the_readiness_methods() {
    with_name(async |name| {
        let server = (ServerOptions::new().pipe_mode(PipeMode::Message)).create(name)?;
        let client = (ClientOptions::new().pipe_mode(PipeMode::Message)).open(name)?;
        server.connect().await?;
        assert_eq!(
            client.try_read(&mut [0]).unwrap_err().kind(),
            ErrorKind::WouldBlock
        );
        let messages: [&[u8]; 2] = [b"one", b"and two"];
        for message in messages {
            let write = || server.try_write(message);
            assert_eq!(
                server.async_io(Interest::WRITABLE, write).await?,
                message.len()
            );
        }
        for message in messages {
            let mut received = Vec::with_capacity(64);
            let read = || client.try_read_buf(&mut received);
            client.async_io(Interest::READABLE, read).await?;
            assert_eq!(received, message);
        }
        Ok(())
    });
}

#[test]
fn settings_reach_the_system() {
    with_name(async |name| {
        let mut options = ServerOptions::new();
        options.pipe_mode(PipeMode::Message).max_instances(7);
        options.in_buffer_size(4096).out_buffer_size(8192);
        let server = options.first_pipe_instance(true).create(name)?;
        let info = server.info()?;
        assert_eq!((info.end, info.mode), (PipeEnd::Server, PipeMode::Message));
        assert_eq!((info.in_buffer_size, info.out_buffer_size), (4096, 8192));
        assert_eq!(info.max_instances, 7);
        assert_eq!(
            ClientOptions::new().open(name)?.info()?.end,
            PipeEnd::Client
        );
        Ok(())
    });
}

#[test]
fn only_one_instance_can_be_the_first() {
    with_name(async |name| {
        let mut options = ServerOptions::new();
        let _first = options.first_pipe_instance(true).create(name)?;
        assert_eq!(
            options.create(name).unwrap_err().kind(),
            ErrorKind::PermissionDenied
        );
        Ok(())
    });
}

#[test]
fn bad_names_and_directions_are_refused() {
    with_name(async |name| {
        let refusal = |name| ClientOptions::new().open(name).unwrap_err().kind();
        assert_eq!(refusal(name), ErrorKind::NotFound);
        assert_eq!(refusal("a\0b"), ErrorKind::InvalidInput);
        let _server = ServerOptions::new().access_inbound(false).create(name)?;
        assert_eq!(refusal(name), ErrorKind::PermissionDenied);
        ClientOptions::new().write(false).open(name).map(drop)
    });
}

#[test]
fn both_ends_have_the_auto_traits_of_tokios() {
    fn has_all<T: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe>() {}
    has_all::<(NamedPipeServer, NamedPipeClient)>();
}

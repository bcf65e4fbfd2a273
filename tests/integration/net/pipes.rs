//! Anonymous pipes and FIFOs.

use std::fs::File;
use std::io::{ErrorKind, IoSlice, IoSliceMut, Write};
use std::os::fd::{AsRawFd, OwnedFd};
use std::path::{Path, PathBuf};

use filch::io::{AsyncReadExt, AsyncWriteExt};
use filch::net::unix::pipe::{self, OpenOptions, Receiver, Sender};

use super::{run, stays_asleep};

fn fifo(folder: &Path) -> PathBuf {
    let path = folder.join("fifo");
    let name = std::ffi::CString::new(path.to_str().unwrap()).unwrap();
    // SAFETY: the name ends with a zero byte, and outlives the call.
    assert_eq!(unsafe { libc::mkfifo(name.as_ptr(), 0o600) }, 0);
    path
}

#[test]
fn a_pipe_carries_more_than_it_holds_and_shutdown_ends_it() {
    run(1, async {
        let (mut sender, mut receiver) = pipe::pipe()?;
        let data: Vec<u8> = (0..1_000_000_u32).map(|n| (n % 251) as u8).collect();
        let mut received = Vec::new();
        let send = async {
            sender.write_all(&data).await?;
            sender.shutdown().await
        };
        futures::try_join!(send, receiver.read_to_end(&mut received))?;
        assert!(received == data);
        assert_eq!(
            sender.write(b"x").await.unwrap_err().kind(),
            ErrorKind::BrokenPipe
        );
        Ok(())
    });
}

#[test]
fn the_try_methods_move_what_there_is_room_for() {
    run(1, async {
        let (sender, receiver) = pipe::pipe()?;
        assert_eq!(
            receiver.try_read(&mut [0]).unwrap_err().kind(),
            ErrorKind::WouldBlock
        );
        sender.writable().await?;
        assert_eq!(sender.try_write(b"a")?, 1);
        assert_eq!(
            sender.try_write_vectored(&[b"b", b"c"].map(|b| IoSlice::new(b)))?,
            2
        );
        receiver.readable().await?;
        let (mut first, mut rest) = ([0], Vec::with_capacity(8));
        receiver.try_read_vectored(&mut [IoSliceMut::new(&mut first)])?;
        receiver.try_read_buf(&mut rest)?;
        assert_eq!((&first, &rest[..]), (b"a", &b"bc"[..]));
        drop(receiver);
        assert_eq!(
            sender.try_write(b"x").unwrap_err().kind(),
            ErrorKind::BrokenPipe
        );
        Ok(())
    });
}

#[cfg(target_os = "linux")]
#[test]
fn a_fifo_reader_waits_again_when_a_new_writer_comes() {
    run(1, async {
        let folder = tempfile::tempdir()?;
        let path = fifo(folder.path());
        let mut receiver = OpenOptions::new().open_receiver(&path)?;
        drop(OpenOptions::new().open_sender(&path)?);
        assert_eq!(receiver.read(&mut [0]).await?, 0);
        let mut sender = OpenOptions::new().open_sender(&path)?;
        let mut read = Box::pin(receiver.read_u8());
        stays_asleep(&mut read).await;
        sender.write_u8(7).await?;
        assert_eq!(read.await?, 7);
        Ok(())
    });
}

#[test]
fn a_fifo_needs_a_reader_unless_it_is_opened_both_ways() {
    run(1, async {
        let folder = tempfile::tempdir()?;
        let path = fifo(folder.path());
        let refused = OpenOptions::new().open_sender(&path).unwrap_err();
        assert_eq!(refused.raw_os_error(), Some(libc::ENXIO));
        #[cfg(target_os = "linux")]
        OpenOptions::new()
            .read_write(true)
            .open_sender(&path)?
            .write_u8(1)
            .await?;
        Ok(())
    });
}

#[test]
fn the_wrong_kind_of_file_or_the_wrong_end_is_refused() {
    run(1, async {
        let mut file = tempfile::NamedTempFile::new()?;
        file.write_all(b"no pipe")?;
        let (reader, writer) = std::io::pipe()?;
        let errors = [
            OpenOptions::new().open_receiver(file.path()).unwrap_err(),
            Receiver::from_file(File::open(file.path())?).unwrap_err(),
            Receiver::from_owned_fd(writer.into()).unwrap_err(),
            Sender::from_owned_fd(reader.into()).unwrap_err(),
        ];
        assert_eq!(
            errors.map(|error| error.kind()),
            [ErrorKind::InvalidInput; 4]
        );
        Ok(())
    });
}

#[test]
fn a_descriptor_comes_back_in_the_mode_asked_for() {
    // SAFETY: the call takes no pointer.
    let blocks =
        |fd: OwnedFd| unsafe { libc::fcntl(fd.as_raw_fd(), libc::F_GETFL) } & libc::O_NONBLOCK == 0;
    run(1, async move {
        let (sender, receiver) = pipe::pipe()?;
        assert!(blocks(sender.into_blocking_fd()?));
        assert!(!blocks(receiver.into_nonblocking_fd()?));
        Ok(())
    });
}

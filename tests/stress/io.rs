//! Steps that send bytes through sockets and files, and check each one that comes out.

use std::io::SeekFrom;

use fastrand::Rng;
use filch::fs::File;
use filch::io::{self, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use filch::net::{TcpListener, TcpStream, UnixStream};
use filch::sync::OwnedSemaphorePermit;
use socket2::SockRef;

use crate::ledger::{Kind, probe};
use crate::program::{Program, skewed};

/// Enough to fill a socket's buffers several times.
const MOST_BYTES: usize = 1 << 20;

pub(crate) async fn tcp(program: &mut Program, fuel: usize) -> Option<()> {
    let permit = descriptors(program)?;
    let pair = async {
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        let connect = TcpStream::connect(listener.local_addr()?);
        let ((reader, _), writer) = filch::try_join!(listener.accept(), connect)?;
        writer.set_nodelay(true)?;
        // The reader closes last, and with a reset, so that no port is left in TIME_WAIT.
        SockRef::from(&reader).set_linger(Some(std::time::Duration::ZERO))?;
        io::Result::Ok((reader, writer))
    };
    let (reader, writer) = program.round.unless_closing(pair.await)?;
    transfer(program, fuel, reader, writer, permit).await
}

pub(crate) async fn unix(program: &mut Program, fuel: usize) -> Option<()> {
    let permit = descriptors(program)?;
    let (reader, writer) = program.round.unless_closing(UnixStream::pair())?;
    transfer(program, fuel, reader, writer, permit).await
}

/// Writes a file, and reads it back through the same `File` or after dropping that.
pub(crate) async fn file(program: &mut Program, fuel: usize) -> Option<()> {
    let _permit = descriptors(program)?;
    let bytes = message(program, fuel);
    let rng = &mut program.rng;
    let received = async {
        let on_disk = tempfile::tempfile()?;
        let mut file = File::from_std(on_disk.try_clone()?);
        write_in_pieces(&mut file, &bytes, rng).await?;
        if rng.bool() {
            drop(file);
            file = File::from_std(on_disk);
        }
        file.seek(SeekFrom::Start(0)).await?;
        read_in_pieces(file, bytes.len(), rng).await
    };
    let received = program.round.unless_closing(received.await)?;
    assert!(
        received == bytes,
        "a file has other bytes than were written"
    );
    Some(())
}

/// Has another task write, while this one reads to the end.
async fn transfer(
    program: &mut Program,
    fuel: usize,
    reader: impl AsyncRead + Unpin,
    mut writer: impl AsyncWrite + Unpin + Send + 'static,
    permit: OwnedSemaphorePermit,
) -> Option<()> {
    let bytes = message(program, fuel);
    let (sent, mut rng) = (bytes.clone(), program.rng.fork());
    let writing = filch::spawn(probe(Kind::Future, async move {
        write_in_pieces(&mut writer, &sent, &mut rng).await?;
        io::Result::Ok(permit)
    }));
    let received = read_in_pieces(reader, bytes.len(), &mut program.rng).await;
    let round = &program.round;
    let _permit = round.unless_closing(round.output(writing.await)?)?;
    let received = round.unless_closing(received)?;
    assert!(received == bytes, "other bytes arrived than were sent");
    Some(())
}

async fn write_in_pieces(
    writer: &mut (impl AsyncWrite + Unpin),
    bytes: &[u8],
    rng: &mut Rng,
) -> io::Result<()> {
    for piece in bytes.chunks(bytes.len().div_ceil(skewed(rng, 32))) {
        writer.write_all(piece).await?;
        if rng.bool() {
            filch::task::yield_now().await;
        }
    }
    Ok(())
}

async fn read_in_pieces(
    mut reader: impl AsyncRead + Unpin,
    expected: usize,
    rng: &mut Rng,
) -> io::Result<Vec<u8>> {
    let mut received = Vec::new();
    let mut piece = vec![0; (2 * expected).div_ceil(skewed(rng, 64))];
    loop {
        match reader.read(&mut piece).await? {
            0 => return Ok(received),
            count => received.extend_from_slice(&piece[..count]),
        }
    }
}

fn message(program: &mut Program, fuel: usize) -> Vec<u8> {
    let mut bytes = vec![0; program.up_to((fuel * 1024).min(MOST_BYTES))];
    program.rng.fill(&mut bytes);
    bytes
}

fn descriptors(program: &Program) -> Option<OwnedSemaphorePermit> {
    program.round.descriptors.clone().try_acquire_owned().ok()
}

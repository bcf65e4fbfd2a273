//! Steps that send bytes through sockets and files, and check each one that comes out.

use std::io::SeekFrom;
use std::sync::Arc;

use fastrand::Rng;
use filch::fs::File;
use filch::io::{self, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use filch::net::{TcpListener, TcpStream, UdpSocket, UnixStream};
use filch::sync::OwnedSemaphorePermit;
use socket2::SockRef;

use crate::ledger::{Kind, probe};
use crate::program::{Program, skewed};
use crate::round::Round;

/// Enough to fill a socket's buffers several times.
const MOST_BYTES: usize = 1 << 20;

/// The bytes of a message, at most, for each unit of fuel.
const BYTES_PER_FUEL: usize = 1024;

/// So few that no buffer overflows, and loopback loses none.
const MOST_DATAGRAMS_IN_FLIGHT: usize = 8;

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

/// Has another task echo datagrams. Each must come back once and whole, in any order.
pub(crate) async fn udp(program: &mut Program, fuel: usize) -> Option<()> {
    async fn echo(socket: &UdpSocket, round: &Round) -> Option<()> {
        let mut buffer = [0; BYTES_PER_FUEL];
        loop {
            let (count, sender) = round.unless_closing(socket.recv_from(&mut buffer).await)?;
            round.unless_closing(socket.send_to(&buffer[..count], sender).await)?;
        }
    }

    let (permit, round) = (descriptors(program)?, program.round.clone());
    let bind = || UdpSocket::bind("127.0.0.1:0");
    let (ours, theirs) = round.unless_closing(filch::try_join!(bind(), bind()))?;
    round.unless_closing(ours.connect(theirs.local_addr().unwrap()).await)?;
    // They close together, so that nothing is sent to a port that has passed to somebody else.
    let sockets = Arc::new((ours, theirs, permit));
    let shared = sockets.clone();
    let echoing = probe(Kind::Future, async move { echo(&shared.1, &round).await });
    let _echoing = filch::task::AbortOnDrop::new(filch::spawn(echoing));

    let mut buffer = [0; BYTES_PER_FUEL];
    for _ in 0..program.up_to(fuel.min(50)) {
        let count = program.up_to(MOST_DATAGRAMS_IN_FLIGHT);
        let mut in_flight = Vec::from_iter((0..count).map(|_| message(program, 1)));
        let (socket, round) = (&sockets.0, &program.round);
        for datagram in &in_flight {
            round.unless_closing(socket.send(datagram).await)?;
        }
        while !in_flight.is_empty() {
            let received = round.unless_closing(socket.recv(&mut buffer).await)?;
            let index = in_flight
                .iter()
                .position(|sent| *sent == buffer[..received]);
            in_flight.swap_remove(index.expect("a datagram arrived that was not sent"));
        }
    }
    Some(())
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
pub(crate) async fn transfer(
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
    let mut bytes = vec![0; program.up_to((fuel * BYTES_PER_FUEL).min(MOST_BYTES))];
    program.rng.fill(&mut bytes);
    bytes
}

/// Leave to open a few descriptors, unless too many steps have it already.
pub(crate) fn descriptors(program: &Program) -> Option<OwnedSemaphorePermit> {
    program.round.descriptors.clone().try_acquire_owned().ok()
}

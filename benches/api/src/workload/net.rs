//! Sockets on loopback and pipes, and copies between them and files.

use std::path::PathBuf;

use anyhow::Result;
use tokio::fs::File;
use tokio::io::{self, AsyncReadExt, AsyncWriteExt};
use tokio::net::unix::pipe;
use tokio::net::{TcpListener, TcpStream, UdpSocket, UnixStream};

use super::Place::{CurrentThread, Main, Task};
use super::io::{BYTE, MIB, ask, bulk, drain, echo, feed};
use super::{Rows, sum_of_tasks};
use crate::file_system::FileSystem::Disk;
use crate::sample::{Sample, Stopwatch};

const ANY_PORT: &str = "127.0.0.1:0";

pub(super) fn add(rows: &mut Rows) {
    rows.area = "net";
    rows.add("tcp_round_trips", &[Task, CurrentThread], || {
        tcp_round_trips(1, 4_000)
    });
    rows.add("tcp_round_trips_on_64", &[Task], || {
        tcp_round_trips(64, 100)
    });
    rows.add("tcp_connect", &[Task, Main], || tcp_connect(800));
    rows.add("tcp_bulk", &[Task], || async {
        let (writer, reader) = connection().await?;
        bulk(writer, reader, 160 * MIB).await
    });
    rows.add("udp_round_trips", &[Task], || udp_round_trips(5_000));
    rows.add("unix_bulk", &[Task, CurrentThread], || async {
        let (writer, reader) = UnixStream::pair()?;
        bulk(writer, reader, 200 * MIB).await
    });
    rows.add("pipe_bulk", &[Task], || async {
        let (writer, reader) = pipe::pipe()?;
        bulk(writer, reader, 100 * MIB).await
    });

    rows.area = "copy";
    rows.add("proxy_bulk", &[Task, CurrentThread], || async {
        let (writer, reader) = proxied_connection().await?;
        bulk(writer, reader, 64 * MIB).await
    });
    rows.add("proxy_round_trips", &[Task], || proxy_round_trips(2_000));
    rows.add_on(Disk, "socket_to_file", Task, socket_to_file);
    rows.add_on(Disk, "file_to_socket", Task, file_to_socket);
}

async fn connection() -> Result<(TcpStream, TcpStream)> {
    let listener = TcpListener::bind(ANY_PORT).await?;
    let near = TcpStream::connect(listener.local_addr()?).await?;
    let (far, _) = listener.accept().await?;
    near.set_nodelay(true)?;
    far.set_nodelay(true)?;
    Ok((near, far))
}

async fn proxied_connection() -> Result<(TcpStream, TcpStream)> {
    let (near, mut inbound) = connection().await?;
    let (mut outbound, far) = connection().await?;
    tokio::spawn(async move { io::copy_bidirectional(&mut inbound, &mut outbound).await });
    Ok((near, far))
}

async fn tcp_round_trips(connections: u64, count: u64) -> Result<Sample> {
    let mut clients = Vec::new();
    for _ in 0..connections {
        let (near, far) = connection().await?;
        tokio::spawn(echo(far));
        clients.push(near);
    }
    let watch = Stopwatch::start();
    let client = |_| ask(clients.pop().expect("there is one for each task"), count);
    assert_eq!(
        sum_of_tasks(connections, client).await?,
        connections * count
    );
    Ok(watch.stop())
}

async fn proxy_round_trips(count: u64) -> Result<Sample> {
    let (near, far) = proxied_connection().await?;
    tokio::spawn(echo(far));
    let watch = Stopwatch::start();
    ask(near, count).await?;
    Ok(watch.stop())
}

async fn tcp_connect(count: u64) -> Result<Sample> {
    let listener = TcpListener::bind(ANY_PORT).await?;
    let address = listener.local_addr()?;
    tokio::spawn(async move {
        while let Ok((mut stream, _)) = listener.accept().await {
            tokio::spawn(async move { stream.write_u8(BYTE).await });
        }
    });
    let watch = Stopwatch::start();
    for _ in 0..count {
        assert_eq!(TcpStream::connect(address).await?.read_u8().await?, BYTE);
    }
    Ok(watch.stop())
}

async fn udp_round_trips(count: u64) -> Result<Sample> {
    let (near, far) = (
        UdpSocket::bind(ANY_PORT).await?,
        UdpSocket::bind(ANY_PORT).await?,
    );
    near.connect(far.local_addr()?).await?;
    tokio::spawn(async move {
        let mut message = [0; 8];
        while let Ok((length, sender)) = far.recv_from(&mut message).await {
            far.send_to(&message[..length], sender).await.unwrap();
        }
    });
    let (mut answer, watch) = ([0; 8], Stopwatch::start());
    for number in 0..count {
        near.send(&number.to_le_bytes()).await?;
        near.recv(&mut answer).await?;
        assert_eq!(u64::from_le_bytes(answer), number);
    }
    Ok(watch.stop())
}

const FILE_LENGTH: usize = 24 * MIB;

async fn socket_to_file(folder: PathBuf) -> Result<Sample> {
    let ((near, mut far), path) = (connection().await?, folder.join("upload"));
    let (mut file, watch) = (File::create(&path).await?, Stopwatch::start());
    tokio::spawn(feed(near, FILE_LENGTH));
    io::copy(&mut far, &mut file).await?;
    let sample = watch.stop();
    assert!(std::fs::read(path)? == vec![BYTE; FILE_LENGTH]);
    Ok(sample)
}

async fn file_to_socket(folder: PathBuf) -> Result<Sample> {
    let ((mut near, far), path) = (connection().await?, folder.join("download"));
    std::fs::write(&path, vec![BYTE; FILE_LENGTH])?;
    let (mut file, watch) = (File::open(path).await?, Stopwatch::start());
    let drained = tokio::spawn(drain(far, FILE_LENGTH));
    io::copy(&mut file, &mut near).await?;
    near.shutdown().await?;
    drained.await??;
    Ok(watch.stop())
}

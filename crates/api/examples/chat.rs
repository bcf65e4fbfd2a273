//! A chat server: each line that a client sends goes to all the others. Ctrl-C stops it, once the
//! clients have had the lines that were on their way.
//!
//! ```text
//! cargo run --example chat
//! nc 127.0.0.1 6142          # in two other terminals
//! ```

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use clap::Parser;
use filch::io::{self, AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader, BufWriter};
use filch::net::tcp::{ReadHalf, WriteHalf};
use filch::net::{TcpListener, TcpStream};
use filch::sync::broadcast::{self, error::RecvError};
use filch::task::JoinSet;
use filch::{signal, time};

/// A longer line is passed on in pieces, so that no client can fill the server's memory.
const LONGEST_LINE: u64 = 4096;
/// How many lines a slow client may fall behind before it misses some.
const BACKLOG: usize = 1024;
/// How long shutdown waits for clients that do not read.
const GRACE: Duration = Duration::from_secs(5);

/// Passes each client's lines to all the others.
#[derive(Parser)]
struct Args {
    /// The address to listen on. Port 0 takes any free port.
    #[arg(long, default_value = "127.0.0.1:6142")]
    listen: String,
}

#[derive(Clone)]
struct Line {
    from: SocketAddr,
    text: Arc<str>,
}

#[filch::main]
async fn main() -> anyhow::Result<()> {
    let Args { listen } = Args::parse();
    let listener = TcpListener::bind(&listen)
        .await
        .with_context(|| format!("cannot listen on {listen}"))?;
    println!("listening on {}", listener.local_addr()?);

    let room = broadcast::Sender::new(BACKLOG);
    let mut clients = JoinSet::new();
    let mut ctrl_c = std::pin::pin!(signal::ctrl_c());
    loop {
        filch::select! {
            biased;
            pressed = &mut ctrl_c => break pressed?,
            Some(_) = clients.join_next() => {}
            accepted = listener.accept() => match accepted {
                Ok((stream, peer)) => {
                    clients.spawn(serve(stream, peer, room.downgrade(), room.subscribe()));
                }
                Err(error) => {
                    // The process may be out of descriptors until a client leaves.
                    eprintln!("cannot accept: {error}");
                    time::sleep(Duration::from_millis(100)).await;
                }
            },
        }
    }

    // The clients hold only weak senders, so this closes the room.
    drop((listener, room));
    if time::timeout(GRACE, clients.join_all()).await.is_err() {
        eprintln!("some clients were cut off");
    }
    println!("stopped");
    Ok(())
}

/// Serves one client, until it leaves or the room closes.
async fn serve(
    mut stream: TcpStream,
    peer: SocketAddr,
    room: broadcast::WeakSender<Line>,
    lines: broadcast::Receiver<Line>,
) {
    let (reader, writer) = stream.split();
    let mut hearing = std::pin::pin!(hear(reader, peer, room));
    let outcome = filch::select! {
        left = &mut hearing => left,
        told = tell(writer, peer, lines) => {
            // Closing over unread input would reset the connection and could discard the last
            // lines, so give the client a moment to hang up first.
            let _ = time::timeout(GRACE / 5, hearing).await;
            told
        }
    };
    if let Err(error) = outcome {
        eprintln!("{peer}: {error}");
    }
}

/// Passes the client's lines to the room.
async fn hear(
    reader: ReadHalf<'_>,
    from: SocketAddr,
    room: broadcast::WeakSender<Line>,
) -> io::Result<()> {
    let mut reader = BufReader::new(reader);
    let mut bytes = Vec::new();
    loop {
        bytes.clear();
        let mut bounded = (&mut reader).take(LONGEST_LINE);
        if bounded.read_until(b'\n', &mut bytes).await? == 0 {
            return Ok(());
        }
        let text = String::from_utf8_lossy(&bytes).trim_end().into();
        if let Some(room) = room.upgrade() {
            // Sending fails only when nobody is left to hear.
            let _ = room.send(Line { from, text });
        }
    }
}

/// Passes the room's lines to the client, then says goodbye.
async fn tell(
    writer: WriteHalf<'_>,
    peer: SocketAddr,
    mut lines: broadcast::Receiver<Line>,
) -> io::Result<()> {
    let mut writer = BufWriter::new(writer);
    let mut next = format!("* welcome, {peer}\n");
    loop {
        writer.write_all(next.as_bytes()).await?;
        if lines.is_empty() {
            writer.flush().await?;
        }
        next = match lines.recv().await {
            Ok(Line { from, .. }) if from == peer => String::new(),
            Ok(Line { from, text }) => format!("{from}: {text}\n"),
            Err(RecvError::Lagged(count)) => format!("* you missed {count} lines\n"),
            Err(RecvError::Closed) => break,
        };
    }
    writer.write_all(b"* the server is stopping\n").await?;
    writer.shutdown().await
}

//! The server of docs/guide.md, which answers each line with the next ticket number. Ctrl-C stops
//! it, and every ticket that was issued still reaches its client.
//!
//! ```text
//! cargo run --example tickets
//! cargo test --example tickets --features sim
//! ```

use filch::io::{self, AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader, BufWriter};
use filch::net::{TcpListener, TcpStream};
use filch::signal::ctrl_c;
use filch::sync::{mpsc, oneshot, watch};
use filch::task::JoinSet;
use filch::time::{Duration, sleep, timeout};

/// A client that says nothing for this long is disconnected.
const IDLE_LIMIT: Duration = Duration::from_secs(60);
/// The bytes that one connection may send, so that an endless line cannot fill the memory.
const INPUT_LIMIT: u64 = 1 << 20;
/// How long a shutdown waits for requests that are under way.
const GRACE: Duration = Duration::from_secs(5);

/// A request for a ticket is the channel on which to send it.
type Request = oneshot::Sender<u64>;

/// Issues tickets until nobody can ask any more, and returns how many.
async fn issue_tickets(mut requests: mpsc::Receiver<Request>) -> u64 {
    let mut issued = 0;
    while let Some(reply) = requests.recv().await {
        // This stands for a write to a database.
        sleep(Duration::from_millis(1)).await;
        issued += 1;
        let _ = reply.send(issued);
    }
    issued
}

/// Answers one client, until it leaves or the server stops.
async fn answer(
    mut stream: TcpStream,
    requests: mpsc::Sender<Request>,
    mut stopping: watch::Receiver<()>,
) -> io::Result<()> {
    let (reader, writer) = stream.split();
    let mut lines = BufReader::new(reader).take(INPUT_LIMIT).lines();
    let mut writer = BufWriter::new(writer);
    loop {
        let line = filch::select! {
            line = timeout(IDLE_LIMIT, lines.next_line()) => line??,
            _ = stopping.changed() => None,
        };
        let Some(name) = line else { return Ok(()) };

        // This part is outside the `select!`, so a stop does not cancel it.
        let (reply, ticket) = oneshot::channel();
        requests.send(reply).await.map_err(io::Error::other)?;
        let ticket = ticket.await.map_err(io::Error::other)?;
        let text = format!("{ticket} {name}\n");
        writer.write_all(text.as_bytes()).await?;
        writer.flush().await?;
    }
}

/// Serves until `stop` is ready, and returns how many tickets were issued.
async fn serve(listener: TcpListener, stop: impl Future) -> io::Result<u64> {
    let (requests, queue) = mpsc::channel(64);
    let issuer = filch::spawn(issue_tickets(queue));
    let (running, stopping) = watch::channel(());
    let mut clients = JoinSet::new();
    let mut stop = std::pin::pin!(stop);
    loop {
        filch::select! {
            _ = &mut stop => break,
            // Taking the results keeps the set from growing. One client's error ends only its task.
            Some(_) = clients.join_next() => {}
            accepted = listener.accept() => match accepted {
                Ok((stream, _)) => {
                    clients.spawn(answer(stream, requests.clone(), stopping.clone()));
                }
                // The process may be out of descriptors until a client leaves.
                Err(_) => sleep(Duration::from_millis(100)).await,
            },
        }
    }

    // 1. Refuse new connections, and tell the clients' tasks to stop.
    drop((listener, running));
    // 2. Wait for them. At the time-out the set is dropped, which aborts the rest.
    let _ = timeout(GRACE, clients.join_all()).await;
    // 3. With the last sender gone, the issuer ends.
    drop(requests);
    Ok(issuer.await?)
}

#[filch::main]
async fn main() -> io::Result<()> {
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    println!("listening on {}", listener.local_addr()?);
    let stop = async { ctrl_c().await.expect("cannot listen for Ctrl-C") };
    let issued = serve(listener, stop).await?;
    println!("stopped after {issued} tickets");
    Ok(())
}

#[cfg(all(test, feature = "sim"))]
mod tests {
    use super::*;

    /// Asks for one ticket after another until the connection ends, and returns how many came.
    async fn collect_tickets(stream: TcpStream) -> u64 {
        let (mut stream, mut received) = (BufReader::new(stream), 0);
        while stream.write_all(b"ann\n").await.is_ok()
            && matches!(stream.read_line(&mut String::new()).await, Ok(1..))
        {
            received += 1;
        }
        received
    }

    #[filch::test(seeds = 200)]
    async fn a_shutdown_loses_no_ticket() -> io::Result<()> {
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        let mut clients = JoinSet::new();
        for _ in 0..3 {
            let stream = TcpStream::connect(listener.local_addr()?).await?;
            clients.spawn(collect_tickets(stream));
        }

        // The seed chooses the moment of the stop.
        let stop = sleep(Duration::from_micros(filch::sim::random() % 20_000));
        let issued = serve(listener, stop).await?;

        let received: u64 = clients.join_all().await.iter().sum();
        assert!(received == issued, "a ticket was lost");
        Ok(())
    }
}

//! A TCP proxy: every connection is relayed to one upstream server, in both directions.
//!
//! ```text
//! cargo run --example proxy -- 127.0.0.1:8080 --listen 127.0.0.1:8081
//! ```

use std::time::Duration;

use anyhow::Context;
use clap::Parser;
use filch::io;
use filch::net::{TcpListener, TcpStream};

/// Relays TCP connections to another server.
#[derive(Parser)]
struct Args {
    /// The server to relay to, as host:port.
    upstream: String,
    /// The address to listen on. Port 0 takes any free port.
    #[arg(long, default_value = "127.0.0.1:8081")]
    listen: String,
}

#[filch::main]
async fn main() -> anyhow::Result<()> {
    let Args { upstream, listen } = Args::parse();
    let listener = TcpListener::bind(&listen)
        .await
        .with_context(|| format!("cannot listen on {listen}"))?;
    println!("listening on {}", listener.local_addr()?);

    loop {
        match listener.accept().await {
            Ok((client, peer)) => {
                let upstream = upstream.clone();
                filch::spawn(async move {
                    if let Err(error) = relay(client, &upstream).await {
                        eprintln!("{peer}: {error:#}");
                    }
                });
            }
            Err(error) => {
                // The process may be out of descriptors until a client leaves.
                eprintln!("cannot accept: {error}");
                filch::time::sleep(Duration::from_millis(100)).await;
            }
        }
    }
}

/// When one side stops sending, the other is told so and may still answer.
async fn relay(mut client: TcpStream, upstream: &str) -> anyhow::Result<()> {
    let mut server = TcpStream::connect(upstream)
        .await
        .with_context(|| format!("cannot connect to {upstream}"))?;
    client.set_nodelay(true)?;
    server.set_nodelay(true)?;
    io::copy_bidirectional(&mut client, &mut server).await?;
    Ok(())
}

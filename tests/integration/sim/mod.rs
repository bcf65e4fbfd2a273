//! The simulator, and the paused clock.

mod any_test;
mod determinism;
mod distributed_bugs;
mod failures;
mod hosts;
mod network;
mod paused_clock;
mod planted_bugs;
mod shrinking;

use filch::net::{TcpListener, TcpStream};
use filch::sim::Host;
use filch::time::{Duration, sleep};

const MILLISECOND: Duration = Duration::from_millis(1);
const DAY: Duration = Duration::from_secs(24 * 60 * 60);

/// Starts a host that echoes on port 7, and waits until it does.
async fn echo_server(name: &str) -> Host {
    let host = Host::start(name, || async {
        let listener = TcpListener::bind("0.0.0.0:7").await.unwrap();
        loop {
            let (mut reader, mut writer) = listener.accept().await.unwrap().0.into_split();
            filch::spawn(async move { filch::io::copy(&mut reader, &mut writer).await });
        }
    });
    sleep(MILLISECOND).await;
    host
}

async fn round_trip(stream: &mut TcpStream) -> std::io::Result<()> {
    let mut echo = [0; 4];
    stream.write_all(b"ping").await?;
    stream.read_exact(&mut echo).await?;
    assert_eq!(&echo, b"ping");
    Ok(())
}

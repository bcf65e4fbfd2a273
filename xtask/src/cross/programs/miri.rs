//! The program whose system calls are traced. Its argument names a file that it may write.

use std::time::Duration;

use tokio::io::{self, AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::Builder;
use tokio::{fs, sync::oneshot, time};

fn main() -> io::Result<()> {
    println!("begun");
    let path = std::env::args().nth(1).expect("a path is given");
    for mut builder in [Builder::new_current_thread(), Builder::new_multi_thread()] {
        builder.enable_all().build()?.block_on(relay(&path))?;
    }
    Ok(())
}

/// Passes a line through a channel, a socket and a file to stdout.
async fn relay(path: &str) -> io::Result<()> {
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let mut client = TcpStream::connect(listener.local_addr()?).await?;
    let (sender, receiver) = oneshot::channel();
    tokio::spawn(async move { client.write_all(receiver.await.unwrap()).await });
    time::sleep(Duration::from_millis(5)).await;
    sender.send(b"echoed\n".as_slice()).unwrap();

    let mut line = Vec::new();
    listener.accept().await?.0.read_to_end(&mut line).await?;
    let mut file = fs::File::create(path).await?;
    file.write_all(&line).await?;
    file.flush().await?;
    assert_eq!(fs::read(path).await?, line);

    let mut stdout = io::stdout();
    io::copy(&mut fs::File::open(path).await?, &mut stdout).await?;
    stdout.flush().await
}

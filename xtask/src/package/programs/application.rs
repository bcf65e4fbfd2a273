//! The program of a project that knows only Tokio. It prints what it echoed through a socket, and the
//! name of a worker thread, which tells the runtimes apart.

use tokio::io::{self, AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::oneshot;
use tokio::time::{Duration, timeout};

#[tokio::main]
async fn main() -> io::Result<()> {
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let mut client = TcpStream::connect(listener.local_addr()?).await?;
    let (tell, thread) = oneshot::channel();
    tokio::spawn(async move {
        let _ = tell.send(std::thread::current().name().map(String::from));
        let (mut reader, mut writer) = listener.accept().await?.0.into_split();
        io::copy(&mut reader, &mut writer).await
    });

    client.write_all(b"hello").await?;
    client.shutdown().await?;
    let mut text = String::new();
    let read = timeout(Duration::from_secs(60), client.read_to_string(&mut text));
    let (read, thread) = tokio::join!(read, thread);
    read??;
    println!("{text} from {}", thread.unwrap().unwrap());
    Ok(())
}

//! The program of the new project: serves one request of its own, and prints the response.

use axum::{Router, routing::get};
use filch::io::{self, AsyncReadExt, AsyncWriteExt};
use filch::net::{TcpListener, TcpStream};
use filch::time::{Duration, timeout};

#[filch::main]
async fn main() -> io::Result<()> {
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let mut client = TcpStream::connect(listener.local_addr()?).await?;
    let app = Router::new().route("/", get(async || "hello"));
    filch::spawn(async { filch_hyper::serve(listener, app).await });

    let request = b"GET / HTTP/1.1\r\nconnection: close\r\n\r\n";
    client.write_all(request).await?;
    let mut text = String::new();
    timeout(Duration::from_secs(60), client.read_to_string(&mut text)).await??;
    print!("{text}");
    Ok(())
}

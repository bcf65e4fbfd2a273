//! A handler that disturbs a service: it shares the server's runtime, and has a connection of its own.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpListener;
use tokio::runtime::Runtime;
use tokio::task::JoinSet;

/// The time between two calls of the handler.
pub(crate) const PERIOD: Duration = Duration::from_millis(250);

const JOBS: usize = 2000;
const JOB: Duration = Duration::from_micros(30);
const BLOCK: Duration = Duration::from_millis(50);

#[derive(Clone, Copy)]
pub(crate) enum Habit {
    Burst,
    Blocking,
}

/// The client's end.
pub(crate) struct Neighbour {
    stream: TcpStream,
    calls: usize,
}

impl Neighbour {
    pub(crate) fn start(runtime: &Runtime, habit: Habit) -> Result<Neighbour> {
        let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0"))?;
        let stream = TcpStream::connect(listener.local_addr()?)?;
        stream.set_nodelay(true)?;
        stream.set_read_timeout(Some(crate::load::PATIENCE))?;
        runtime.spawn(serve(listener, habit));
        Ok(Neighbour { stream, calls: 0 })
    }

    /// Does not wait for the answer.
    pub(crate) fn call(&mut self) -> Result<()> {
        self.calls += 1;
        Ok(self.stream.write_all(&[0])?)
    }

    /// Fails unless every call has been answered, which it is once its work is done.
    pub(crate) fn finish(mut self) -> Result<()> {
        Ok(self.stream.read_exact(&mut vec![0; self.calls])?)
    }
}

async fn serve(listener: TcpListener, habit: Habit) -> Result<()> {
    let (mut stream, _) = listener.accept().await?;
    loop {
        let call = stream.read_u8().await?;
        match habit {
            Habit::Burst => {
                _ = JoinSet::from_iter((0..JOBS).map(|_| job()))
                    .join_all()
                    .await
            }
            Habit::Blocking => thread::sleep(BLOCK),
        }
        stream.write_u8(call).await?;
    }
}

async fn job() {
    let start = Instant::now();
    while start.elapsed() < JOB {}
}

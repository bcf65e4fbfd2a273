//! Counters in an actor, behind a line protocol: a line names a counter, and the answer is its next value.

use std::collections::HashMap;
use std::net::SocketAddr;

use anyhow::{Result, ensure};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{mpsc, oneshot};
use tokio::time::timeout;

use super::{Service, connect_tcp};
use crate::load::PATIENCE;

const MAILBOX: usize = 128;

type Increment = (String, oneshot::Sender<u64>);

pub(super) struct Store {
    stream: BufReader<TcpStream>,
    line: String,
    requests: u64,
}

impl Service for Store {
    async fn serve(listener: TcpListener) -> Result<()> {
        let (actor, mut mailbox) = mpsc::channel::<Increment>(MAILBOX);
        tokio::spawn(async move {
            let mut counters = HashMap::new();
            while let Some((key, reply)) = mailbox.recv().await {
                let counter = counters.entry(key).or_insert(0);
                *counter += 1;
                _ = reply.send(*counter);
            }
        });
        loop {
            tokio::spawn(answer(listener.accept().await?.0, actor.clone()));
        }
    }

    async fn connect(addr: SocketAddr, clients: usize) -> Result<Vec<Self>> {
        let mut stores = Vec::new();
        for id in 0..clients {
            stores.push(Store {
                stream: BufReader::new(connect_tcp(addr).await?),
                line: format!("counter {id}\n"),
                requests: 0,
            });
        }
        Ok(stores)
    }

    async fn request(&mut self) -> Result<()> {
        self.requests += 1;
        self.stream.write_all(self.line.as_bytes()).await?;
        let mut answer = String::new();
        self.stream.read_line(&mut answer).await?;
        let value = answer.trim_end().parse();
        ensure!(value == Ok(self.requests), "got {answer:?}");
        Ok(())
    }
}

async fn answer(stream: TcpStream, actor: mpsc::Sender<Increment>) -> Result<()> {
    stream.set_nodelay(true)?;
    let (reader, mut writer) = stream.into_split();
    let mut lines = BufReader::new(reader).lines();
    while let Some(key) = lines.next_line().await? {
        let ask = async {
            let (reply, value) = oneshot::channel();
            actor.send((key, reply)).await?;
            anyhow::Ok(value.await?)
        };
        let value = timeout(PATIENCE, ask).await??;
        writer.write_all(format!("{value}\n").as_bytes()).await?;
    }
    Ok(())
}

//! A replicated store on three hosts, with a bug that only a loss of power brings out.
//!
//! `cargo xtask patched run --package replicated-store` runs it on real sockets, where it passes,
//! and then in the simulator, which finds the bug.

mod log;
mod node;

use std::any::TypeId;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use clap::Parser;
use filch::sim::{self, Host, net};
use reqwest::Method;
use tokio::net::TcpListener;
use tokio::time::sleep;

use crate::log::Log;
use crate::node::{Node, call, client};

const PORT: u16 = 80;

/// Finds a planted bug in a replicated store, and shows that its correction holds.
#[derive(Parser)]
struct Cli {
    /// How many seeds to try
    #[arg(long, default_value = "2000")]
    seeds: u64,
}

fn main() -> Result<()> {
    let Cli { seeds } = Cli::parse();
    ensure!(
        TypeId::of::<TcpListener>() == TypeId::of::<filch::net::TcpListener>(),
        "this needs the drop-in: use `cargo xtask patched run --package replicated-store`"
    );

    let runtime = tokio::runtime::Runtime::new()?;
    (0..20).try_for_each(|_| runtime.block_on(on_real_sockets()))?;
    println!("20 ordinary runs pass");

    let Err(failure) = sim::explore(0..seeds, || with_faults(false)) else {
        bail!("no seed found the bug");
    };
    println!("{failure}");

    sim::explore(0..seeds, || with_faults(true))?;
    println!("the corrected version passes in the simulator");
    Ok(())
}

/// Writes through one node and reads through another. Either may be refused, but a write that was
/// acknowledged must be seen.
async fn write_then_read(writer: SocketAddr, meanwhile: impl Future, reader: SocketAddr) {
    let (client, patience) = (client(), Duration::from_secs(30));
    let written = call(&client, Method::PUT, writer, "store/stock/7", patience).await;
    meanwhile.await;
    let read = call(&client, Method::GET, reader, "store/stock", patience).await;
    if let (Ok(_), Ok(value)) = (written, read) {
        assert!(value == "7", "an acknowledged write is lost");
    }
}

async fn on_real_sockets() -> Result<()> {
    let (mut listeners, mut replicas) = (Vec::new(), Vec::new());
    for _ in 0..3 {
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        replicas.push(listener.local_addr()?);
        listeners.push(listener);
    }
    let (mut nodes, mut folders) = (tokio::task::JoinSet::new(), Vec::new());
    for listener in listeners {
        let folder = tempfile::tempdir()?;
        let node = Node {
            log: Arc::new(Mutex::new(Log::open(folder.path(), false)?)),
            replicas: replicas.clone(),
            client: client(),
        };
        nodes.spawn(node.serve(listener));
        folders.push(folder);
    }
    write_then_read(replicas[0], async {}, replicas[1]).await;
    Ok(())
}

async fn with_faults(is_corrected: bool) {
    const NAMES: [&str; 3] = ["ash", "birch", "cedar"];
    let hosts = NAMES.map(|name| {
        Host::start(name, move || async move {
            let log = Log::open(Host::current().disk().path(), is_corrected).unwrap();
            let listener = TcpListener::bind(("0.0.0.0", PORT)).await.unwrap();
            let mut replicas = Vec::new();
            for name in NAMES {
                replicas.extend(tokio::net::lookup_host((name, PORT)).await.unwrap());
            }
            let node = Node {
                log: Arc::new(Mutex::new(log)),
                replicas,
                client: client(),
            };
            node.serve(listener).await;
        })
    });
    sleep(Duration::from_millis(1)).await;

    let any = || sim::random() as usize % hosts.len();
    let cut_any_pair = || {
        let first = any();
        net::partition(&hosts[first], &hosts[(first + 1) % hosts.len()]);
    };
    cut_any_pair();
    let meanwhile = async {
        hosts[any()].restart();
        let unlucky = &hosts[any()];
        unlucky.power_off();
        unlucky.restart();
        cut_any_pair();
        sleep(Duration::from_millis(1)).await;
    };
    let [writer, reader] = [0, 1].map(|index| (hosts[index].ip(), PORT).into());
    write_then_read(writer, meanwhile, reader).await;
}

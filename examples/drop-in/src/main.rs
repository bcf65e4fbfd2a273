//! A gateway that asks a back end for several prices at once, and a client that asks the gateway.
//!
//! It is written for Tokio. Only `Cargo.toml` puts it, with axum and reqwest, on filch:
//!
//! ```sh
//! cargo run --manifest-path examples/drop-in/Cargo.toml
//! ```

use std::net::SocketAddr;
use std::time::Duration;

use anyhow::Result;
use axum::Router;
use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::routing::get;
use reqwest::Client;
use tokio::net::TcpListener;
use tokio::task::JoinSet;

#[tokio::main]
async fn main() -> Result<()> {
    let client = Client::builder()
        .no_proxy()
        .timeout(Duration::from_secs(30));
    let client = client.build()?;
    let shop = serve(Router::new().route("/price/{item}", get(price))).await?;
    let gateway = Router::new().route("/total/{items}", get(total));
    let gateway = serve(gateway.with_state((client.clone(), shop))).await?;

    for items in ["tea", "tea,cake,cake", "tea,moon"] {
        let response = client.get(format!("http://{gateway}/total/{items}"));
        let response = response.send().await?;
        println!("{items}: {}, {}", response.status(), response.text().await?);
    }
    let worker = tokio::spawn(async { std::thread::current() }).await?;
    println!("tasks run on {}", worker.name().unwrap_or("a worker"));
    Ok(())
}

/// Serves in the background, on a free port.
async fn serve(app: Router) -> Result<SocketAddr> {
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let addr = listener.local_addr()?;
    tokio::spawn(axum::serve(listener, app).into_future());
    Ok(addr)
}

async fn price(Path(item): Path<String>) -> Result<&'static str, StatusCode> {
    tokio::time::sleep(Duration::from_millis(10)).await; // As if it asked a database.
    match item.as_str() {
        "tea" => Ok("3"),
        "cake" => Ok("5"),
        _ => Err(StatusCode::NOT_FOUND),
    }
}

async fn total(
    State((client, shop)): State<(Client, SocketAddr)>,
    Path(items): Path<String>,
) -> Result<String, (StatusCode, &'static str)> {
    let mut prices = JoinSet::new();
    for item in items.split(',') {
        let asking = client.get(format!("http://{shop}/price/{item}")).send();
        prices.spawn(async {
            let price = asking.await?.error_for_status()?.text().await?;
            anyhow::Ok(price.parse::<u32>()?)
        });
    }
    match prices.join_all().await.into_iter().sum::<Result<u32>>() {
        Ok(sum) => Ok(format!("{sum} in all")),
        Err(_) => Err((StatusCode::BAD_GATEWAY, "an item has no price")),
    }
}

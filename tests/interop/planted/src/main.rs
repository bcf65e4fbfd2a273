//! A service as a user of Tokio writes it, with a bug behind most of its routes.
//! It knows nothing of the runtime below it.
//!
//! It takes its backend's URL, prints its own address, and runs until stdin closes. A line on stdin has it
//! shut down gracefully, which hangs. The tests find each line that a report must name by the comment at its end.

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::State;
use axum::routing::get;
use tokio::net::TcpListener;
use tokio::sync::{Barrier, Mutex, Notify, RwLock, Semaphore, mpsc};

struct Shop {
    stock: Mutex<u64>,
    ledger: Mutex<u64>,
    /// Makes a sale and a refund meet every time, as under load they would now and then.
    rush_hour: Barrier,
    cache: Mutex<u64>,
    prices: RwLock<u64>,
    audit: mpsc::Sender<&'static str>,
    metrics: mpsc::Sender<u64>,
    restocked: Notify,
    connections: Semaphore,
    settings: Mutex<u64>,
    printer: std::sync::Mutex<()>,
    client: reqwest::Client,
    backend: String,
    own_url: String,
}

type Shared = State<Arc<Shop>>;

#[tokio::main(worker_threads = 2)]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let address = listener.local_addr()?;
    let (audit, _never_read) = mpsc::channel(1);
    let (metrics, mut counts) = mpsc::channel(1);
    tokio::spawn(async move { while counts.recv().await.is_some() {} });
    let shop = Shop {
        stock: Mutex::new(0),
        ledger: Mutex::new(0),
        rush_hour: Barrier::new(2),
        cache: Mutex::new(0),
        prices: RwLock::new(0),
        audit,
        metrics,
        restocked: Notify::new(),
        connections: Semaphore::new(2),
        settings: Mutex::new(0),
        printer: std::sync::Mutex::new(()),
        client: reqwest::Client::builder().no_proxy().build()?,
        backend: (std::env::args().nth(1)).ok_or("usage: planted BACKEND_URL")?,
        own_url: format!("http://{address}"),
    };
    let app = Router::new()
        .route("/sell", get(sell))
        .route("/refund", get(refund))
        .route("/refresh", get(refresh))
        .route("/quote", get(quote))
        .route("/thumbnail", get(thumbnail))
        .route("/login", get(login))
        .route("/reindex", get(reindex))
        .route("/subscribe", get(subscribe))
        .route("/checkout", get(checkout))
        .route("/replicate", get(replicate))
        .route("/configure", get(configure))
        .route("/receipt", get(receipt))
        .route("/healthy", get(healthy))
        .route("/ping", get(async || "pong"))
        .with_state(Arc::new(shop));
    let server = tokio::spawn(axum::serve(listener, app).into_future());
    println!("{address}");
    let (shut_down, mut orders) = mpsc::unbounded_channel();
    std::thread::spawn(move || {
        std::io::stdin()
            .lines()
            .for_each(|_| _ = shut_down.send(()));
        // A worker may be stuck, so do not wait for it.
        std::process::exit(0)
    });
    orders.recv().await;
    // Nothing has told the server to stop.
    Ok(server.await??) // main joins
}

async fn sell(State(shop): Shared) {
    let mut stock = shop.stock.lock().await; // sell takes
    shop.rush_hour.wait().await;
    *shop.ledger.lock().await += 1; // sell wants
    *stock += 1;
}

async fn refund(State(shop): Shared) {
    let mut ledger = shop.ledger.lock().await; // refund takes
    shop.rush_hour.wait().await;
    *shop.stock.lock().await += 1; // refund wants
    *ledger += 1;
}

async fn refresh(State(shop): Shared) {
    let mut cache = shop.cache.lock().await; // refresh takes
    let reload = tokio::spawn(reload(shop.clone())); // refresh spawns
    *cache = reload.await.unwrap(); // refresh joins
}

async fn reload(shop: Arc<Shop>) -> u64 {
    *shop.cache.lock().await + 1 // reload wants
}

async fn quote(State(shop): Shared) -> String {
    let price = ask(&shop, &shop.backend).await; // quote asks
    format!("price: {price}")
}

async fn ask(shop: &Shop, url: &str) -> String {
    let response = shop.client.get(url).send().await; // ask sends
    response.unwrap().text().await.unwrap()
}

async fn thumbnail() -> String {
    let size = resize(); // thumbnail resizes
    format!("{size} bytes")
}

fn resize() -> usize {
    std::thread::sleep(Duration::from_secs(3600)); // resize blocks
    4096
}

async fn login(State(shop): Shared) {
    shop.audit.send("attempt").await.unwrap();
    shop.audit.send("success").await.unwrap(); // login sends
}

async fn reindex() {
    tokio::spawn(spin()); // reindex spawns
}

async fn spin() {
    loop {
        tokio::task::yield_now().await; // spin yields
    }
}

async fn subscribe(State(shop): Shared) {
    tokio::spawn(async move { shop.restocked.notified().await }); // subscribe spawns
}

async fn checkout(State(shop): Shared) -> String {
    let _connection = shop.connections.acquire().await; // checkout acquires
    ask(&shop, &shop.backend).await // checkout asks
}

async fn replicate() {
    let (to_primary, primary) = mpsc::channel(1); // replicate makes one
    let (to_replica, replica) = mpsc::channel(1); // replicate makes other
    tokio::spawn(forward(primary, to_replica));
    tokio::spawn(forward(replica, to_primary.clone()));
    to_primary.send(()).await.unwrap();
}

/// Sends each change on, with its acknowledgement.
async fn forward(mut from: mpsc::Receiver<()>, to: mpsc::Sender<()>) {
    while from.recv().await.is_some() {
        for change in [(); 2] {
            to.send(change).await.unwrap(); // forward sends
        }
    }
}

async fn configure(State(shop): Shared) {
    let busy = shop.settings.lock().await;
    let mut save = std::pin::pin!(async { *shop.settings.lock().await += 1 }); // configure abandons
    tokio::select! {
        () = &mut save => {}
        () = tokio::time::sleep(Duration::from_millis(10)) => {
            drop(busy);
            *shop.settings.lock().await = 0; // configure wants
        }
    }
}

async fn receipt(State(shop): Shared) {
    let _printer = shop.printer.lock().unwrap(); // receipt locks
    std::thread::sleep(Duration::from_secs(3600)); // receipt blocks
}

/// All that the others do, done right: each lock is held across a wait, but they are taken in one order.
async fn healthy(State(shop): Shared) -> String {
    let ping = format!("{}/ping", shop.own_url);
    let price = *shop.prices.read().await;
    let pong = {
        let mut stock = shop.stock.lock().await;
        let mut ledger = shop.ledger.lock().await;
        *stock = tokio::spawn(reload(shop.clone())).await.unwrap();
        *ledger += price;
        ask(&shop, &ping).await
    };
    let take_turn = || async {
        let _settings = shop.settings.lock().await;
        let _connection = shop.connections.acquire().await;
        ask(&shop, &ping).await
    };
    tokio::join!(take_turn(), take_turn());
    {
        // This is the other order, but with a way out.
        let _ledger = shop.ledger.lock().await;
        tokio::select! {
            _ = shop.stock.lock() => {}
            _ = ask(&shop, &ping) => {}
        }
    }
    let mut prices = shop.prices.write().await;
    *prices = *shop.cache.lock().await;
    shop.metrics.send(*prices).await.unwrap();
    pong
}

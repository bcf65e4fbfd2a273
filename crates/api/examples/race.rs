//! A cache that can keep a stale value for ever. Ordinary runs miss it; the simulator finds it.
//!
//! ```text
//! cargo run --example race --features sim
//! ```

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};

use filch::runtime::LocalRuntime;
use filch::sim;
use filch::sync::Mutex;
use filch::task::yield_now;

const RUNS: u64 = 1000;

/// A price in a database, with a cache in front.
struct Shop {
    database: AtomicU32,
    cache: Mutex<Option<u32>>,
    is_fixed: bool,
}

impl Shop {
    async fn price(&self) -> u32 {
        let mut cache = self.cache.lock().await;
        if let Some(price) = *cache {
            return price;
        }
        if self.is_fixed {
            return *cache.insert(self.query().await);
        }
        // The bug: with the lock let go, a whole `set_price` fits between the query and the fill.
        drop(cache);
        let price = self.query().await;
        *self.cache.lock().await.insert(price)
    }

    async fn query(&self) -> u32 {
        let price = self.database.load(SeqCst);
        round_trip().await;
        price
    }

    async fn set_price(&self, price: u32) {
        for _statement in ["begin", "check", "update", "audit", "commit"] {
            round_trip().await;
        }
        self.database.store(price, SeqCst);
        *self.cache.lock().await = None;
    }
}

/// Stands for a message to the database and its answer.
async fn round_trip() {
    yield_now().await;
}

/// The test: once a change of price has returned, nobody is given the old one.
async fn price_change_is_seen(is_fixed: bool) {
    let shop = Arc::new(Shop {
        database: AtomicU32::new(10),
        cache: Mutex::new(None),
        is_fixed,
    });
    let (for_customer, for_manager) = (shop.clone(), shop.clone());
    let customer = filch::spawn(async move { for_customer.price().await });
    let manager = filch::spawn(async move { for_manager.set_price(12).await });
    customer.await.unwrap();
    manager.await.unwrap();
    assert!(shop.price().await == 12, "the cache keeps the old price");
}

fn main() -> anyhow::Result<()> {
    let runtime = LocalRuntime::new()?;
    for _ in 0..RUNS {
        runtime.block_on(price_change_is_seen(false));
    }
    println!("{RUNS} ordinary runs pass");

    match sim::explore(0..RUNS, || price_change_is_seen(false)) {
        Ok(()) => println!("the simulator found nothing"),
        Err(failure) => println!("{failure}"),
    }

    sim::explore(0..RUNS, || price_change_is_seen(true))?;
    println!("the corrected version passes in the simulator");
    Ok(())
}

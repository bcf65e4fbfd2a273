//! The redis crate, on the redis-server that `cargo xtask interop` starts.

use std::time::Duration;

use futures::StreamExt;
use redis::aio::MultiplexedConnection;
use redis::{AsyncCommands, AsyncConnectionConfig, Client};
use tokio::task::JoinSet;

use crate::support::{PATIENCE, from_xtask, in_task};

fn client() -> Client {
    Client::open(from_xtask("FILCH_TEST_REDIS")).unwrap()
}

async fn connect() -> MultiplexedConnection {
    let config = AsyncConnectionConfig::new().set_connection_timeout(Some(PATIENCE));
    let (client, config) = (client(), config.set_response_timeout(Some(PATIENCE)));
    let connecting = client.get_multiplexed_async_connection_with_config(&config);
    connecting.await.unwrap()
}

#[test]
#[ignore = "needs the server of `cargo xtask interop`"]
fn tasks_share_one_connection() {
    in_task(async {
        let connection = connect().await;
        let increments = JoinSet::from_iter((0..500).map(|_| {
            let mut connection = connection.clone();
            async move { connection.incr::<_, _, u32>("counter", 1).await.unwrap() }
        }));
        let mut values = increments.join_all().await;
        values.sort();
        assert!(values.into_iter().eq(1..=500));
    });
}

#[test]
#[ignore = "needs the server of `cargo xtask interop`"]
fn a_subscriber_hears_a_publisher() {
    in_task(async {
        let mut subscriber = client().get_async_pubsub().await.unwrap();
        subscriber.subscribe("news").await.unwrap();
        let hearers: u32 = connect().await.publish("news", "hello").await.unwrap();
        assert_eq!(hearers, 1);
        let heard = subscriber.on_message().next().await.unwrap();
        assert_eq!(heard.get_payload_bytes(), b"hello");
    });
}

#[test]
#[ignore = "needs the server of `cargo xtask interop`"]
fn a_blocked_command_times_out() {
    in_task(async {
        let mut connection = connect().await;
        connection.set_response_timeout(Duration::from_millis(20));
        let popped = connection.blpop::<_, ()>("empty", 0.0).await;
        assert!(popped.unwrap_err().is_timeout());
    });
}

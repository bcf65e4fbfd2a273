//! sqlx and tokio-postgres, on the PostgreSQL that `cargo xtask interop` starts.

use std::time::Duration;

use futures::TryStreamExt;
use sqlx::postgres::{PgListener, PgPool, PgPoolOptions};
use tokio::task::JoinSet;
use tokio_postgres::config::Host;
use tokio_postgres::error::SqlState;
use tokio_postgres::{Config, NoTls};

use crate::support::{from_xtask, in_task};

async fn pool(connections: u32) -> PgPool {
    let options = PgPoolOptions::new().max_connections(connections);
    let url = from_xtask("FILCH_TEST_POSTGRES");
    options.connect(&url).await.unwrap()
}

#[test]
#[ignore = "needs the database of `cargo xtask interop`"]
fn tasks_share_a_pool_and_stream_rows() {
    in_task(async {
        let pool = pool(3).await;
        let sums = JoinSet::from_iter((1..=20).map(|n| {
            let pool = pool.clone();
            async move {
                let query = sqlx::query_scalar::<_, i32>("select generate_series(1, $1)");
                let rows = query.bind(100 * n).fetch(&pool);
                let sum = rows.try_fold(0, async |sum, row| Ok(sum + row)).await;
                assert_eq!(sum.unwrap(), (1..=100 * n).sum::<i32>());
            }
        }));
        sums.join_all().await;
        pool.close().await;
    });
}

#[test]
#[ignore = "needs the database of `cargo xtask interop`"]
fn a_dropped_transaction_is_undone_and_frees_its_connection() {
    in_task(async {
        let pool = pool(1).await;
        let create = sqlx::query("create temporary table numbers (n int)");
        create.execute(&pool).await.unwrap();
        let mut undone = pool.begin().await.unwrap();
        let insert = sqlx::query("insert into numbers values (1)");
        insert.execute(&mut *undone).await.unwrap();

        let second = tokio::time::timeout(Duration::from_millis(20), pool.acquire());
        assert!(second.await.is_err());
        // sqlx spawns a task for this.
        drop(undone);
        let count = sqlx::query_scalar::<_, i64>("select count(*) from numbers");
        assert_eq!(count.fetch_one(&pool).await.unwrap(), 0);
    });
}

#[test]
#[ignore = "needs the database of `cargo xtask interop`"]
fn a_listener_is_notified() {
    in_task(async {
        let pool = pool(2).await;
        let mut listener = PgListener::connect_with(&pool).await.unwrap();
        listener.listen("news").await.unwrap();
        let notify = sqlx::query("notify news, 'hello'").execute(&pool);
        let (heard, _) = tokio::try_join!(listener.recv(), notify).unwrap();
        assert_eq!(heard.payload(), "hello");
    });
}

#[test]
#[ignore = "needs the database of `cargo xtask interop`"]
fn tokio_postgres_runs_over_our_socket() {
    in_task(async {
        let config: Config = from_xtask("FILCH_TEST_POSTGRES").parse().unwrap();
        let ([Host::Tcp(host)], &[port]) = (config.get_hosts(), config.get_ports()) else {
            panic!("the URL needs one host and one port");
        };
        let stream = filch::net::TcpStream::connect((host.as_str(), port))
            .await
            .unwrap();
        let (mut client, connection) = config.connect_raw(stream, NoTls).await.unwrap();
        let connection = filch::spawn(connection);

        let create = "create temporary table numbers (n int primary key)";
        client.batch_execute(create).await.unwrap();
        let fill = "insert into numbers select generate_series(1, $1::int)";
        assert_eq!(client.execute(fill, &[&20_000]).await.unwrap(), 20_000);
        let error = client.execute(fill, &[&1]).await.unwrap_err();
        assert_eq!(error.code(), Some(&SqlState::UNIQUE_VIOLATION));

        let undone = client.transaction().await.unwrap();
        undone.batch_execute("delete from numbers").await.unwrap();
        undone.rollback().await.unwrap();
        let rows = client.query("select n from numbers order by n", &[]).await;
        assert!((rows.unwrap().iter().map(|row| row.get::<_, i32>(0))).eq(1..=20_000));

        drop(client);
        connection.await.unwrap().unwrap();
    });
}

//! Clients of a real PostgreSQL, which `cargo xtask interop` starts.

use std::env;

use filch::net::TcpStream;
use filch::task::JoinSet;
use sqlx::postgres::PgPoolOptions;
use tokio_postgres::config::Host;
use tokio_postgres::error::SqlState;
use tokio_postgres::{Config, NoTls};

use crate::support::{with_tokio, without_tokio};

fn url() -> String {
    env::var("FILCH_TEST_POSTGRES").expect("no database: run these with `cargo xtask interop`")
}

#[test]
#[ignore = "needs the database of `cargo xtask interop`"]
fn tokio_postgres_runs_over_our_socket() {
    without_tokio(async {
        let config: Config = url().parse().unwrap();
        let ([Host::Tcp(host)], &[port]) = (config.get_hosts(), config.get_ports()) else {
            panic!("the URL needs one host and one port");
        };
        let stream = TcpStream::connect((host.as_str(), port)).await.unwrap();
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

#[test]
#[ignore = "needs the database of `cargo xtask interop`"]
fn tasks_share_a_sqlx_pool() {
    with_tokio(async {
        let options = PgPoolOptions::new().max_connections(3);
        let pool = options.connect(&url()).await.unwrap();
        let mut queries = JoinSet::new();
        for n in 0..30 {
            let pool = pool.clone();
            let double = sqlx::query_scalar::<_, i32>("select 2 * $1").bind(n);
            queries.spawn(async move { double.fetch_one(&pool).await.unwrap() });
        }
        assert_eq!(queries.join_all().await.iter().sum::<i32>(), 870);
        pool.close().await;
    });
}

//! With `sim-libc`, libraries that hash, draw random numbers and read std's clocks are repeatable.

use std::collections::HashSet;
use std::convert::Infallible;
use std::net::ToSocketAddrs;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant, SystemTime};
use std::{env, thread};

use axum::http::uri::PathAndQuery;
use axum::{Router, routing::get};
use filch::sim::{self, Host};
use tokio::net::TcpListener;
use tokio::time::sleep;
use tonic::transport::{Channel, Server, server::TcpIncoming};
use tonic::{Request, Response, Status};
use tower::service_fn;

use crate::text_codec::Text;

const DAY: Duration = Duration::from_secs(24 * 60 * 60);

/// Everything that std and `rand` would take from outside.
fn surroundings() -> String {
    let order = Vec::from_iter(HashSet::<u8>::from_iter(0..8));
    format!(
        "{order:?} {} {:?}",
        rand::random::<u64>(),
        SystemTime::now()
    )
}

async fn exchange() -> anyhow::Result<String> {
    Host::start("web", || async {
        let app = Router::new().route("/", get(async || surroundings()));
        axum::serve(TcpListener::bind("0.0.0.0:80").await.unwrap(), app)
            .await
            .unwrap();
    });
    Host::start("grpc", || async {
        let answer = async |_: Request<String>| Ok::<_, Status>(Response::new(surroundings()));
        let service = service_fn(move |request| async move {
            Ok::<_, Infallible>(
                tonic::server::Grpc::new(Text)
                    .unary(service_fn(answer), request)
                    .await,
            )
        });
        let incoming = TcpIncoming::from(TcpListener::bind("0.0.0.0:80").await.unwrap());
        Server::builder()
            .serve_with_incoming(service, incoming)
            .await
            .unwrap();
    });
    sleep(Duration::from_millis(1)).await;

    let start = Instant::now();
    let web = async {
        let response = reqwest::Client::builder()
            .no_proxy()
            .build()?
            .get("http://web/")
            .send()
            .await?;
        anyhow::Ok((response.headers()["date"].clone(), response.text().await?))
    };
    let grpc = async {
        let mut client =
            tonic::client::Grpc::new(Channel::from_static("http://grpc").connect().await?);
        client.ready().await?;
        let path = PathAndQuery::from_static("/test.Service/Call");
        Ok(client
            .unary(Request::new(String::new()), path, Text)
            .await?
            .into_inner())
    };
    Ok(format!(
        "{:?} after {:?}",
        tokio::try_join!(web, grpc)?,
        start.elapsed()
    ))
}

fn trace(seed: u64) -> String {
    let run = thread::spawn(move || sim::run(seed, exchange()).unwrap().unwrap());
    run.join().unwrap()
}

#[test]
fn a_thousand_seeds_give_the_same_traces_in_another_process() {
    // The other process goes through the seeds backwards, so that nothing may carry over.
    if env::var_os("BACKWARDS").is_some() {
        let traces = Vec::from_iter((0..1000).rev().map(trace));
        return eprintln!("{}", traces.join("\n"));
    }
    let other = Command::new(env::current_exe().unwrap())
        .args(["a_thousand_seeds", "--nocapture"])
        .env("BACKWARDS", "1")
        .stdout(Stdio::null())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let ours = Vec::from_iter((0..1000).map(trace));
    let theirs = String::from_utf8(other.wait_with_output().unwrap().stderr).unwrap();
    assert_eq!(theirs.lines().count(), 1000, "{theirs}");
    for (seed, (ours, theirs)) in ours.iter().zip(theirs.lines().rev()).enumerate() {
        assert_eq!(ours, theirs, "seed {seed}");
    }
    assert_eq!(HashSet::<_>::from_iter(&ours).len(), 1000);
}

#[filch::test(seeds = 3)]
async fn std_follows_the_simulation_on_all_its_threads() {
    let (start, date) = (Instant::now(), SystemTime::now());
    sleep(DAY).await;
    assert_eq!((start.elapsed(), date.elapsed().unwrap()), (DAY, DAY));
    assert_eq!(tokio::time::Instant::now().into_std(), Instant::now());

    let db = Host::start("db", || async {});
    let lookup = |name| (name, 1).to_socket_addrs().map(Vec::from_iter).ok();
    assert_eq!(lookup("db"), Some(vec![(db.ip(), 1).into()]));
    assert_eq!(lookup("localhost"), Some(vec![([127, 0, 0, 1], 1).into()]));
    // The machine's own name is one that the real resolver would know.
    let own_name = std::fs::read_to_string("/proc/sys/kernel/hostname").unwrap();
    assert!(own_name.trim() == "localhost" || lookup(own_name.trim()).is_none());

    let elsewhere = || {
        thread::spawn(|| (Instant::now(), rand::random::<u128>()))
            .join()
            .unwrap()
    };
    let ((now, random), (_, another)) = (elsewhere(), elsewhere());
    assert!(now == start + DAY && random != another);
}

#[test]
fn a_thread_from_before_the_simulation_keeps_the_real_clock() {
    let (start, (ask, asked)) = (Instant::now(), std::sync::mpsc::channel());
    let outsider = thread::spawn(move || asked.recv().map(|()| Instant::now()));
    let seen = filch::sim::run(0, async {
        sleep(DAY).await;
        ask.send(()).unwrap();
        outsider.join().unwrap().unwrap()
    });
    assert!(seen.unwrap() < start + DAY);
}

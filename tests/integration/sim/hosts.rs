//! Hosts: whose a task is, and crashes, pauses and signals.

use std::cell::Cell;
use std::future::pending;
use std::io::{self, ErrorKind};
use std::rc::Rc;

use filch::io::AsyncReadExt;
use filch::net::{TcpListener, TcpStream};
use filch::signal::ctrl_c;
use filch::sim::{self, Host};
use filch::task::{spawn_blocking, spawn_local, yield_now};
use filch::time::{Instant, sleep, timeout};

use super::{DAY, MILLISECOND, echo_server, round_trip};
use crate::runtime::{assert_contains, assert_panics};
use crate::support::{Drops, on_drop};

#[filch::test(seeds = 50)]
async fn a_task_belongs_to_the_host_that_spawned_it() {
    let host = Host::start("other", || async {});
    let before = filch::spawn(async { Host::current() });
    let there = host.spawn(async {
        yield_now().await;
        let child = filch::spawn(async { spawn_local(async { Host::current() }).await });
        let job = spawn_blocking(Host::current);
        [
            Host::current(),
            child.await.unwrap().unwrap(),
            job.await.unwrap(),
        ]
    });
    let after = filch::spawn(async { Host::current() });
    assert_eq!(there.await.unwrap(), [(); 3].map(|()| host.clone()));
    assert_eq!(
        [before.await.unwrap().name(), after.await.unwrap().name()],
        ["main"; 2]
    );
}

#[filch::test(seeds = 10)]
async fn a_crash_drops_every_task_at_once() {
    let drops = Drops::default();
    let host = Host::start("doomed", || async {});
    let holding = |token| async move { (pending::<()>().await, token) };
    let waiting = host.spawn(holding(drops.token()));
    let (token, late) = (drops.token(), drops.token());
    host.spawn(async move {
        let _kept = (
            token,
            on_drop(move || {
                drop(filch::spawn(
                    async move { panic!("it ran, with {:p}", &late) },
                ))
            }),
        );
        loop {
            yield_now().await;
        }
    });
    // Under half of the seeds this takes until the chooser stops favouring the busy task.
    while filch::runtime::Handle::current().dump().not_started() > 0 {
        yield_now().await;
    }
    host.spawn(holding(drops.token()));
    let bystander = filch::spawn(sleep(DAY));
    host.crash();
    assert_eq!(drops.count(), 4);
    assert!(waiting.await.is_err_and(|error| error.is_cancelled()));
    assert!(
        host.spawn(async { panic!("it ran") })
            .await
            .unwrap_err()
            .is_cancelled()
    );
    bystander.await.unwrap();
    assert_eq!(
        filch::runtime::Handle::current()
            .metrics()
            .num_alive_tasks(),
        0
    );
}

#[filch::test(seeds = 50)]
async fn no_destructor_reaches_a_peer_and_a_restart_boots_afresh() -> io::Result<()> {
    let boots = Rc::new(Cell::new(0));
    let server = Host::start("server", move || {
        let boots = boots.clone();
        async move {
            boots.set(boots.get() + 1);
            let listener = TcpListener::bind("0.0.0.0:80").await.unwrap();
            let (stream, _) = listener.accept().await.unwrap();
            stream.try_write(&[boots.get()]).unwrap();
            let _farewell = on_drop(|| drop(stream.try_write(b"goodbye")));
            pending().await
        }
    });
    for life in 1..4 {
        sleep(MILLISECOND).await;
        let mut stream = TcpStream::connect("server:80").await?;
        assert_eq!(stream.read_u8().await?, life);
        if life == 1 {
            server.crash();
            let refused = TcpStream::connect("server:80").await.unwrap_err();
            assert_eq!(refused.kind(), ErrorKind::ConnectionRefused);
        }
        server.restart();
        let end = stream.read(&mut [0; 8]).await.map_err(|error| error.kind());
        assert!(
            matches!(end, Ok(0) | Err(ErrorKind::ConnectionReset)),
            "{end:?}"
        );
    }
    Ok(())
}

#[filch::test(seeds = 20)]
async fn a_host_can_crash_itself() {
    let host = Host::start("fragile", || async {});
    let last = host.spawn(async {
        Host::current().crash();
        filch::spawn(async { panic!("it ran") });
        yield_now().await;
        panic!("it went on");
    });
    assert!(last.await.is_err_and(|error| error.is_cancelled()));
    sleep(DAY).await;
}

#[filch::test(seeds = 50)]
async fn a_pause_freezes_a_host_while_time_goes_on() -> io::Result<()> {
    let server = echo_server("server").await;
    let start = Instant::now();
    let woke = server.spawn(async move {
        sleep(MILLISECOND).await;
        Instant::now()
    });
    sleep(MILLISECOND / 2).await;
    server.pause();
    let mut stream = TcpStream::connect("server:7").await?;
    let mut exchange = Box::pin(round_trip(&mut stream));
    timeout(DAY, &mut exchange).await.unwrap_err();
    server.resume();
    exchange.await?;
    assert!(woke.await? > start + DAY);

    server.pause();
    server.restart();
    sleep(MILLISECOND).await;
    round_trip(&mut TcpStream::connect("server:7").await?).await
}

#[filch::test(seeds = 20)]
async fn signals_are_a_hosts_own_and_wait_for_the_test() -> io::Result<()> {
    let [one, other] = ["one", "other"].map(|name| Host::start(name, || async {}));
    let [mut first, mut second] = [&one, &other].map(|host| host.spawn(ctrl_c()));
    timeout(DAY, ctrl_c()).await.unwrap_err();
    one.ctrl_c();
    (&mut first).await??;
    timeout(DAY, &mut second).await.unwrap_err();

    #[cfg(unix)]
    {
        use filch::signal::unix::{SignalKind, signal};
        signal(SignalKind::from_raw(libc::SIGKILL))
            .map(drop)
            .unwrap_err();
        // It comes before the host listens, and is kept.
        other.signal(SignalKind::terminate());
        other
            .spawn(async { signal(SignalKind::terminate()).unwrap().recv().await })
            .await?;
        assert!(!second.is_finished());
        other.signal(SignalKind::interrupt());
        second.await??;
    }
    Ok(())
}

#[test]
fn misuse_of_a_host_is_named() {
    let cases: [(fn(), _); 4] = [
        (|| Host::current().crash(), "cannot crash"),
        (|| drop(Host::start(" ", || async {})), "needs a name"),
        (|| drop(Host::start("LocalHost", || async {})), "already"),
        (
            || drop(["a", "A"].map(|name| Host::start(name, || async {}))),
            "already",
        ),
    ];
    for (call, cause) in cases {
        assert_contains(sim::run(0, async { call() }).unwrap_err(), cause);
    }
    let stale = sim::run(0, async { Host::current() }).unwrap();
    assert_contains(
        sim::run(0, async { stale.pause() }).unwrap_err(),
        "outside its simulation",
    );
    assert_panics("inside a simulation", Host::current);
}

#[test]
fn a_failure_shows_the_faults_and_the_last_events() {
    let failure = sim::run(0, async {
        let (server, db) = (echo_server("server").await, echo_server("db").await);
        let mut stream = TcpStream::connect("server:7").await.unwrap();
        sleep(2000 * MILLISECOND).await;
        server.pause();
        sim::net::partition_one_way(&server, &db);
        db.spawn(async { panic!("planted") });
        round_trip(&mut stream).await
    });
    let text = failure.unwrap_err().to_string();
    for part in [
        " on db, spawned at ",
        "deadlock",
        "At the end, server is paused, server cannot reach db.",
        "\n  0.000000 s  server (192.0.2.2) listens on 0.0.0.0:7",
        " s  main (192.0.2.1) sends 4 B to 192.0.2.2:7",
        "\n  2.00",
    ] {
        assert_contains(&text, part);
    }
}

#[test]
fn what_a_boot_function_holds_is_dropped_with_the_run() {
    let drops = Drops::default();
    let token = drops.token();
    sim::run(0, async move {
        let host = Host::start("keeper", move || {
            let _ = &token;
            pending()
        });
        host.pause();
        yield_now().await;
    })
    .unwrap();
    assert_eq!(drops.count(), 1);
}

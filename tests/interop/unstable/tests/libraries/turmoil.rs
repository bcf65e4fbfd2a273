//! turmoil simulates hosts on current-thread runtimes with paused clocks.

use std::panic::catch_unwind;
use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::time::{sleep, timeout};
use turmoil::net::{TcpListener, TcpStream};

/// All of this is turmoil's own network, and opens no socket.
async fn echo() -> turmoil::Result {
    let listener = TcpListener::bind("0.0.0.0:80").await?;
    loop {
        let (mut stream, _) = listener.accept().await?;
        tokio::spawn(async move {
            while let Ok(byte) = stream.read_u8().await {
                _ = stream.write_u8(byte).await;
            }
        });
    }
}

#[test]
fn a_held_link_times_a_request_out_and_its_release_delivers_it() -> turmoil::Result {
    let mut sim = turmoil::Builder::new().build();
    sim.host("server", echo);
    sim.client("client", async {
        let mut stream = TcpStream::connect("server:80").await?;
        turmoil::hold("client", "server");
        stream.write_u8(7).await?;
        let limit = Duration::from_secs(2);
        assert!(timeout(limit, stream.read_u8()).await.is_err());
        turmoil::release("client", "server");
        assert_eq!(stream.read_u8().await?, 7);
        assert!((limit..2 * limit).contains(&turmoil::elapsed()));
        Ok(())
    });
    sim.run()
}

#[test]
fn a_host_serves_again_after_a_crash() -> turmoil::Result {
    let mut sim = turmoil::Builder::new().build();
    sim.host("server", echo);
    for (client, is_up) in [("before", true), ("during", false), ("after", true)] {
        sim.client(client, async move {
            let connected = timeout(Duration::from_secs(1), TcpStream::connect("server:80")).await;
            assert_eq!(matches!(connected, Ok(Ok(_))), is_up, "{client}");
            Ok(())
        });
        sim.run()?;
        match is_up {
            true => sim.crash("server"),
            false => sim.bounce("server"),
        }
    }
    Ok(())
}

#[test]
fn the_panic_of_a_detached_task_fails_the_run_only_under_the_flag() {
    for is_local in [false, true] {
        let run = catch_unwind(|| {
            let mut sim = turmoil::Builder::new().build();
            sim.client("client", async move {
                let fail = async { panic!("as planned") };
                let _detached: tokio::task::JoinHandle<()> = match is_local {
                    true => tokio::task::spawn_local(fail),
                    false => tokio::spawn(fail),
                };
                sleep(Duration::from_secs(1)).await;
                Ok(())
            });
            sim.run().unwrap();
        });
        assert_eq!(run.is_err(), cfg!(tokio_unstable));
    }
}

#[cfg(tokio_unstable)]
#[test]
fn the_seed_decides_the_choices_of_select() {
    let choices = |seed| {
        let (chosen, choices) = std::sync::mpsc::channel();
        let mut sim = turmoil::Builder::new().rng_seed(seed).build();
        sim.client("client", async move {
            for _ in 0..64 {
                chosen.send(tokio::select!(() = async {} => 0, () = async {} => 1))?;
                sleep(Duration::from_millis(1)).await;
            }
            Ok(())
        });
        sim.run().unwrap();
        Vec::from_iter(choices.try_iter())
    };
    assert_eq!(choices(1), choices(1));
    assert_ne!(choices(1), choices(2));
}

//! Tasks that wait for timers, blocking jobs, sockets and files.

use std::env;
use std::io::Write;
use std::net::SocketAddr;
use std::time::{Duration, Instant};

use tempfile::NamedTempFile;

use super::{Setup, Workload, YieldOnce, on_each_driven, sum_of_tasks, time_counted};
use crate::meter::Sample;
use crate::runtime::Driven;

pub(crate) const ALL: &[Workload] = &[
    Workload::new("timeout", "ns per time-out", 200, on_each_driven!(timeout)),
    Workload::new(
        "sleepers",
        "ns per task",
        150_000,
        on_each_driven!(sleepers),
    ),
    Workload::new("blocking", "ns per job", 32, on_each_driven!(blocking)),
    ECHO_1,
    ECHO_MANY,
    CONNECT,
    Workload::new(
        "file_read",
        "ns per read",
        4_096,
        on_each_driven!(file_read),
    ),
];

pub(crate) const SOCKETS: &[Workload] = &[ECHO_1, ECHO_MANY, CONNECT];

const ECHO_1: Workload = Workload::new(
    "echo_1",
    "ns per round trip",
    6_000,
    on_each_driven!(echo_1),
);
const ECHO_MANY: Workload = Workload::new(
    "echo_many",
    "ns per round trip",
    100,
    on_each_driven!(echo_many),
);
const CONNECT: Workload = Workload::new(
    "connect",
    "ns per connection",
    2_000,
    on_each_driven!(connect),
);

/// A time-out that no sample lives to see.
pub(super) const HOUR: Duration = Duration::from_secs(3_600);

const MESSAGE_BYTES: usize = 64;

/// `size` tasks arm and cancel long time-outs. The inner future yields, or none would be armed.
fn timeout<R: Driven>(setup: Setup) -> Sample {
    const TIMEOUTS: usize = 3_000;
    let tasks = sum_of_tasks::<R, _>(setup.size, |_| async {
        for _ in 0..TIMEOUTS {
            R::timeout(HOUR, YieldOnce::default()).await.unwrap();
        }
        TIMEOUTS
    });
    time_counted(&R::start_driven(setup), setup.size * TIMEOUTS, tasks)
}

/// `size` tasks sleep for 1 to 4 ms.
fn sleepers<R: Driven>(setup: Setup) -> Sample {
    let tasks = sum_of_tasks::<R, _>(setup.size, |number| async move {
        let (start, duration) = (Instant::now(), Duration::from_millis(1 + number as u64 % 4));
        R::sleep(duration).await;
        usize::from(start.elapsed() >= duration)
    });
    time_counted(&R::start_driven(setup), setup.size, tasks)
}

/// `size` tasks await one trivial blocking job after another.
fn blocking<R: Driven>(setup: Setup) -> Sample {
    const JOBS: usize = 800;
    let tasks = sum_of_tasks::<R, _>(setup.size, |_| async {
        let mut count = 0;
        for _ in 0..JOBS {
            count = R::spawn_blocking(move || count + 1).await;
        }
        count
    });
    time_counted(&R::start_driven(setup), setup.size * JOBS, tasks)
}

/// `size` round trips on one loopback connection.
fn echo_1<R: Driven>(setup: Setup) -> Sample {
    echo::<R>(setup, 1, setup.size)
}

/// Round trips on `size` connections at once.
fn echo_many<R: Driven>(setup: Setup) -> Sample {
    echo::<R>(setup, setup.size, 150)
}

fn echo<R: Driven>(setup: Setup, connections: usize, round_trips: usize) -> Sample {
    let runtime = R::start_driven(setup);
    let mut streams = runtime.run(async move { open_connections::<R>(connections).await });
    let clients = sum_of_tasks::<R, _>(connections, move |_| {
        let mut stream = streams.pop().unwrap();
        async move {
            for number in 0..round_trips {
                round_trip::<R>(&mut stream, number).await;
            }
            round_trips
        }
    });
    time_counted(&runtime, connections * round_trips, clients)
}

/// Connects, makes one round trip and closes, `size` times.
fn connect<R: Driven>(setup: Setup) -> Sample {
    time_counted(&R::start_driven(setup), setup.size, async move {
        let address = start_echo_server::<R>().await;
        for number in 0..setup.size {
            round_trip::<R>(&mut R::connect(address).await.unwrap(), number).await;
        }
        setup.size
    })
}

/// Reads a cached file of `size` blocks of 4 KiB from start to end, a block at a time, twice.
fn file_read<R: Driven>(setup: Setup) -> Sample {
    const BLOCK: usize = 4_096;
    const PASSES: usize = 2;
    // Beside this program, since the temporary folder is often in memory rather than on a disk.
    let mut file = NamedTempFile::new_in(env::current_exe().unwrap().parent().unwrap()).unwrap();
    for number in 0..setup.size {
        file.write_all(&[number as u8; BLOCK]).unwrap();
    }
    file.as_file().sync_all().unwrap(); // So that no write-back runs beside the reads.
    let path = file.path().to_owned();
    time_counted(&R::start_driven(setup), PASSES * setup.size, async move {
        let (mut block, mut correct) = (vec![0; BLOCK], 0);
        for _ in 0..PASSES {
            let mut file = R::open(&path).await.unwrap();
            for number in 0..setup.size {
                R::read_exact(&mut file, &mut block).await.unwrap();
                correct += usize::from([block[0], block[BLOCK - 1]] == [number as u8; 2]);
            }
        }
        correct
    })
}

/// Starts an echo server, and returns connections to it that have each made a round trip.
pub(super) async fn open_connections<R: Driven>(count: usize) -> Vec<R::Stream> {
    let address = start_echo_server::<R>().await;
    let mut streams = Vec::with_capacity(count);
    for number in 0..count {
        let mut stream = R::connect(address).await.unwrap();
        round_trip::<R>(&mut stream, number).await;
        streams.push(stream);
    }
    streams
}

async fn start_echo_server<R: Driven>() -> SocketAddr {
    let (listener, address) = R::listen().await.unwrap();
    R::detach(async move {
        // Accepting fails when the runtime shuts down. If it fails sooner, so does the client.
        while let Ok(mut stream) = R::accept(&listener).await {
            R::detach(async move {
                let mut buffer = [0; 4 * MESSAGE_BYTES];
                while let Ok(length @ 1..) = R::receive(&mut stream, &mut buffer).await {
                    R::send(&mut stream, &buffer[..length]).await.unwrap();
                }
            });
        }
    });
    address
}

pub(super) async fn round_trip<R: Driven>(stream: &mut R::Stream, number: usize) {
    let message = [number as u8; MESSAGE_BYTES];
    R::send(stream, &message).await.unwrap();
    // Larger than the message, as in a program that does not know how long the reply will be.
    let (mut reply, mut filled) = ([0; 4 * MESSAGE_BYTES], 0);
    while filled < MESSAGE_BYTES {
        let length = R::receive(stream, &mut reply[filled..]).await.unwrap();
        assert_ne!(length, 0, "the server closed the connection");
        filled += length;
    }
    assert_eq!(reply[..filled], message);
}

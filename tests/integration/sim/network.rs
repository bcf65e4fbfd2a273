//! The simulated network between hosts, and its faults. `net::both_networks` holds it to the kernel.

use std::collections::BTreeSet;
use std::io::ErrorKind;

use filch::io::{self, AsyncReadExt};
use filch::net::{TcpListener, TcpSocket, TcpStream, UdpSocket, lookup_host};
use filch::sim::{self, Host, net};
use filch::time::{Duration, Instant, sleep, timeout};

use super::{DAY, MILLISECOND, echo_server, round_trip};
use crate::runtime::{assert_contains, assert_panics};

#[filch::test(seeds = 20)]
async fn hosts_have_names_addresses_and_ports_of_their_own() -> io::Result<()> {
    let hosts = [echo_server("One").await, echo_server("two").await];
    for (host, name) in hosts.iter().zip(["one.", "TWO"]) {
        assert!(matches!(host.ip(), std::net::IpAddr::V4(ip) if ip.is_documentation()));
        let mut stream = TcpStream::connect((name, 7)).await?;
        assert_eq!(stream.peer_addr()?, (host.ip(), 7).into());
        assert_eq!(stream.local_addr()?.ip(), Host::current().ip());
        round_trip(&mut stream).await?;
    }
    // Loopback is each host's own, and cannot be reached from outside.
    let _private = TcpListener::bind("localhost:8").await?;
    let errors = [
        TcpStream::connect("127.0.0.1:7").await.err(),
        hosts[0].spawn(TcpStream::connect("main:8")).await?.err(),
        TcpListener::bind((hosts[0].ip(), 9)).await.err(),
        TcpStream::connect("192.0.2.200:7").await.err(),
        lookup_host("nobody.invalid:7").await.err(),
        lookup_host("one").await.err(),
    ];
    use ErrorKind::*;
    let expected = [
        ConnectionRefused,
        ConnectionRefused,
        AddrNotAvailable,
        HostUnreachable,
        NotFound,
        InvalidInput,
    ];
    assert_eq!(errors.map(|error| error.unwrap().kind()), expected);
    Ok(())
}

#[filch::test(seeds = 5)]
async fn an_ipv6_wildcard_takes_both_families() -> io::Result<()> {
    let listener = TcpListener::bind("[::]:80").await?;
    for (target, seen_as) in [("[::1]:80", "::1"), ("main:80", "::ffff:192.0.2.1")] {
        let _client = TcpStream::connect(target).await?;
        assert_eq!(listener.accept().await?.1.ip().to_string(), seen_as);
    }
    Ok(())
}

#[test]
fn nothing_reaches_the_real_network() {
    let real = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    real.set_nonblocking(true).unwrap();
    let addr = real.local_addr().unwrap();
    let refused = sim::run(0, TcpStream::connect(addr)).unwrap();
    assert_eq!(refused.unwrap_err().kind(), ErrorKind::ConnectionRefused);
    assert_eq!(real.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
}

#[test]
fn real_sockets_lend_their_options_and_addresses() {
    let real = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let addr = real.local_addr().unwrap();
    let connected = std::net::TcpStream::connect(addr).unwrap();
    let _far = real.accept().unwrap();
    let program = async {
        let listener = TcpListener::from_std(real)?;
        assert_eq!(listener.local_addr()?, addr);
        // As hyper-util's connector does.
        let made = socket2::Socket::new(socket2::Domain::IPV4, socket2::Type::STREAM, None)?;
        made.set_tcp_nodelay(true)?;
        let client = TcpSocket::from_std_stream(made.into())
            .connect(addr)
            .await?;
        assert!(client.nodelay()?);
        let (server, _) = listener.accept().await?;
        socket2::SockRef::from(&server).set_keepalive(true)?;
        assert!(socket2::SockRef::from(&server).keepalive()?);
        socket2::SockRef::from(&server).peer_addr().unwrap_err();

        let udp = UdpSocket::from_std(std::net::UdpSocket::bind("127.0.0.1:0")?)?;
        udp.send_to(b"me", udp.local_addr()?).await?;
        assert_eq!(udp.recv(&mut [0; 8]).await?, 2);
        io::Result::Ok([
            TcpStream::from_std(connected).err(),
            client.into_std().err(),
        ])
    };
    for error in sim::run(0, program).unwrap().unwrap() {
        let error = error.unwrap();
        assert_eq!(error.kind(), ErrorKind::Unsupported);
        assert_contains(error, "simulation");
    }
}

#[test]
fn a_socket_that_outlives_its_simulation_fails() {
    let listener = sim::run(0, async { TcpListener::bind("0.0.0.0:1").await.unwrap() }).unwrap();
    let accept = std::future::poll_fn(|cx| listener.poll_accept(cx));
    assert_contains(futures::executor::block_on(accept).unwrap_err(), "shut");
}

#[test]
fn a_write_arrives_in_pieces_that_the_seed_decides() {
    let first_read = |seed| {
        let program = async {
            let listener = TcpListener::bind("127.0.0.1:0").await?;
            let mut client = TcpStream::connect(listener.local_addr()?).await?;
            client.write_all(b"abcd").await?;
            listener.accept().await?.0.read(&mut [0; 8]).await
        };
        sim::run(seed, program).unwrap().unwrap()
    };
    assert_eq!(
        BTreeSet::from_iter((0..200).map(first_read)),
        [1, 2, 3, 4].into()
    );
}

#[filch::test(seeds = 50)]
async fn latency_is_small_by_default_and_can_be_set() -> io::Result<()> {
    echo_server("server").await;
    let mut stream = TcpStream::connect("server:7").await?;
    let zero = Duration::ZERO;
    for (latency, least, most) in [
        (None, Duration::from_nanos(1), MILLISECOND),
        (
            Some(40 * MILLISECOND..50 * MILLISECOND),
            80 * MILLISECOND,
            100 * MILLISECOND,
        ),
        (Some(DAY..DAY), 2 * DAY, 2 * DAY),
        (Some(zero..zero), zero, zero),
    ] {
        if let Some(latency) = latency {
            net::set_latency(latency);
        }
        let start = Instant::now();
        round_trip(&mut stream).await?;
        assert!(
            (least..=most).contains(&start.elapsed()),
            "{:?}",
            start.elapsed()
        );
    }
    Ok(())
}

#[filch::test(seeds = 50)]
async fn a_partition_holds_traffic_until_it_heals() -> io::Result<()> {
    let (server, here) = (echo_server("server").await, Host::current());
    let mut other = TcpStream::connect((echo_server("other").await.ip(), 7)).await?;
    let mut stream = TcpStream::connect("server:7").await?;
    stream.write_all(b"under way, ").await?;
    net::partition(&here, &server);
    stream.write_all(b"held").await?;
    let mut connect = Box::pin(TcpStream::connect("server:7"));
    timeout(DAY, &mut connect).await.unwrap_err();
    timeout(DAY, stream.read_u8()).await.unwrap_err();
    round_trip(&mut other).await?;

    net::heal(&server, &here);
    stream.write_all(b", later").await?;
    let mut echo = [0; 22];
    stream.read_exact(&mut echo).await?;
    assert_eq!(&echo, b"under way, held, later");
    round_trip(&mut connect.await?).await
}

#[filch::test(seeds = 20)]
async fn a_one_way_partition_lets_the_other_way_through() -> io::Result<()> {
    let (far, here) = (Host::start("far", || async {}), Host::current());
    let ours = UdpSocket::bind("0.0.0.0:1").await?;
    let theirs = far.spawn(UdpSocket::bind("0.0.0.0:1")).await??;
    net::partition_one_way(&here, &far);
    ours.send_to(b"held", "far:1").await?;
    theirs.send_to(b"through", "main:1").await?;
    assert_eq!(ours.recv(&mut [0; 8]).await?, 7);
    timeout(DAY, theirs.recv(&mut [0; 8])).await.unwrap_err();
    net::heal(&here, &far);
    assert_eq!(theirs.recv(&mut [0; 8]).await?, 4);
    Ok(())
}

#[filch::test(seeds = 10)]
async fn datagrams_are_reordered_and_lost_as_asked() -> io::Result<()> {
    let socket = UdpSocket::bind("127.0.0.1:1").await?;
    for (loss, expected) in [(0.0, 200..=200), (0.5, 60..=140), (1.0, 0..=0)] {
        net::set_udp_loss(loss);
        for number in 0..200 {
            socket.send_to(&[number], "127.0.0.1:1").await?;
        }
        sleep(MILLISECOND).await;
        let mut received = Vec::with_capacity(256);
        while socket.try_recv_buf(&mut received).is_ok() {}
        assert!(expected.contains(&received.len()), "{}", received.len());
        assert!(received.is_empty() || !received.is_sorted());
    }
    Ok(())
}

#[test]
fn bad_settings_are_refused() {
    assert_panics("inside a simulation", || net::set_udp_loss(0.5));
    let cases: [(fn(), _); 3] = [
        (|| net::set_udp_loss(f64::NAN), "from 0 to 1"),
        (|| net::set_latency(DAY..MILLISECOND), "ends before"),
        (
            || net::partition(&Host::current(), &Host::current()),
            "two hosts",
        ),
    ];
    for (call, cause) in cases {
        assert_contains(sim::run(0, async { call() }).unwrap_err(), cause);
    }
}

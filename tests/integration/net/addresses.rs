//! Naming a peer.

use std::io::ErrorKind;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, SocketAddrV4};
use std::sync::mpsc;

use filch::net::{TcpListener, TcpStream, ToSocketAddrs, UdpSocket, lookup_host};
use filch::runtime::Builder;

use super::{ANY_PORT, must_wait, refusing_port, run};
use crate::support::finishes;

async fn found(host: impl ToSocketAddrs) -> Vec<SocketAddr> {
    lookup_host(host).await.unwrap().collect()
}

#[test]
fn every_form_of_an_address_is_understood() {
    run(1, async {
        let (ip, port) = (Ipv4Addr::LOCALHOST, 80);
        let addr = SocketAddr::from((ip, port));
        assert_eq!(found(addr).await, [addr]);
        assert_eq!(found(SocketAddrV4::new(ip, port)).await, [addr]);
        assert_eq!(found((ip, port)).await, [addr]);
        assert_eq!(found((IpAddr::from(ip), port)).await, [addr]);
        assert_eq!(found(&[addr, addr][..]).await, [addr, addr]);
        assert_eq!(found("127.0.0.1:80").await, [addr]);
        assert_eq!(found(addr.to_string()).await, [addr]);
        assert_eq!(found((ip.to_string(), port)).await, [addr]);
        let v6 = SocketAddr::from((Ipv6Addr::LOCALHOST, port));
        assert_eq!(found("[::1]:80").await, [v6]);
        assert_eq!(found(("::1", port)).await, [v6]);
        assert!(found("localhost:80").await.contains(&addr));
        assert!(found(("localhost", port)).await.contains(&addr));
        Ok(())
    });
}

#[test]
fn a_bad_address_is_named_in_the_error() {
    run(1, async {
        for bad in ["localhost", "localhost:http", "127.0.0.1:65536", ""] {
            let error = TcpListener::bind(bad).await.unwrap_err();
            assert_eq!(error.kind(), ErrorKind::InvalidInput);
            assert!(error.to_string().contains(&format!("{bad:?}")), "{error}");
        }
        let none: &[SocketAddr] = &[];
        let error = TcpStream::connect(none).await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::InvalidInput);
        Ok(())
    });
}

/// In a simulation, since a real resolver would ask the network about these names.
#[test]
fn spaces_around_an_address_are_an_error() {
    filch::sim::run(0, async {
        let listener = TcpListener::bind("127.0.0.1:80").await.unwrap();
        let udp = UdpSocket::bind(ANY_PORT).await.unwrap();
        TcpStream::connect(listener.local_addr().unwrap())
            .await
            .unwrap();
        for padded in [" 127.0.0.1:80", "127.0.0.1:80\n", " localhost:80"] {
            assert!(lookup_host(padded).await.is_err());
            TcpStream::connect(padded).await.unwrap_err();
            UdpSocket::bind(padded.to_owned()).await.unwrap_err();
            udp.send_to(b"x", padded).await.unwrap_err();
            udp.connect(padded).await.unwrap_err();
        }
        for padded in [" 127.0.0.1", "127.0.0.1\t", "localhost "] {
            TcpStream::connect((padded, 80)).await.unwrap_err();
            TcpListener::bind((padded.to_owned(), 0)).await.unwrap_err();
        }
    })
    .unwrap();
}

#[test]
fn connecting_moves_on_to_the_next_address() {
    run(1, async {
        let (_reserved, refusing) = refusing_port();
        let listener = TcpListener::bind(ANY_PORT).await?;
        let stream = TcpStream::connect(&[refusing, listener.local_addr()?][..]).await?;
        assert_eq!(stream.peer_addr()?, listener.local_addr()?);
        Ok(())
    });
}

#[test]
fn a_name_needs_the_blocking_pool_and_a_literal_does_not() {
    finishes(|| {
        let runtime = Builder::new().max_blocking_threads(1).build().unwrap();
        runtime.block_on(async {
            let (release, held) = mpsc::channel::<()>();
            filch::task::spawn_blocking(move || held.recv());
            let mut by_name = Box::pin(found("localhost:80"));
            assert!(must_wait(&mut by_name).await);
            assert!(!must_wait(found("127.0.0.1:80")).await);
            drop(release);
            assert!(!by_name.await.is_empty());
        });
    });
}

//! Faults of the simulated network.
//!
//! In a simulation the ordinary types of [`net`](crate::net) use a network of its own, between its
//! [`Host`]s. These calls make that network slow, lossy or split. They panic outside a simulation.
//!
//! ```
//! use filch::net::{TcpListener, TcpStream};
//! use filch::sim::{self, Host, net};
//! use filch::time::{Duration, sleep, timeout};
//!
//! sim::run(1, async {
//!     let server = Host::start("server", || async {
//!         let listener = TcpListener::bind("0.0.0.0:80").await.unwrap();
//!         while listener.accept().await.is_ok() {}
//!     });
//!     net::partition(&Host::current(), &server);
//!     let attempt = timeout(Duration::from_secs(5), TcpStream::connect("server:80"));
//!     assert!(attempt.await.is_err());
//!
//!     net::heal(&Host::current(), &server);
//!     TcpStream::connect("server:80").await.unwrap();
//! })?;
//! # Ok::<(), sim::Failure>(())
//! ```

use std::ops::Range;
use std::time::Duration;

use filch_sim::World;

use super::Host;

/// Holds all traffic between two hosts, packets under way included, until [`heal`].
///
/// No call fails because of it: connecting and reading wait, and writing does once the buffers are
/// full. So the time-outs under test are the application's own.
///
/// # Panics
///
/// If the two are the same host.
#[track_caller]
pub fn partition(a: &Host, b: &Host) {
    let world = world_of(a, b);
    if world.allows_fault(
        &a.0,
        &format!("is cut off from {}", b.name().escape_debug()),
    ) {
        world.network.cut(a.0.id, b.0.id);
        world.network.cut(b.0.id, a.0.id);
    }
}

/// As [`partition`], for the packets from one host to another only. A stream in the other direction
/// goes on until its buffers are full, since the sender hears no more of its progress.
#[track_caller]
pub fn partition_one_way(from: &Host, to: &Host) {
    let world = world_of(from, to);
    if world.allows_fault(
        &from.0,
        &format!("can no longer reach {}", to.name().escape_debug()),
    ) {
        world.network.cut(from.0.id, to.0.id);
    }
}

/// Ends any partition between two hosts, in both directions. The traffic that was held arrives.
#[track_caller]
pub fn heal(a: &Host, b: &Host) {
    let world = world_of(a, b);
    world.record(a.0.id, format!("and {} can reach each other", b.name()));
    world.network.heal(a.0.id, b.0.id);
    world.network.heal(b.0.id, a.0.id);
}

/// Sets how long the packets that are sent from now on take, one way, on loopback too.
///
/// The seed draws a time for each. By default it is between 10 and 250 µs. A range that starts
/// where it ends, such as `d..d`, means just that time.
///
/// # Panics
///
/// If the range ends before it starts.
#[track_caller]
pub fn set_latency(latency: Range<Duration>) {
    assert!(
        latency.start <= latency.end,
        "the latency {latency:?} ends before it starts"
    );
    World::current("sim::net::set_latency")
        .network
        .set_latency(latency);
}

/// Sets the share of UDP datagrams that is lost, on loopback too. By default none is.
///
/// # Panics
///
/// Unless `share` is from 0 to 1.
#[track_caller]
pub fn set_udp_loss(share: f64) {
    assert!(
        (0.0..=1.0).contains(&share),
        "the share of lost datagrams must be from 0 to 1, but is {share}"
    );
    World::current("sim::net::set_udp_loss")
        .network
        .set_loss(share);
}

#[track_caller]
fn world_of(a: &Host, b: &Host) -> std::sync::Arc<World> {
    b.0.world();
    let world = a.0.world();
    assert!(
        a != b,
        "a partition needs two hosts, but both are {:?}",
        a.name()
    );
    world
}

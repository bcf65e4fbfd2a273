//! A cheap HTTP/1 client: one thread, which sleeps in epoll, for many keep-alive connections.

use std::io::{Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use nix::errno::Errno;
use nix::sys::epoll::{Epoll, EpollCreateFlags, EpollEvent, EpollFlags, EpollTimeout};
use nix::sys::timerfd::{ClockId, Expiration, TimerFd, TimerFlags, TimerSetTimeFlags};

use super::schedule::Schedule;
use crate::load::{PATIENCE, percentile};

/// Enough that a request seldom waits for a free one, within the usual limit of 1,024 descriptors.
pub(super) const OPEN_LOOP_CONNECTIONS: usize = 512;
const TIMER: u64 = u64::MAX;

pub(super) struct LightClient {
    connections: Vec<Connection>,
    epoll: Epoll,
    /// epoll's own time-out counts in milliseconds.
    timer: TimerFd,
}

pub(super) struct Figures {
    pub(super) p50: Duration,
    pub(super) p99: Duration,
    pub(super) per_second: f64,
    /// The fewest requests that a connection completed, over the mean.
    pub(super) least_share: f64,
}

impl LightClient {
    pub(super) fn connect(addr: SocketAddr, count: usize) -> Result<LightClient> {
        let epoll = Epoll::new(EpollCreateFlags::EPOLL_CLOEXEC)?;
        let timer = TimerFd::new(ClockId::CLOCK_MONOTONIC, TimerFlags::TFD_CLOEXEC)?;
        // Edge-triggered, so that it need not be read.
        let once = EpollFlags::EPOLLIN | EpollFlags::EPOLLET;
        epoll.add(&timer, EpollEvent::new(once, TIMER))?;
        let mut connections = Vec::new();
        for index in 0..count as u64 {
            let connection = Connection::open(addr)?;
            epoll.add(
                &connection.stream,
                EpollEvent::new(EpollFlags::EPOLLIN, index),
            )?;
            connections.push(connection);
        }
        Ok(LightClient {
            connections,
            epoll,
            timer,
        })
    }

    /// Asks for `path` at each of `arrivals`, or with `None` whenever a connection is free. A request is
    /// timed from when it was due, even if it had to wait for a connection.
    pub(super) fn run(
        mut self,
        path: &str,
        arrivals: Option<&[Instant]>,
        Schedule { measured }: &Schedule,
    ) -> Result<Figures> {
        let count = self.connections.len();
        let mut free = Vec::from_iter(0..count);
        let mut completed = vec![0_u32; count];
        let mut latencies = Vec::new();
        let mut events = vec![EpollEvent::empty(); count + 1];
        let (mut sent, mut armed) = (0, None);
        loop {
            while let Some(&index) = free.last() {
                let now = Instant::now();
                let next = match arrivals {
                    Some(arrivals) => arrivals.get(sent).copied(),
                    None => (now < measured.end).then_some(now),
                };
                match next {
                    None if free.len() == count => {
                        return Figures::new(latencies, &completed, measured.end - measured.start);
                    }
                    None => break,
                    Some(due) if due > now => {
                        if armed.replace(sent) != Some(sent) {
                            let wait = Expiration::OneShot((due - now).into());
                            self.timer.set(wait, TimerSetTimeFlags::empty())?;
                        }
                        break;
                    }
                    Some(due) => self.connections[index].send(path, sent, due)?,
                }
                free.pop();
                sent += 1;
            }
            let ready = match self
                .epoll
                .wait(&mut events, EpollTimeout::try_from(PATIENCE)?)
            {
                Err(Errno::EINTR) => continue,
                ready => ready?,
            };
            ensure!(ready > 0, "the server hangs");
            for event in events[..ready].iter().filter(|event| event.data() != TIMER) {
                let index = event.data() as usize;
                if let Some(due) = self.connections[index].receive()? {
                    let now = Instant::now();
                    ensure!(now < measured.end + PATIENCE, "the server cannot keep up");
                    latencies.extend(measured.contains(&due).then(|| now - due));
                    completed[index] += u32::from(measured.contains(&now));
                    free.push(index);
                }
            }
        }
    }
}

impl Figures {
    fn new(mut latencies: Vec<Duration>, completed: &[u32], length: Duration) -> Result<Figures> {
        let total = f64::from(completed.iter().sum::<u32>());
        ensure!(
            total > 0.0 && !latencies.is_empty(),
            "no request was completed; raise --millis"
        );
        latencies.sort();
        let least = completed.iter().copied().min().unwrap_or(0);
        Ok(Figures {
            p50: percentile(&latencies, 50),
            p99: percentile(&latencies, 99),
            per_second: total / length.as_secs_f64(),
            least_share: f64::from(least) * completed.len() as f64 / total,
        })
    }
}

struct Connection {
    stream: TcpStream,
    received: Vec<u8>,
    /// The number that the answer must repeat, and when the request was due.
    awaited: Option<(usize, Instant)>,
}

impl Connection {
    /// Returns once the server has answered on it.
    fn open(addr: SocketAddr) -> Result<Connection> {
        let stream = TcpStream::connect_timeout(&addr, PATIENCE)?;
        stream.set_nodelay(true)?;
        stream.set_read_timeout(Some(PATIENCE))?;
        let mut connection = Connection {
            stream,
            received: Vec::new(),
            awaited: None,
        };
        connection.send("/light", 0, Instant::now())?;
        while connection.receive()?.is_none() {}
        Ok(connection)
    }

    fn send(&mut self, path: &str, id: usize, due: Instant) -> Result<()> {
        self.awaited = Some((id, due));
        let request = format!("GET {path}/{id} HTTP/1.1\r\nhost: localhost\r\n\r\n");
        Ok(self.stream.write_all(request.as_bytes())?)
    }

    /// Reads once. If that completes the answer, gives the time when its request was due.
    fn receive(&mut self) -> Result<Option<Instant>> {
        let mut buffer = [0; 512];
        let length = self.stream.read(&mut buffer)?;
        ensure!(length > 0, "the server closed a connection");
        self.received.extend_from_slice(&buffer[..length]);
        let (id, due) = self.awaited.context("an answer without a request")?;

        let mut headers = [httparse::EMPTY_HEADER; 8];
        let mut response = httparse::Response::new(&mut headers);
        let httparse::Status::Complete(head) = response.parse(&self.received)? else {
            return Ok(None);
        };
        let (body, expected) = (&self.received[head..], id.to_string());
        let is_right = response.code == Some(200) && expected.as_bytes().starts_with(body);
        ensure!(is_right, "got {}", self.received.escape_ascii());
        if body.len() < expected.len() {
            return Ok(None);
        }
        self.received.clear();
        self.awaited = None;
        Ok(Some(due))
    }
}

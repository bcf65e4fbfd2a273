//! Makes the heavy requests. They are few, so it can afford reqwest and tonic.

use std::io::Read;
use std::net::SocketAddr;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use axum::http::uri::PathAndQuery;
use bytes::Bytes;
use flate2::read::GzDecoder;
use futures::future::try_join_all;
use tokio::runtime::Runtime;
use tonic::transport::Channel;

use super::handlers::STREAM_PATH;
use super::mix::Mix;
use super::schedule::Schedule;
use super::work::Speed;
use crate::load::{patiently, runtime};
use crate::name;
use crate::service::text_codec::Text;

/// gRPC calls take turns on this many connections.
const CHANNELS: usize = 16;

pub(super) struct HeavyClient {
    callers: Vec<Caller>,
    runtime: Runtime,
}

#[derive(Clone)]
enum Caller {
    /// It opens another connection whenever all are in use.
    Http(reqwest::Client, String),
    Grpc(Channel),
}

pub(super) struct Answer {
    /// From when the request was due.
    pub(super) time: Duration,
    body: Bytes,
}

impl HeavyClient {
    pub(super) fn connect(addr: SocketAddr, mix: Mix) -> Result<HeavyClient> {
        let runtime = runtime(1)?;
        let callers = patiently(&runtime, async {
            if mix != Mix::Stream {
                let client = reqwest::Client::builder().no_proxy().build()?;
                let url = format!("http://{addr}/heavy/{}", name(mix));
                return Ok(vec![Caller::Http(client, url)]);
            }
            let endpoint = Channel::from_shared(format!("http://{addr}"))?;
            let channels = try_join_all((0..CHANNELS).map(|_| endpoint.connect())).await?;
            Ok(channels.into_iter().map(Caller::Grpc).collect())
        })?;
        Ok(HeavyClient { callers, runtime })
    }

    /// Gives the answers to the requests that were due in the measured time.
    pub(super) fn run(self, arrivals: &[Instant], schedule: &Schedule) -> Result<Vec<Answer>> {
        let mut calls = Vec::new();
        for (&due, caller) in arrivals.iter().zip(self.callers.iter().cloned().cycle()) {
            thread::sleep(due.saturating_duration_since(Instant::now()));
            calls.push(self.runtime.spawn(async move {
                let body = caller.call().await?;
                anyhow::Ok(Answer {
                    time: due.elapsed(),
                    body,
                })
            }));
        }
        let finished = calls.into_iter().map(|call| async { call.await? });
        let mut answers = patiently(&self.runtime, try_join_all(finished))?;
        Ok(answers.split_off(arrivals.partition_point(|&due| due < schedule.measured.start)))
    }
}

impl Caller {
    async fn call(self) -> Result<Bytes> {
        match self {
            Caller::Http(client, url) => {
                let request = client.get(url).header("accept-encoding", "gzip");
                Ok(request.send().await?.error_for_status()?.bytes().await?)
            }
            Caller::Grpc(channel) => {
                let mut client = tonic::client::Grpc::new(channel);
                client.ready().await?;
                let request = tonic::Request::new("report".to_owned());
                let path = PathAndQuery::from_static(STREAM_PATH);
                let mut messages = client
                    .server_streaming(request, path, Text)
                    .await?
                    .into_inner();
                let mut count = 0_u32;
                while let Some(message) = messages.message().await? {
                    ensure!(message.parse() == Ok(count), "got {message:?}");
                    count += 1;
                }
                Ok(count.to_string().into())
            }
        }
    }
}

impl Answer {
    /// Too costly to do while measuring.
    pub(super) fn check(&self, mix: Mix, speed: Speed) -> Result<()> {
        if mix == Mix::Gzip {
            let mut text = Vec::new();
            GzDecoder::new(&*self.body).read_to_end(&mut text)?;
            ensure!(
                text == Vec::from_iter(speed.text(mix.cost())).concat(),
                "got the wrong text"
            );
        } else {
            ensure!(self.body == mix.parts().to_string(), "got {:?}", self.body);
        }
        Ok(())
    }
}

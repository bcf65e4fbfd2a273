//! axum and reqwest: directly, and through a gateway.

use std::net::SocketAddr;

use anyhow::{Result, ensure};
use axum::Router;
use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::routing::get;
use reqwest::Client;
use tokio::net::TcpListener;
use tokio::task::JoinSet;

use super::{Service, serve_axum};

const FAN_OUT: usize = 3;

/// A client that speaks this version of HTTP.
#[derive(Clone)]
pub(super) struct Http<const VERSION: u8> {
    client: Client,
    addr: SocketAddr,
    requests: u64,
}

impl<const VERSION: u8> Http<VERSION> {
    fn new(addr: SocketAddr) -> Result<Self> {
        let builder = match VERSION {
            1 => Client::builder().http1_only(),
            _ => Client::builder().http2_prior_knowledge(),
        };
        Ok(Http {
            client: builder.no_proxy().build()?,
            addr,
            requests: 0,
        })
    }

    async fn get(&self, id: u64) -> Result<String> {
        let request = self.client.get(format!("http://{}/items/{id}", self.addr));
        Ok(request.send().await?.error_for_status()?.text().await?)
    }

    async fn expect_copies(&mut self, copies: usize) -> Result<()> {
        self.requests += 1;
        let body = self.get(self.requests).await?;
        ensure!(body == item(self.requests).repeat(copies), "got {body:?}");
        Ok(())
    }
}

fn item(id: u64) -> String {
    format!(r#"{{"id":{id},"name":"an item","in_stock":true}}"#)
}

impl<const VERSION: u8> Service for Http<VERSION> {
    async fn serve(listener: TcpListener) -> Result<()> {
        let show = get(async |Path(id)| item(id));
        serve_axum(listener, Router::new().route("/items/{id}", show)).await
    }

    async fn connect(addr: SocketAddr, clients: usize) -> Result<Vec<Self>> {
        Ok(vec![Self::new(addr)?; clients])
    }

    async fn request(&mut self) -> Result<()> {
        self.expect_copies(1).await
    }
}

#[derive(Clone)]
pub(super) struct Gateway(Http<1>);

impl Service for Gateway {
    async fn serve(listener: TcpListener) -> Result<()> {
        let behind = TcpListener::bind("127.0.0.1:0").await?;
        let back_end = Http::new(behind.local_addr()?)?;
        let app = Router::new().route("/items/{id}", get(fan_out));
        let gateway = serve_axum(listener, app.with_state(back_end));
        tokio::try_join!(gateway, Http::<1>::serve(behind)).map(drop)
    }

    async fn connect(addr: SocketAddr, clients: usize) -> Result<Vec<Self>> {
        Ok(vec![Gateway(Http::new(addr)?); clients])
    }

    async fn request(&mut self) -> Result<()> {
        self.0.expect_copies(FAN_OUT).await
    }
}

async fn fan_out(
    State(back_end): State<Http<1>>,
    Path(id): Path<u64>,
) -> Result<String, (StatusCode, String)> {
    let mut calls = JoinSet::new();
    for back_end in std::iter::repeat_n(back_end, FAN_OUT) {
        calls.spawn(async move { back_end.get(id).await });
    }
    let parts: Result<String> = calls.join_all().await.into_iter().collect();
    parts.map_err(|error| (StatusCode::BAD_GATEWAY, error.to_string()))
}

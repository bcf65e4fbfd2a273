//! actix-web, whose workers are each a current-thread runtime with a `LocalSet`.

use std::cell::Cell;
use std::net::TcpListener;
use std::rc::Rc;
use std::time::Duration;

use actix_web::{App, HttpServer, rt, web};

use crate::support::{PATIENCE, plain_http_client};

/// Holds an `Rc` across a timer, a local task and a blocking job.
async fn shout(body: String) -> String {
    let length = Rc::new(Cell::new(0));
    rt::time::sleep(Duration::from_millis(1)).await;
    let (shared, measured) = (length.clone(), body.len());
    rt::spawn(async move { shared.set(measured) })
        .await
        .unwrap();
    let loud = web::block(move || body.to_uppercase()).await.unwrap();
    format!("{loud} {}", length.get())
}

#[test]
fn a_server_answers_and_stops() {
    let test = async {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}/", listener.local_addr().unwrap());
        let server = HttpServer::new(|| App::new().route("/", web::post().to(shout)));
        let server = server.workers(2).disable_signals();
        let server = server.listen(listener).unwrap().run();
        let (handle, server) = (server.handle(), rt::spawn(server));

        let client = plain_http_client();
        let exchanges = (1..=20).map(async |length| {
            let response = client.post(&url).body("a".repeat(length)).send().await;
            let text = response.unwrap().text().await.unwrap();
            assert_eq!(text, format!("{} {length}", "A".repeat(length)));
        });
        futures::future::join_all(exchanges).await;
        drop(client);
        handle.stop(true).await;
        server.await.unwrap().unwrap();
    };
    let limited = rt::System::new().block_on(async { rt::time::timeout(PATIENCE, test).await });
    limited.expect("the test hangs");
}

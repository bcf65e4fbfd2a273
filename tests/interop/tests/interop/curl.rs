//! curl against filch-hyper's `service` example, which `cargo xtask interop` builds without the patch.

use std::process::Stdio;

use filch::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use filch::process::{Child, Command};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use crate::support::{from_xtask, in_task};

struct Service {
    process: Child,
    url: String,
}

impl Service {
    async fn start() -> Service {
        let mut process = Command::new(from_xtask("FILCH_TEST_SERVICE"))
            .args(["--listen", "127.0.0.1:0"])
            .stdout(Stdio::piped())
            .kill_on_drop(true)
            .spawn()
            .unwrap();
        let mut lines = BufReader::new(process.stdout.take().unwrap()).lines();
        let line = lines.next_line().await.unwrap().unwrap();
        let url = line.replace("listening on ", "http://");
        Service { process, url }
    }

    /// Prints the body, the status and the version of HTTP.
    fn curl(&self, path: &str, options: &[&str]) -> Child {
        Command::new("curl")
            .args(["--disable", "--silent", "--no-buffer", "--noproxy", "*"])
            .args(["--write-out", " %{http_code} %{http_version}"])
            .args(options)
            .arg(format!("{}{path}", self.url))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .kill_on_drop(true)
            .spawn()
            .expect("curl is installed")
    }
}

async fn printed(curl: Child) -> String {
    let output = curl.wait_with_output().await.unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

#[test]
#[ignore = "needs the program that `cargo xtask interop` builds"]
fn the_api_answers_over_both_versions() {
    in_task(async {
        for (flag, version) in [("--http1.1", "1.1"), ("--http2-prior-knowledge", "2")] {
            let service = Service::start().await;
            let ask = async |path, options: &[&str]| {
                let answer = printed(service.curl(path, &[options, &[flag]].concat())).await;
                answer
                    .strip_suffix(version)
                    .expect(version)
                    .trim()
                    .to_owned()
            };
            let note = r#"{"id":0,"text":"milk"}"#;
            let added = ask("/notes", &["--json", r#"{"text":"milk"}"#]).await;
            assert_eq!(added, format!("{note} 201"));
            assert!(ask("/notes", &["--json", "{"]).await.ends_with(" 400"));
            assert_eq!(ask("/notes", &[]).await, format!("[{note}] 200"));
            assert_eq!(ask("/notes/0", &[]).await, format!("{note} 200"));
            assert_eq!(ask("/notes/1", &[]).await, "404");
        }
    });
}

#[test]
#[ignore = "needs the program that `cargo xtask interop` builds"]
fn ctrl_c_ends_the_feeds_and_waits_for_an_upload() {
    in_task(async {
        let mut service = Service::start().await;
        let mut feed = service.curl("/feed", &["--http2-prior-knowledge"]);
        printed(service.curl("/notes", &["--json", r#"{"text":"early"}"#])).await;
        let mut events = BufReader::new(feed.stdout.take().unwrap()).lines();
        let event = events.next_line().await.unwrap().unwrap();
        assert_eq!(event, r#"data: {"id":0,"text":"early"}"#);

        // The server says "100 Continue" once the handler asks for the body.
        let json = "content-type: application/json";
        let mut upload = service.curl(
            "/notes",
            &["-v", "-XPOST", "-T.", "-H", json, "-Hexpect: 100-continue"],
        );
        let mut log = BufReader::new(upload.stderr.take().unwrap()).lines();
        while !(log.next_line().await.unwrap().unwrap()).contains("< HTTP/1.1 100") {}

        let pid = Pid::from_raw(service.process.id().unwrap().try_into().unwrap());
        kill(pid, Signal::SIGINT).unwrap();
        assert!(feed.wait().await.unwrap().success());
        assert!(service.process.try_wait().unwrap().is_none());

        let mut body = upload.stdin.take().unwrap();
        body.write_all(br#"{"text":"late"}"#).await.unwrap();
        drop(body);
        assert_eq!(printed(upload).await, r#"{"id":1,"text":"late"} 201 1.1"#);
        assert!(service.process.wait().await.unwrap().success());
    });
}

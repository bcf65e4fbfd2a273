//! The `chat` and `proxy` examples, built by cargo and driven over real sockets.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::thread;

use crate::support::{PATIENCE, finishes};

#[cfg(unix)]
#[test]
fn chat_passes_lines_on_and_says_goodbye_on_ctrl_c() {
    let mut server = Server::start("chat", &[]);
    let [mut ann, mut bob] = [(); 2].map(|()| BufReader::new(server.connect()));
    for client in [&mut ann, &mut bob] {
        assert!(line(client).starts_with("* welcome"));
    }
    let [ann_addr, bob_addr] = [&ann, &bob].map(|client| client.get_ref().local_addr().unwrap());

    ann.get_mut().write_all(b"hello\r\n").unwrap();
    assert_eq!(line(&mut bob), format!("{ann_addr}: hello\n"));
    bob.get_mut().write_all(&[b'x'; 4100]).unwrap();
    bob.get_mut().write_all(b"\xff\n").unwrap();
    let first_piece = "x".repeat(4096);
    assert_eq!(line(&mut ann), format!("{bob_addr}: {first_piece}\n"));
    assert_eq!(line(&mut ann), format!("{bob_addr}: xxxx\u{fffd}\n"));

    let pid = server.child.id().try_into().unwrap();
    // SAFETY: the process is our child, and has not been waited for.
    assert_eq!(unsafe { libc::kill(pid, libc::SIGINT) }, 0);
    for client in [ann, bob] {
        assert_eq!(rest(client), "* the server is stopping\n");
    }
    crate::support::eventually(|| server.child.try_wait().unwrap().is_some());
    assert!(server.child.wait().unwrap().success());
    assert_eq!(rest(server.stdout.take().unwrap()), "stopped\n");
}

#[test]
fn proxy_relays_both_ways_and_passes_on_a_half_close() {
    let upstream = TcpListener::bind("127.0.0.1:0").unwrap();
    let server = Server::start("proxy", &[&upstream.local_addr().unwrap().to_string()]);
    let answerer = thread::spawn(move || {
        let (mut stream, _) = upstream.accept().unwrap();
        let answer = rest(&stream).to_uppercase();
        stream.write_all(answer.as_bytes()).unwrap();
    });

    let idea = "a long request ".repeat(100_000);
    let mut client = server.connect();
    client.write_all(idea.as_bytes()).unwrap();
    client.shutdown(Shutdown::Write).unwrap();
    assert!(rest(client) == idea.to_uppercase());
    answerer.join().unwrap();
}

#[test]
fn proxy_outlives_an_upstream_that_refuses() {
    let (_reserved, refusing) = crate::net::refusing_port();
    let server = Server::start("proxy", &[&refusing.to_string()]);
    for _ in 0..2 {
        assert_eq!(rest(server.connect()), "");
    }
}

#[test]
fn an_example_names_the_address_that_it_cannot_listen_on() {
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let addr = taken.local_addr().unwrap().to_string();
    let mut chat = build("chat");
    chat.args(["--listen", &addr]);
    let output = finishes(move || chat.output().unwrap());
    assert!(!output.status.success());
    assert!(rest(&output.stderr[..]).contains(&format!("cannot listen on {addr}")));
}

/// A running example, which is killed when dropped.
struct Server {
    child: Child,
    stdout: Option<BufReader<ChildStdout>>,
    addr: Option<SocketAddr>,
}

impl Server {
    fn start(example: &str, args: &[&str]) -> Server {
        let mut command = build(example);
        command.args(args).args(["--listen", "127.0.0.1:0"]);
        let mut server = Server {
            child: command.stdout(Stdio::piped()).spawn().unwrap(),
            stdout: None,
            addr: None,
        };
        let mut stdout = BufReader::new(server.child.stdout.take().unwrap());
        let (banner, stdout) = finishes(move || (line(&mut stdout), stdout));
        let addr = banner.trim().strip_prefix("listening on ").unwrap();
        server.addr = Some(addr.parse().unwrap());
        server.stdout = Some(stdout);
        server
    }

    fn connect(&self) -> TcpStream {
        let stream = TcpStream::connect(self.addr.unwrap()).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        stream.set_write_timeout(Some(PATIENCE)).unwrap();
        stream
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

fn build(example: &str) -> Command {
    crate::support::cargo_build()
        .example(example)
        .run()
        .unwrap()
        .command()
}

fn line(reader: &mut impl BufRead) -> String {
    let mut line = String::new();
    reader.read_line(&mut line).unwrap();
    line
}

fn rest(reader: impl Read) -> String {
    std::io::read_to_string(reader).unwrap()
}

//! What the throw-away servers have in common.

use std::fs::{self, File};
use std::net::TcpListener;
use std::process::{Child, Command};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use tempfile::TempDir;

const START_LIMIT: Duration = Duration::from_secs(60);

/// A server on a loopback port. Dropping this stops it and deletes its files.
pub(super) struct Server {
    pub(super) url: String,
    process: Child,
    /// Stops it in good order. Without one, it is killed.
    stop: Option<Command>,
    dir: TempDir,
}

impl Server {
    /// Runs `command` in `dir`, and waits until it `is_ready`.
    pub(super) fn start(
        mut command: Command,
        dir: TempDir,
        url: String,
        stop: Option<Command>,
        is_ready: impl Fn() -> bool,
    ) -> Result<Server> {
        let log = File::create(dir.path().join("log"))?;
        command.stdout(log.try_clone()?).stderr(log);
        let mut server = Server {
            url,
            process: command.current_dir(&dir).spawn()?,
            stop,
            dir,
        };
        let began = Instant::now();
        while !is_ready() {
            if server.process.try_wait()?.is_some() || began.elapsed() > START_LIMIT {
                let log = fs::read_to_string(server.dir.path().join("log"))?;
                bail!("{command:?} did not start:\n{log}");
            }
            thread::sleep(Duration::from_millis(50));
        }
        Ok(server)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let stopped = self.stop.as_mut().and_then(|stop| stop.status().ok());
        if !stopped.is_some_and(|status| status.success()) {
            _ = self.process.kill();
        }
        _ = self.process.wait();
    }
}

pub(super) fn free_port() -> Result<String> {
    let listener = TcpListener::bind("127.0.0.1:0")?;
    Ok(listener.local_addr()?.port().to_string())
}

/// Keeps the machine's other users out.
pub(super) fn password() -> String {
    (0..24).map(|_| fastrand::alphanumeric()).collect()
}

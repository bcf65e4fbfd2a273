//! A throw-away Redis, which keeps nothing on disk.

use anyhow::{Context, Result};
use tempfile::TempDir;
use xshell::{Shell, cmd};

use super::server::{Server, free_port, password};

pub(super) fn start(sh: &Shell) -> Result<Server> {
    cmd!(sh, "redis-server --version")
        .read()
        .context("the tests need Redis's server, which is `redis-server` in Debian")?;
    let dir = TempDir::with_prefix("filch-redis-")?;
    let (port, password) = (free_port()?, password());
    let settings = format!("bind 127.0.0.1\nport {port}\nrequirepass {password}\nsave ''\n");
    sh.write_file(dir.path().join("redis.conf"), settings)?;

    // The signal stops the server even if this process is killed.
    let serve = cmd!(sh, "setpriv --pdeathsig=TERM redis-server ./redis.conf");
    let url = format!("redis://:{password}@127.0.0.1:{port}");
    let probe = cmd!(sh, "redis-cli -h 127.0.0.1 -p {port} ping").env("REDISCLI_AUTH", &password);
    let probe = probe.ignore_stderr();
    Server::start(serve.into(), dir, url, None, || {
        probe.read().is_ok_and(|answer| answer == "PONG")
    })
}

//! `cargo xtask interop`: the tests of `interop/`, beside a throw-away PostgreSQL. For Linux.

use std::fs::File;
use std::net::TcpListener;
use std::path::PathBuf;
use std::process::{Child, Command};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use tempfile::TempDir;
use xshell::{Cmd, Shell, cmd};

const START_LIMIT: Duration = Duration::from_secs(60);

pub(crate) fn run(sh: &Shell) -> Result<()> {
    cmd!(sh, "curl --version")
        .read()
        .context("the tests need curl")?;
    let postgres = Postgres::start(sh)?;
    cmd!(
        sh,
        "cargo test --package filch-interop -- --include-ignored"
    )
    .env("FILCH_TEST_POSTGRES", &postgres.url)
    .run()?;
    Ok(())
}

/// A server on a free loopback port. Dropping this stops it and deletes its files.
struct Postgres {
    server: Child,
    url: String,
    stop: Command,
    _dir: TempDir,
}

impl Postgres {
    fn start(sh: &Shell) -> Result<Postgres> {
        let missing = "the tests need PostgreSQL's server, which is `postgresql` in Debian";
        let bin = PathBuf::from(cmd!(sh, "pg_config --bindir").read().context(missing)?);
        let dir = TempDir::with_prefix("filch-postgres-")?;
        let root = dir.path();
        let _inside = sh.push_dir(root);
        let data = root.join("data");
        let password: String = (0..24).map(|_| fastrand::alphanumeric()).collect();
        sh.write_file("password", &password)?;

        // PostgreSQL refuses to run as root.
        let mut user = &[][..];
        if cmd!(sh, "id -u").read()? == "0" {
            cmd!(sh, "chown -R nobody {root}").quiet().run()?;
            user = &["--reuid=nobody", "--regid=65534", "--clear-groups"];
        }
        // The signal stops the server even if this process is killed.
        let tool = |name: &str| -> Cmd<'_> {
            cmd!(
                sh,
                "setpriv {user...} --pdeathsig=INT {bin}/{name} -D {data}"
            )
        };
        tool("initdb")
            .args([
                "--username=postgres",
                "--pwfile=password",
                "--auth=scram-sha-256",
            ])
            .args(["--no-sync", "--no-locale", "--encoding=UTF8"])
            .read()
            .context(missing)?;

        let port = TcpListener::bind("127.0.0.1:0")?
            .local_addr()?
            .port()
            .to_string();
        let mut postgres = Postgres {
            server: Command::from(tool("postgres"))
                .args(["-h", "127.0.0.1", "-p", &port, "-k", "", "-F"])
                .stderr(File::create(root.join("log"))?)
                .spawn()?,
            url: format!("postgres://postgres:{password}@127.0.0.1:{port}/postgres"),
            stop: tool("pg_ctl").args(["stop", "--silent"]).into(),
            _dir: dir,
        };
        let began = Instant::now();
        let probe = cmd!(sh, "{bin}/pg_isready -h 127.0.0.1 -p {port}");
        while probe.read().is_err() {
            if postgres.server.try_wait()?.is_some() || began.elapsed() > START_LIMIT {
                bail!("PostgreSQL did not start:\n{}", sh.read_file("log")?);
            }
            thread::sleep(Duration::from_millis(50));
        }
        Ok(postgres)
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        if !self.stop.status().is_ok_and(|status| status.success()) {
            _ = self.server.kill();
        }
        _ = self.server.wait();
    }
}

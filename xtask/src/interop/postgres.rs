//! A throw-away PostgreSQL.

use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result};
use tempfile::TempDir;
use xshell::{Cmd, Shell, cmd};

use super::server::{Server, free_port, password};

pub(super) fn start(sh: &Shell) -> Result<Server> {
    let missing = "the tests need PostgreSQL's server, which is `postgresql` in Debian";
    let bin = PathBuf::from(cmd!(sh, "pg_config --bindir").read().context(missing)?);
    let dir = TempDir::with_prefix("filch-postgres-")?;
    let root = dir.path();
    let _inside = sh.push_dir(root);
    let (data, password) = (root.join("data"), password());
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

    let port = free_port()?;
    let serve = tool("postgres").args(["-h", "127.0.0.1", "-p", &port, "-k", "", "-F"]);
    let stop = Command::from(tool("pg_ctl").args(["stop", "--silent"]));
    let url = format!("postgres://postgres:{password}@127.0.0.1:{port}/postgres");
    let probe = cmd!(sh, "{bin}/pg_isready -h 127.0.0.1 -p {port}");
    Server::start(serve.into(), dir, url, Some(stop), || probe.read().is_ok())
}

//! One run of wrk against a fresh server.

use std::io::{BufRead, BufReader, Write};
use std::net::{SocketAddr, TcpStream};
use std::process::{Child, Command, Stdio};
use std::time::Duration;
use std::{env, thread};

use anyhow::{Context, Result, bail, ensure};
use nix::sched::{CpuSet, sched_getaffinity, sched_setaffinity};
use nix::time::ClockId;
use nix::unistd::Pid;
use tempfile::NamedTempFile;

use crate::server::{BLOCK, Runtime};
use crate::{Case, Cli};

/// Light load is about 800 requests a second: these connections, with this pause in milliseconds.
const LIGHT_CONNECTIONS: usize = 8;
const LIGHT_SCRIPT: &str = "function delay() return math.random(5, 15) end";

#[derive(Clone)]
pub(crate) struct Sample {
    pub(crate) requests_per_second: f64,
    pub(crate) p50_ms: f64,
    pub(crate) p99_ms: f64,
    /// User and system time of all the server's threads.
    pub(crate) cpu_us_per_request: f64,
}

impl Sample {
    pub(crate) fn take(case: Case, runtime: Runtime, cli: &Cli) -> Result<Sample> {
        let (mut seconds, mut connections) = (u32::from(cli.seconds.get()), cli.connections.get());
        let mut script = NamedTempFile::new()?;
        script.write_all(include_bytes!("report.lua"))?;
        if case == Case::Blocking {
            (seconds, connections) = (2 * seconds, LIGHT_CONNECTIONS);
            script.write_all(LIGHT_SCRIPT.as_bytes())?;
        }
        let pinned = case == Case::OneWorker;
        let workers = if pinned { "1" } else { "2" };

        let mut serve = Command::new(env::current_exe()?);
        serve.args(["serve", &format!("{runtime:?}").to_lowercase(), workers]);
        serve.stdin(Stdio::piped()).env_remove("FILCH_STALL_MS");
        let mut server = spawn(&mut serve, pinned.then_some(0))?;
        let mut line = String::new();
        BufReader::new(server.stdout.take().expect("piped")).read_line(&mut line)?;
        let addr: SocketAddr = line.trim().parse().context("the server did not start")?;
        let cpu = ClockId::pid_cpu_clock_id(Pid::from_raw(server.id().try_into()?))?;

        let cpu_before = cpu.now()?;
        let mut wrk = Command::new("wrk");
        wrk.args([
            "-t1",
            &format!("-c{connections}"),
            &format!("-d{seconds}s"),
            "-s",
        ]);
        wrk.arg(script.path()).arg(format!("http://{addr}/"));
        let wrk = spawn(&mut wrk, pinned.then_some(1))?;
        let blocked = (case == Case::Blocking).then(|| block_each_second(addr, seconds));
        let report = wrk.wait_with_output()?;
        let cpu_used = Duration::from(cpu.now()? - cpu_before);
        server.wait()?; // Closes its standard input.
        blocked.transpose()?;

        ensure!(report.status.success(), "wrk ended with {}", report.status);
        Sample::read(&String::from_utf8(report.stdout)?, cpu_used)
    }

    fn read(report: &str, cpu_used: Duration) -> Result<Sample> {
        let words = report.lines().last().unwrap_or("").split_whitespace();
        let figures: Vec<f64> = words.map_while(|word| word.parse().ok()).collect();
        let [errors, requests, duration_us, p50_us, p99_us] = figures[..] else {
            bail!("no figures in wrk's report:\n{report}");
        };
        ensure!(
            errors == 0.0 && requests > 0.0,
            "requests failed:\n{report}"
        );
        Ok(Sample {
            requests_per_second: requests / duration_us * 1e6,
            p50_ms: p50_us / 1e3,
            p99_ms: p99_us / 1e3,
            cpu_us_per_request: cpu_used.as_secs_f64() * 1e6 / requests,
        })
    }
}

/// Calls the blocking route in the middle of each second, on a connection that wrk does not measure.
fn block_each_second(addr: SocketAddr, seconds: u32) -> Result<()> {
    let pause = (Duration::from_secs(1) - BLOCK) / 2;
    let mut stream = &TcpStream::connect(addr)?;
    stream.set_read_timeout(Some(Duration::from_secs(10)))?;
    let mut lines = BufReader::new(stream).lines();
    for _ in 0..seconds {
        thread::sleep(pause);
        stream.write_all(b"GET /block HTTP/1.1\r\nhost: bench\r\n\r\n")?;
        let status = lines.next().context("the server hung up")??;
        ensure!(status == "HTTP/1.1 200 OK", "/block answered {status}");
        while !lines.next().context("the server hung up")??.is_empty() {}
        thread::sleep(pause);
    }
    Ok(())
}

/// Starts a program with its output piped, and if asked on only the nth of our cores.
fn spawn(command: &mut Command, nth_core: Option<usize>) -> Result<Child> {
    let this_thread = Pid::from_raw(0);
    let allowed = sched_getaffinity(this_thread)?;
    if let Some(nth) = nth_core {
        let mut cores = (0..CpuSet::count()).filter(|&core| allowed.is_set(core) == Ok(true));
        let mut only = CpuSet::new();
        only.set(cores.nth(nth).context("this case needs two cores")?)?;
        sched_setaffinity(this_thread, &only)?; // The child inherits it.
    }
    let child = command.stdout(Stdio::piped()).spawn();
    sched_setaffinity(this_thread, &allowed)?;
    child.with_context(|| format!("cannot start {:?}; is it installed?", command.get_program()))
}

//! `filch top`: a process's frames as tables, on the whole terminal or printed once.

mod draw;
mod history;
mod screen;
mod tables;

use std::io::{self, IsTerminal};
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result};
use clap::Args;
use filch_diagnose::attach::frame::{About, Frame};
use filch_diagnose::attach::protocol::Request;
use ratatui::DefaultTerminal;
use ratatui::crossterm::event::{self, Event};

use self::history::History;
use self::screen::{Action, Screen};
use self::tables::{Sort, View};
use crate::commands::print;
use crate::process::Process;
use crate::text;

const REFRESH: Duration = Duration::from_secs(1);

#[derive(Args)]
pub(crate) struct Top {
    /// The process's id
    pid: Process,
    /// Measure for a second, print every view in full, and end. This is what happens if the output is no terminal
    #[arg(long)]
    once: bool,
    /// The column to sort the spawn lines by
    #[arg(long, value_enum, ignore_case = true, default_value_t = Sort::Cpu)]
    sort: Sort,
    /// Show only the rows that contain this text
    #[arg(
        long,
        value_name = "TEXT",
        default_value = "",
        hide_default_value = true
    )]
    filter: String,
}

/// What the screen waits for.
enum Input {
    Frame(Result<Frame>),
    /// The spawn line, and the text of its tasks.
    Tasks(String, Result<String>),
    Terminal(io::Result<Event>),
}

impl Top {
    pub(crate) fn run(self) -> Result<()> {
        let about: About = self.pid.ask_for(&Request::About)?;
        let program = about.program.rsplit('/').next().unwrap_or_default();
        let title = format!("{} (process {})", text::one_line(program), self.pid);
        // It gives the counts from which growth is measured, and something to show at once.
        let mut history = History::new(title, self.pid.ask_for(&Request::Frame(Duration::ZERO))?);
        if self.once || !io::stdout().is_terminal() {
            history.push(self.pid.ask_for(&Request::Frame(REFRESH))?);
            // Where tasks are many, a frame counts them only at its start.
            history.push_counts(&self.pid.ask_for(&Request::Frame(Duration::ZERO))?);
            return print(&self.all_views(&history));
        }
        let screen = Screen::new(history, self.sort, self.filter);
        let mut terminal = ratatui::try_init().context("cannot use the terminal. Try --once")?;
        let ended = show(self.pid, screen, &mut terminal);
        ratatui::restore();
        ended
    }

    fn all_views(&self, history: &History) -> String {
        let mut all = history.heading().join("\n") + "\n";
        for cycle in history.cycles() {
            all += &format!("\n{cycle}\n");
        }
        for view in View::TABLES {
            let rows = view.rows(history, view.first_sort(self.sort), &self.filter);
            if view == View::Lines || !rows.is_empty() {
                let cells = Vec::from_iter(rows.into_iter().map(|row| row.cells));
                all += &format!("\n{}", text::table(view.columns(), &cells));
            }
        }
        all
    }
}

/// Runs until the user quits. Each thing that can block has a thread, which ends with the program.
fn show(process: Process, mut screen: Screen, terminal: &mut DefaultTerminal) -> Result<()> {
    let (sender, inputs) = mpsc::sync_channel(1);
    let (frames, keys) = (sender.clone(), sender.clone());
    thread::spawn(move || while keys.send(Input::Terminal(event::read())).is_ok() {});
    thread::spawn(move || {
        loop {
            let frame = process.ask_for(&Request::Frame(REFRESH));
            let pause = if frame.is_ok() {
                Duration::ZERO
            } else {
                REFRESH
            };
            let Ok(()) = frames.send(Input::Frame(frame)) else {
                return;
            };
            thread::sleep(pause);
        }
    });
    loop {
        terminal.draw(|frame| draw::screen(frame, &mut screen))?;
        match inputs.recv()? {
            Input::Frame(frame) => screen.update(frame),
            Input::Tasks(location, tasks) => screen.show_tasks(&location, tasks),
            Input::Terminal(event) => match event?
                .as_key_press_event()
                .and_then(|key| screen.press(key))
            {
                Some(Action::Quit) => return Ok(()),
                Some(Action::FetchTasks(location)) => {
                    let sender = sender.clone();
                    thread::spawn(move || {
                        let tasks = process.ask(&Request::Tasks(location.clone()));
                        _ = sender.send(Input::Tasks(location, tasks));
                    });
                }
                None => {}
            },
        }
    }
}

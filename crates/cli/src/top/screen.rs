//! What is on the screen, and what each key does to it.

use anyhow::Result;
use filch_diagnose::attach::frame::Frame;
use ratatui::crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

use super::history::History;
use super::tables::{Row, Sort, View};
use crate::text;

/// How many rows the keys for pages move by.
const PAGE: isize = 10;

pub(super) struct Screen {
    pub(super) history: History,
    /// Why the last frame could not be had. The one before it stays on the screen.
    pub(super) failure: Option<String>,
    pub(super) view: View,
    /// The column that each view is sorted by.
    sorts: [usize; View::ALL.len()],
    pub(super) filter: String,
    pub(super) is_typing: bool,
    /// The key of the row that the user has moved to. Until then it is the first.
    selected: Option<String>,
    /// The tasks of a spawn line, which cover the view.
    pub(super) opened: Option<Opened>,
    /// The first line that is shown of those, or of the deadlocks.
    pub(super) scroll: usize,
}

pub(super) struct Opened {
    pub(super) location: String,
    /// Absent until the process has answered.
    pub(super) text: Option<String>,
}

/// What a key asks for, beyond a change of the screen.
pub(super) enum Action {
    Quit,
    /// Those of this spawn line.
    FetchTasks(String),
}

impl Screen {
    pub(super) fn new(history: History, sort: Sort, filter: String) -> Self {
        Self {
            history,
            failure: None,
            view: View::Lines,
            sorts: View::ALL.map(|view| view.first_sort(sort)),
            filter,
            is_typing: false,
            selected: None,
            opened: None,
            scroll: 0,
        }
    }

    pub(super) fn sort(&self) -> usize {
        self.sorts[self.view as usize]
    }

    /// The rows of the view, and the place of the selected one.
    pub(super) fn rows(&self) -> (Vec<Row>, usize) {
        let rows = self.view.rows(&self.history, self.sort(), &self.filter);
        let selected = rows
            .iter()
            .position(|row| Some(&row.key) == self.selected.as_ref());
        (rows, selected.unwrap_or(0))
    }

    pub(super) fn update(&mut self, frame: Result<Frame>) {
        let pushed = frame.map(|frame| self.history.push(frame));
        self.failure = pushed
            .err()
            .map(|error| text::one_line(&format!("{error:#}")));
    }

    pub(super) fn show_tasks(&mut self, location: &str, tasks: Result<String>) {
        if let Some(opened) = self
            .opened
            .as_mut()
            .filter(|opened| opened.location == location)
        {
            let tasks = tasks.unwrap_or_else(|error| format!("{error:#}"));
            opened.text = Some(match tasks.trim_matches('\n') {
                "" => "It has no task at the moment.".to_owned(),
                tasks => text::without_registry(&text::printable(tasks)),
            });
        }
    }

    pub(super) fn press(&mut self, key: KeyEvent) -> Option<Action> {
        if key.modifiers.contains(KeyModifiers::CONTROL) {
            return (key.code == KeyCode::Char('c')).then_some(Action::Quit);
        }
        if self.is_typing {
            self.type_filter(key.code);
            return None;
        }
        match key.code {
            KeyCode::Char('q') => return Some(Action::Quit),
            KeyCode::Enter => return self.open(),
            KeyCode::Esc | KeyCode::Backspace if self.opened.is_some() => self.opened = None,
            KeyCode::Esc => self.filter.clear(),
            KeyCode::Char('/') if self.opened.is_none() => self.is_typing = true,
            KeyCode::Tab => self.switch_view(1),
            KeyCode::BackTab => self.switch_view(-1),
            KeyCode::Right | KeyCode::Char('>') => self.switch_sort(1),
            KeyCode::Left | KeyCode::Char('<') => self.switch_sort(-1),
            KeyCode::Down | KeyCode::Char('j') => self.move_by(1),
            KeyCode::Up | KeyCode::Char('k') => self.move_by(-1),
            KeyCode::PageDown => self.move_by(PAGE),
            KeyCode::PageUp => self.move_by(-PAGE),
            KeyCode::End => self.move_by(isize::MAX),
            KeyCode::Home => self.move_by(isize::MIN),
            _ => {}
        }
        None
    }

    fn type_filter(&mut self, key: KeyCode) {
        match key {
            KeyCode::Char(character) => self.filter.push(character),
            KeyCode::Backspace => _ = self.filter.pop(),
            KeyCode::Esc => self.filter.clear(),
            _ => {}
        }
        self.is_typing = !matches!(key, KeyCode::Enter | KeyCode::Esc);
    }

    /// Opens the selected spawn line, or takes the open one's tasks again. That wakes them, so it is never done
    /// unasked, nor before the last answer has come.
    fn open(&mut self) -> Option<Action> {
        let location = match &self.opened {
            Some(opened) => opened.text.as_ref().map(|_| opened.location.clone())?,
            None if self.view == View::Lines => {
                let (rows, selected) = self.rows();
                rows.into_iter().nth(selected)?.key
            }
            None => return None,
        };
        self.opened = Some(Opened {
            location: location.clone(),
            text: None,
        });
        self.scroll = 0;
        Some(Action::FetchTasks(location))
    }

    fn switch_view(&mut self, step: isize) {
        self.view = View::ALL[round(self.view as usize, step, View::ALL.len())];
        (self.opened, self.selected, self.scroll) = (None, None, 0);
    }

    fn switch_sort(&mut self, step: isize) {
        if !self.shows_text() {
            self.sorts[self.view as usize] = round(self.sort(), step, self.view.columns().len());
            self.selected = None;
        }
    }

    fn move_by(&mut self, step: isize) {
        if self.shows_text() {
            self.scroll = self.scroll.saturating_add_signed(step);
            return;
        }
        let (rows, selected) = self.rows();
        let place = selected
            .saturating_add_signed(step)
            .min(rows.len().saturating_sub(1));
        self.selected = rows.into_iter().nth(place).map(|row| row.key);
    }

    /// Whether there is text to scroll through in place of a table.
    pub(super) fn shows_text(&self) -> bool {
        self.opened.is_some() || self.view == View::Deadlocks
    }
}

/// The place `step` away from `place`, in a ring of `len`.
fn round(place: usize, step: isize, len: usize) -> usize {
    (place + len).wrapping_add_signed(step) % len
}

#[cfg(test)]
mod tests {
    use filch_diagnose::attach::frame::LineRow;
    use ratatui::Terminal;
    use ratatui::backend::TestBackend;

    use super::*;

    fn frame(counted_at: f64, leaked: usize) -> Frame {
        let line = |location: &str, tasks, cpu| LineRow {
            location: location.into(),
            tasks,
            cpu,
            ..LineRow::default()
        };
        let lines = vec![
            line("a/long/way/down/to/the/file/of/hog.rs:1:5", 1, 0.9),
            line("leak.rs:2:5", leaked, 0.0),
        ];
        Frame {
            seconds: 1.0,
            counted_at,
            lines,
            ..Frame::default()
        }
    }

    fn drawn(screen: &mut Screen, width: u16, height: u16) -> Vec<String> {
        let mut terminal = Terminal::new(TestBackend::new(width, height)).unwrap();
        terminal
            .draw(|frame| crate::top::draw::screen(frame, screen))
            .unwrap();
        let rows = terminal
            .backend()
            .buffer()
            .content()
            .chunks(width.max(1).into());
        rows.map(|row| row.iter().map(|cell| cell.symbol()).collect())
            .collect()
    }

    fn first_row(screen: &mut Screen) -> String {
        drawn(screen, 80, 24)[3]
            .split_whitespace()
            .take(3)
            .collect::<Vec<_>>()
            .join(" ")
    }

    fn press(screen: &mut Screen, keys: impl IntoIterator<Item = KeyCode>) -> Option<Action> {
        keys.into_iter()
            .fold(None, |_, key| screen.press(key.into()))
    }

    #[test]
    fn keys_sort_filter_and_open_rows_and_every_view_fits_any_terminal() {
        use KeyCode::{Char, Down, End, Enter, Esc, Left, Tab};
        let screen = &mut Screen::new(
            History::new("test".into(), frame(0.0, 10)),
            Sort::Cpu,
            String::new(),
        );
        screen.update(Ok(frame(2.0, 50)));
        assert_eq!(first_row(screen), "…/the/file/of/hog.rs:1 1 -");
        press(screen, [Left; 3]);
        assert_eq!(first_row(screen), "leak.rs:2 50 +20");
        assert!(press(screen, [Char('/'), Char('q')]).is_none());
        press(screen, [Esc, Char('/'), Char('H'), Char('o'), Enter]);
        assert!(first_row(screen).contains("hog.rs"));

        // The selection keeps to its line when the order changes.
        press(screen, [Esc, Down]);
        screen.update(Ok(frame(3.0, 0)));
        let Some(Action::FetchTasks(location)) = press(screen, [Enter]) else {
            panic!("no row was opened")
        };
        assert!(location.ends_with("hog.rs:1:5") && press(screen, [Enter]).is_none());
        screen.show_tasks(&location, Ok("  a stack\u{1b}[2J".into()));
        assert!(drawn(screen, 80, 24)[2].starts_with("  a stack\\u{1b}[2J"));

        screen.update(Err(anyhow::anyhow!("it has ended")));
        for _ in 0..5 {
            for (width, height) in [(0, 0), (1, 1), (9, 5), (40, 3), (300, 100)] {
                drawn(screen, width, height);
            }
            assert!(drawn(screen, 80, 24)[1].starts_with("it has ended"));
            press(screen, [Tab, End, Left]);
        }
        assert!(matches!(press(screen, [Char('q')]), Some(Action::Quit)));
    }
}

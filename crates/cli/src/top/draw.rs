//! Drawing the screen.

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::style::{Style, Stylize};
use ratatui::text::{Line, Text};
use ratatui::widgets::{self, Paragraph, Table, TableState, Tabs};

use super::screen::{Opened, Screen};
use super::tables::{Row, View};
use crate::text::{self, Column, Content};

/// How many lines under a table spell out what its selected row has no room for.
const DETAIL_LINES: u16 = 2;

pub(super) fn screen(frame: &mut Frame<'_>, screen: &mut Screen) {
    let area = frame.area();
    let heading = heading(screen, area);
    let [top, tabs, body, keys] = area.layout(&Layout::vertical([
        Constraint::Length(heading.len() as u16),
        Constraint::Length(1),
        Constraint::Fill(1),
        Constraint::Length(1),
    ]));
    frame.render_widget(Paragraph::new(heading), top);
    let titles = Tabs::new(View::ALL.map(View::title)).select(screen.view as usize);
    frame.render_widget(titles, tabs);
    match screen.shows_text() {
        true => scrolled_text(frame, screen, body),
        false => table(frame, screen, body),
    }
    frame.render_widget(Line::from(key_help(screen)).dim(), keys);
}

/// The process, then whatever is wrong, then as much of the runtimes as fits a third of the screen.
fn heading(screen: &Screen, area: Rect) -> Vec<Line<'static>> {
    let (latest, width) = (&screen.history.latest, area.width.into());
    let mut lines = screen.history.heading().into_iter();
    let mut heading = Vec::from_iter(lines.next().map(|process| Line::from(process).bold()));
    let alarm = |count, what, style: Style| {
        let plural = if count == 1 { "" } else { "s" };
        (count > 0).then(|| {
            Line::styled(
                format!(" {count} {what}{plural}: see the last view "),
                style,
            )
        })
    };
    let failure = screen
        .failure
        .iter()
        .flat_map(|failure| wrap(failure, width));
    heading.extend(failure.map(|line| Line::from(line).red().bold()));
    heading.extend(alarm(
        latest.deadlocks,
        "deadlock",
        Style::new().white().on_red().bold(),
    ));
    heading.extend(alarm(
        latest.possible_deadlocks,
        "possible deadlock",
        Style::new().black().on_yellow(),
    ));
    let room = usize::from(area.height / 3).saturating_sub(heading.len());
    heading.extend(
        lines
            .flat_map(|line| wrap(&line, width))
            .take(room)
            .map(Line::from),
    );
    heading
}

fn table(frame: &mut Frame<'_>, screen: &Screen, area: Rect) {
    let [area, details] = area.layout(&Layout::vertical([
        Constraint::Fill(1),
        Constraint::Length(DETAIL_LINES),
    ]));
    let ((rows, selected), columns) = (screen.rows(), screen.view.columns());
    let widths = fitted_widths(columns, &rows, area.width.into());
    let cell = |place: usize, content: &str| match columns[place].kind {
        Content::Number => Text::from(content.to_owned()).right_aligned(),
        kind => Text::from(cut(content, widths[place], kind)),
    };
    let titles = columns
        .iter()
        .enumerate()
        .map(|(place, column)| match place == screen.sort() {
            true => cell(place, column.title).cyan().underlined(),
            false => cell(place, column.title),
        });
    let cells = |row: &Row| {
        widgets::Row::new(
            row.cells
                .iter()
                .enumerate()
                .map(|(place, it)| cell(place, it)),
        )
    };
    let table = Table::new(
        rows.iter().map(cells),
        widths.iter().map(|&width| width as u16),
    )
    .header(widgets::Row::new(titles).bold())
    .row_highlight_style(Style::new().reversed());
    frame.render_stateful_widget(table, area, &mut TableState::new().with_selected(selected));

    let in_full = rows
        .get(selected)
        .into_iter()
        .flat_map(|row| row.cells.iter().zip(columns));
    let in_full = in_full.filter(|(_, column)| column.kind != Content::Number);
    let in_full = in_full.map(|(cell, column)| cut(cell, details.width.into(), column.kind));
    frame.render_widget(Text::from_iter(in_full), details);
}

/// Numbers get what they need. The two columns of text share the rest, of which the path has the larger part.
fn fitted_widths(columns: &[Column], rows: &[Row], total: usize) -> Vec<usize> {
    /// The most that a number takes without a sign. Narrower columns would change width from frame to frame.
    const NUMBER: usize = 5;
    let mut widths = text::widths(
        columns,
        &Vec::from_iter(rows.iter().map(|row| row.cells.clone())),
    );
    let (mut left, mut path, mut words) = (total.saturating_sub(columns.len() - 1), 0, 0);
    for (place, column) in columns.iter().enumerate() {
        match column.kind {
            Content::Path => path = place,
            Content::Words => words = place,
            Content::Number => {
                widths[place] = widths[place].max(NUMBER);
                left = left.saturating_sub(widths[place]);
            }
        }
    }
    let for_words = widths[words].min(if words < path {
        left * 3 / 5
    } else {
        left * 2 / 5
    });
    widths[path] = widths[path].min(left - for_words);
    widths[words] = widths[words].min(left - widths[path]);
    widths
}

/// `content` in `width` characters. A path loses its folders first, and then the end of the name that follows it.
fn cut(content: &str, width: usize, kind: Content) -> String {
    let path = content.split(' ').next().filter(|_| kind == Content::Path);
    let slashes = path.into_iter().flat_map(|path| path.match_indices('/'));
    let mut shortest = content;
    let shorter = slashes.map(|(slash, _)| {
        shortest = &content[slash + 1..];
        format!("…/{shortest}")
    });
    let fitting = [content.to_owned()]
        .into_iter()
        .chain(shorter)
        .find(|text| text.chars().count() <= width);
    fitting.unwrap_or_else(|| match shortest.chars().count() <= width {
        true => shortest.to_owned(),
        false => String::from_iter(shortest.chars().take(width.saturating_sub(1))) + "…",
    })
}

fn scrolled_text(frame: &mut Frame<'_>, screen: &mut Screen, area: Rect) {
    let text = match &screen.opened {
        Some(Opened {
            text: Some(text), ..
        }) => text.clone(),
        Some(_) => "Taking stacks...".to_owned(),
        None if screen.history.latest.cycles.is_empty() => {
            "No tasks wait for each other in a cycle.".to_owned()
        }
        None => screen.history.cycles().join("\n\n"),
    };
    let lines = Vec::from_iter(text.lines().flat_map(|line| wrap(line, area.width.into())));
    screen.scroll = screen
        .scroll
        .min(lines.len().saturating_sub(area.height.into()));
    frame.render_widget(Text::from_iter(lines.into_iter().skip(screen.scroll)), area);
}

/// `line` in pieces that fit `width`, of which the later ones are indented further than the first.
fn wrap(line: &str, width: usize) -> Vec<String> {
    let indent = " ".repeat(line.len() - line.trim_start().len() + 4);
    let (mut pieces, mut rest) = (Vec::new(), line.to_owned());
    while let Some((end, _)) = rest
        .char_indices()
        .nth(width)
        .filter(|_| width > 2 * indent.len())
    {
        let end = rest[..end]
            .rfind(' ')
            .filter(|&space| space > indent.len())
            .unwrap_or(end);
        let next = format!("{indent}{}", rest.split_off(end).trim_start());
        pieces.push(std::mem::replace(&mut rest, next));
    }
    pieces.push(rest);
    pieces
}

fn key_help(screen: &Screen) -> String {
    let filter = text::one_line(&screen.filter);
    match screen.view {
        _ if screen.is_typing => format!("filter: {filter}▏  Enter keep  Esc clear"),
        _ if screen.opened.is_some() => "↑↓ scroll  Enter take again  Esc back  q quit".to_owned(),
        View::Deadlocks => "↑↓ scroll  Tab view  q quit".to_owned(),
        view => format!(
            "↑↓ select  {}←→ sort  Tab view  / filter{}  q quit",
            if view == View::Lines {
                "Enter stacks  "
            } else {
                ""
            },
            if filter.is_empty() {
                filter
            } else {
                format!(": {filter}")
            },
        ),
    }
}

//! Draws grouped bars as an SVG file.

use std::path::Path;

use anyhow::Result;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

const COLOURS: [RGBColor; 3] = [
    RGBColor(217, 95, 2),
    RGBColor(70, 110, 160),
    RGBColor(165, 175, 185),
];
const FONT: &str = "sans-serif";

/// Each of `series` is a label and one value for each of `groups`. The first gets value labels.
pub(crate) fn draw(
    path: &Path,
    title: &str,
    groups: &[&str],
    series: &[(&str, Vec<f64>)],
) -> Result<()> {
    let area = SVGBackend::new(path, (1040, 400)).into_drawing_area();
    area.fill(&WHITE)?;
    let highest = series
        .iter()
        .flat_map(|(_, values)| values)
        .fold(1.0, |a: f64, &b| a.max(b));
    let mut chart = ChartBuilder::on(&area)
        .caption(title, (FONT, 20))
        .margin(12)
        .x_label_area_size(30)
        .y_label_area_size(44)
        .build_cartesian_2d(-0.5..groups.len() as f64 - 0.5, 0.0..highest * 1.12)?;
    chart
        .configure_mesh()
        .disable_x_mesh()
        .max_light_lines(0)
        .bold_line_style(BLACK.mix(0.1))
        .label_style((FONT, 15))
        .x_labels(groups.len())
        .x_label_formatter(&|x| groups[x.round() as usize].to_owned())
        .y_label_formatter(&|y| format!("{y:.1}×"))
        .draw()?;

    let width = 0.8 / series.len() as f64;
    let left = |group: usize, position: usize| group as f64 - 0.4 + position as f64 * width;
    for (position, ((label, values), colour)) in series.iter().zip(COLOURS).enumerate() {
        let bars = values.iter().enumerate().map(|(group, &value)| {
            let left = left(group, position);
            Rectangle::new([(left, 0.0), (left + width, value)], colour.filled())
        });
        let key = move |(x, y)| Rectangle::new([(x, y - 6), (x + 12, y + 6)], colour.filled());
        chart.draw_series(bars)?.label(*label).legend(key);
    }
    let above = TextStyle::from((FONT, 15)).pos(Pos::new(HPos::Center, VPos::Bottom));
    chart.draw_series(series[0].1.iter().enumerate().map(|(group, &value)| {
        Text::new(
            format!("{value:.1}"),
            (left(group, 0) + width / 2.0, value),
            &above,
        )
    }))?;
    chart
        .configure_series_labels()
        .position(SeriesLabelPosition::UpperRight)
        .background_style(WHITE)
        .label_font((FONT, 16))
        .draw()?;
    Ok(area.present()?)
}

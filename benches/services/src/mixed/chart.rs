//! Draws pairs of bars on a logarithmic axis, as an SVG file.

use std::path::Path;

use anyhow::Result;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use crate::table::number;

const COLOURS: [RGBColor; 2] = [RGBColor(217, 95, 2), RGBColor(70, 110, 160)];
const FONT: &str = "sans-serif";
const BAR_WIDTH: f64 = 0.4;

/// Each of `series` is a label and one positive value for each of `groups`.
pub(super) fn draw(
    path: &Path,
    title: &str,
    groups: &[&str],
    series: &[(&str, Vec<f64>); 2],
) -> Result<()> {
    let values = || series.iter().flat_map(|(_, values)| values).copied();
    let floor = 10_f64.powf((values().fold(f64::MAX, f64::min) / 2.0).log10().floor());
    // Leaves room for the legend.
    let ceiling = values().fold(floor, f64::max) * 6.0;
    let area = SVGBackend::new(path, (1040, 400)).into_drawing_area();
    area.fill(&WHITE)?;
    let mut chart = ChartBuilder::on(&area)
        .caption(title, (FONT, 20))
        .margin(12)
        .x_label_area_size(30)
        .y_label_area_size(64)
        .build_cartesian_2d(
            -0.5..groups.len() as f64 - 0.5,
            (floor..ceiling).log_scale(),
        )?;
    let group_at = |x: &f64| match (x - x.round()).abs() < 0.01 {
        true => groups[x.round() as usize].to_owned(),
        false => String::new(),
    };
    chart
        .configure_mesh()
        .disable_x_mesh()
        .max_light_lines(0)
        .bold_line_style(BLACK.mix(0.1))
        .label_style((FONT, 15))
        .x_labels(groups.len())
        .x_label_formatter(&group_at)
        .y_label_formatter(&|y| format!("{y:.0}"))
        .draw()?;

    let above = TextStyle::from((FONT, 14)).pos(Pos::new(HPos::Center, VPos::Bottom));
    for (position, ((label, values), colour)) in series.iter().zip(COLOURS).enumerate() {
        let left = |group: usize| group as f64 + (position as f64 - 1.0) * BAR_WIDTH;
        let corners = || {
            values
                .iter()
                .enumerate()
                .map(|(group, &value)| (left(group), value))
        };
        let bar = |(x, y)| Rectangle::new([(x, floor), (x + BAR_WIDTH, y)], colour.filled());
        let key = move |(x, y)| Rectangle::new([(x, y - 6), (x + 12, y + 6)], colour.filled());
        chart
            .draw_series(corners().map(bar))?
            .label(*label)
            .legend(key);
        let text = |(x, y)| Text::new(number(y), (x + BAR_WIDTH / 2.0, y), &above);
        chart.draw_series(corners().map(text))?;
    }
    chart
        .configure_series_labels()
        .position(SeriesLabelPosition::UpperRight)
        .background_style(WHITE)
        .label_font((FONT, 16))
        .draw()?;
    Ok(area.present()?)
}

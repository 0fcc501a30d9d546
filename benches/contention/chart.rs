//! Landed updates and time against writers, side by side.

use std::path::Path;

use anyhow::Result;
use clap::ValueEnum;
use plotters::coord::Shift;
use plotters::prelude::*;

use crate::report::Row;
use crate::schedule::Schedule;

/// One for each schedule, which colour-blind readers can tell apart.
const COLOURS: [RGBColor; 6] = [
    RGBColor(120, 120, 120),
    RGBColor(213, 94, 0),
    RGBColor(230, 159, 0),
    RGBColor(204, 121, 167),
    RGBColor(0, 114, 178),
    RGBColor(0, 158, 115),
];

pub fn draw(path: &Path, rows: &[Row]) -> Result<()> {
    let page = SVGBackend::new(path, (960, 380)).into_drawing_area();
    page.fill(&WHITE)?;
    let (left, right) = page.split_horizontally(480);
    panel(
        &left,
        "Updates that landed, %",
        rows,
        Row::percent_landed,
        SeriesLabelPosition::LowerLeft,
    )?;
    panel(
        &right,
        "Time until every writer is done, ms",
        rows,
        Row::millis,
        SeriesLabelPosition::UpperLeft,
    )?;
    Ok(page.present()?)
}

fn panel(
    area: &DrawingArea<SVGBackend<'_>, Shift>,
    title: &str,
    rows: &[Row],
    figure: fn(&Row) -> f64,
    legend: SeriesLabelPosition,
) -> Result<()> {
    let mut sizes: Vec<_> = rows.iter().map(|row| f64::from(row.writers)).collect();
    sizes.dedup();
    let writers = (sizes[0] / 1.2..sizes[sizes.len() - 1] * 1.2).log_scale().with_key_points(sizes);
    let top = rows.iter().map(figure).fold(0.0, f64::max) * 1.05;
    let mut chart = ChartBuilder::on(area)
        .caption(title, ("sans-serif", 20))
        .margin(14)
        .x_label_area_size(44)
        .y_label_area_size(50)
        .build_cartesian_2d(writers, 0.0..top)?;
    let whole = |value: &f64| format!("{value:.0}");
    chart
        .configure_mesh()
        .max_light_lines(0)
        .x_desc("writers")
        .label_style(("sans-serif", 15))
        .x_label_formatter(&whole)
        .y_label_formatter(&whole)
        .draw()?;
    for (&schedule, colour) in Schedule::value_variants().iter().zip(COLOURS) {
        let points = rows
            .iter()
            .filter(|row| row.schedule == schedule)
            .map(|row| (row.writers.into(), figure(row)));
        let line = colour.stroke_width(2);
        chart
            .draw_series(LineSeries::new(points, line.filled()).point_size(3))?
            .label(schedule.label())
            .legend(move |(x, y)| PathElement::new([(x, y), (x + 20, y)], line));
    }
    chart
        .configure_series_labels()
        .position(legend)
        .label_font(("sans-serif", 15))
        .background_style(WHITE)
        .draw()?;
    Ok(())
}

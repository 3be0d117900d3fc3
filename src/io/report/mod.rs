//! A sweep as one HTML page that needs no network and runs no script.

mod chart;
mod slices;
mod table;

pub(crate) use table::{column_names, shown_cells};

use std::io::{self, Write};
use std::path::Path;

use chart::{Chart, INFEASIBLE};
use html_escape::{encode_double_quoted_attribute, encode_text};
use plotters::style::RGBColor;
use slices::{Setting, Slice};
use table::bound_name;

use super::atomic::write_atomically;
use crate::error::require;
use crate::model::{Constraint, Timing};
use crate::{Result, Sweep, SweepResult};

/// Of a large grid, this many lines along each setting get their own charts. The table has every point.
const MAX_SLICES: usize = 24;
const MAX_WARNINGS: usize = 12;

const HEAD: &str = r#"<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; img-src data:">
<link rel="icon" href="data:,">"#;

const GUIDE: &str = "Every value is a worst case. The <b>non-robust policy</b> was planned at radius 0 under the \
    same constraints, and then meets the same adversary as the <b>robust policy</b>.";
const GUIDE_TO_CONSTRAINTS: &str = " A dot is a policy that meets the constraints, and a cross is one that misses. \
    No policy that meets them does better than the <b>bound</b>. Shading marks where it is proved that none \
    does; the signals' charts show the safest policy there.";

/// Writes charts of the results against each setting that varies, and a table of them all.
pub fn write_report(
    path: impl AsRef<Path>,
    title: &str,
    sweep: &Sweep,
    results: &[SweepResult],
) -> Result<()> {
    let constraints = sweep.problem().constraints();
    require!(!results.is_empty(), "there are no results to report");
    require!(
        results.iter().all(|result| result.point.thresholds.len() == constraints.len()),
        "the results are from a sweep with other constraints"
    );
    write_atomically(path.as_ref(), |out| {
        let mut page = Page { out, sweep, constraints, results };
        page.introduction(title)?;
        let varied: Vec<Setting> =
            Setting::all(constraints).filter(|setting| setting.varies(results)).collect();
        // Balls have no order, so they are compared as lines where anything else varies.
        let axes = varied.iter().filter(|&&setting| setting != Setting::Ball || varied.len() == 1);
        axes.copied()
            .chain(varied.is_empty().then_some(Setting::Radius))
            .try_for_each(|axis| page.section(axis))?;
        page.table()?;
        page.warnings()
    })
}

struct Page<'a> {
    out: &'a mut dyn Write,
    sweep: &'a Sweep,
    constraints: &'a [Constraint],
    results: &'a [SweepResult],
}

/// At most `count` of them, evenly spaced, the first and last included.
fn spaced<'a, 'b>(slices: &'a [Slice<'b>], count: usize) -> Vec<&'a Slice<'b>> {
    let count = count.min(slices.len());
    (0..count).map(|index| &slices[index * (slices.len() - 1) / (count - 1).max(1)]).collect()
}

impl Page<'_> {
    fn reward_name(&self) -> &str {
        self.sweep.problem().objective()
    }

    fn introduction(&mut self, title: &str) -> io::Result<()> {
        let (title, problem) = (encode_text(title), self.sweep.problem());
        let (model, style) = (problem.model(), include_str!("style.css"));
        writeln!(self.out, "{HEAD}\n<title>{title}</title>\n<style>\n{style}</style>\n<h1>{title}</h1>")?;
        let mut facts = vec![
            format!("{} states, {} actions", model.states().len(), model.actions().len()),
            Timing(problem).to_string(),
            format!("start: {}", problem.start()),
        ];
        for setting in Setting::all(self.constraints).filter(|setting| !setting.varies(self.results)) {
            facts.push(format!("{} {}", setting.name(self.constraints), setting.shown(&self.results[0])));
        }
        if problem.layer(0).radius.is_some() {
            facts.push("rows have their own radii".to_owned());
        }
        if problem.coupling() == crate::Coupling::State {
            facts.push("the rows of a state share the radius".to_owned());
        }
        facts.push(format!("{} of {} points", self.results.len(), self.sweep.points().len()));
        let guide = if self.constraints.is_empty() { "" } else { GUIDE_TO_CONSTRAINTS };
        writeln!(self.out, "<p>{}</p>\n<p>{GUIDE}{guide}</p>", encode_text(&facts.join(" · ")))
    }

    fn section(&mut self, along: Setting) -> io::Result<()> {
        let slices = slices::cut(self.results, along, self.constraints);
        writeln!(self.out, "<h2>Reward against the {}</h2>", encode_text(&along.name(self.constraints)))?;
        if let [only] = &slices[..] {
            return self.charts(&only.charts(self.reward_name(), bound_name(self.sweep.problem())));
        }
        self.charts(&[slices::overview(&spaced(&slices, chart::PALETTE.len()), self.reward_name())])?;
        let shown = spaced(&slices, MAX_SLICES);
        for (index, slice) in shown.iter().enumerate() {
            let open = if index == shown.len() / 2 { " open" } else { "" };
            writeln!(self.out, "<details{open}><summary>At {}</summary>", encode_text(&slice.name))?;
            self.charts(&slice.charts(self.reward_name(), bound_name(self.sweep.problem())))?;
            writeln!(self.out, "</details>")?;
        }
        if shown.len() < slices.len() {
            writeln!(
                self.out,
                "<p>These are {} of {}; the table has the rest.</p>",
                shown.len(),
                slices.len()
            )?;
        }
        Ok(())
    }

    fn charts(&mut self, charts: &[Chart]) -> io::Result<()> {
        let css = |RGBColor(red, green, blue)| format!("rgb({red},{green},{blue})");
        writeln!(self.out, "<div class=\"charts\">")?;
        for chart in charts {
            let summary = format!("{} against the {}", chart.y_name, chart.x_name);
            let summary = encode_double_quoted_attribute(&summary);
            writeln!(self.out, "<figure aria-label=\"{summary}\">{}<figcaption>", chart.svg()?)?;
            let lines = chart.series.iter().map(|series| {
                let kind = if series.is_guide { "2px dashed" } else { "3px solid" };
                (format!("{kind} {}", css(series.colour)), series.name.as_str())
            });
            let shade =
                chart.infeasible.first().map(|_| (format!("12px solid {}", css(INFEASIBLE)), "infeasible"));
            for (line, name) in lines.chain(shade) {
                writeln!(self.out, "<span><i style=\"border-top: {line}\"></i>{}</span>", encode_text(name))?;
            }
            writeln!(self.out, "</figcaption></figure>")?;
        }
        writeln!(self.out, "</div>")
    }

    fn table(&mut self) -> io::Result<()> {
        writeln!(self.out, "<h2>Every point</h2>\n<div class=\"table\"><table>")?;
        let names = column_names(self.sweep.problem());
        let row = |tag: &str, cells: Vec<String>| -> String {
            cells.iter().map(|cell| format!("<{tag}>{}</{tag}>", encode_text(cell))).collect()
        };
        writeln!(self.out, "<tr>{}</tr>", row("th", names))?;
        for result in self.results {
            let cells = shown_cells(self.constraints, result);
            writeln!(self.out, "<tr class=\"{}\">{}</tr>", result.status, row("td", cells))?;
        }
        writeln!(self.out, "</table></div>")
    }

    fn warnings(&mut self) -> io::Result<()> {
        let warnings = SweepResult::distinct_warnings(self.results);
        if !warnings.is_empty() {
            writeln!(self.out, "<h2>Warnings</h2>\n<ul>")?;
            for warning in warnings.iter().take(MAX_WARNINGS) {
                writeln!(self.out, "<li>{}</li>", encode_text(warning))?;
            }
            if warnings.len() > MAX_WARNINGS {
                writeln!(self.out, "<li>and {} more</li>", warnings.len() - MAX_WARNINGS)?;
            }
            writeln!(self.out, "</ul>")?;
        }
        Ok(())
    }
}

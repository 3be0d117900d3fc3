//! Results as HTML pages that need no network and run no script. Every text of the user's is escaped.

mod chart;
mod decision;
mod slices;
mod sweep;
mod table;

pub use decision::write_dossier;
pub use sweep::write_report;
pub(crate) use table::{column_names, shown_cells};

use std::io::{self, Write};

use html_escape::encode_text;
use plotters::style::RGBColor;

const MAX_WARNINGS: usize = 12;

const HEAD: &str = r#"<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; img-src data:">
<link rel="icon" href="data:,">"#;

fn begin_page(out: &mut dyn Write, title: &str, more_style: &str) -> io::Result<()> {
    let (title, style) = (encode_text(title), include_str!("style.css"));
    writeln!(out, "{HEAD}\n<title>{title}</title>\n<style>\n{style}{more_style}</style>\n<h1>{title}</h1>")
}

fn css(RGBColor(red, green, blue): RGBColor) -> String {
    format!("rgb({red},{green},{blue})")
}

/// Each text in an element of one kind.
fn each_in(tag: &str, texts: &[String]) -> String {
    texts.iter().map(|text| format!("<{tag}>{}</{tag}>", encode_text(text))).collect()
}

fn list_warnings(out: &mut dyn Write, warnings: &[String]) -> io::Result<()> {
    if warnings.is_empty() {
        return Ok(());
    }
    let (shown, rest) = warnings.split_at(warnings.len().min(MAX_WARNINGS));
    let more = if rest.is_empty() { String::new() } else { format!("<li>and {} more</li>", rest.len()) };
    writeln!(out, "<h2>Warnings</h2>\n<ul>{}{more}</ul>", each_in("li", shown))
}

//! Pictures that are made of boxes, so that they keep their text's size at any width.

use std::io::{self, Write};

use html_escape::{encode_double_quoted_attribute, encode_text};
use plotters::style::RGBColor;

use crate::brief::brief;
use crate::decide::{Picture, Stretch};
use crate::io::report::chart::{PALETTE, ROBUST};
use crate::io::report::{css, each_in};

const OTHER_ACTIONS: RGBColor = RGBColor(170, 170, 170);
/// A narrower stretch has no room for its action's name.
const LABELLED_SHARE: f64 = 0.12;

fn paint(action: usize) -> String {
    let colour @ RGBColor(red, green, blue) = *PALETTE.get(action).unwrap_or(&OTHER_ACTIONS);
    let is_dark = 3 * u32::from(red) + 6 * u32::from(green) + u32::from(blue) < 1250;
    format!("background-color:{};color:{}", css(colour), if is_dark { "#fff" } else { "#000" })
}

fn row(out: &mut dyn Write, heading: &str, class: &str, content: &str) -> io::Result<()> {
    writeln!(
        out,
        "<div class=\"row\"><span>{}</span><div class=\"{class}\">{content}</div></div>",
        encode_text(heading)
    )
}

pub(super) fn policy(out: &mut dyn Write, picture: &Picture) -> io::Result<()> {
    for (heading, bar) in &picture.bars {
        let whole: usize = bar.iter().map(|stretch| stretch.length).sum();
        let stretch = |Stretch { length, action, place }: &Stretch| {
            let Some((action, is_mixed)) = *action else {
                return format!("<span style=\"flex-grow:{length}\"></span>");
            };
            let (name, class) = (&picture.actions[action], if is_mixed { "mixed" } else { "" });
            let title = format!("{place}: {}{name}", if is_mixed { "mostly " } else { "" });
            format!(
                "<span class=\"{class}\" style=\"flex-grow:{length};{}\" title=\"{}\">{}</span>",
                paint(action),
                encode_double_quoted_attribute(&title),
                encode_text(if *length as f64 >= LABELLED_SHARE * whole as f64 { name.as_str() } else { "" })
            )
        };
        row(out, heading, "bar", &bar.iter().map(stretch).collect::<String>())?;
    }
    picture.ends.iter().try_for_each(|ends| row(out, "", "ends", &each_in("span", ends)))?;

    let stretches = || picture.bars.iter().flat_map(|(_, bar)| bar);
    let key = |class: &str, style: &str, text: &str| {
        format!("<span><i class=\"{class}\" style=\"{style}\"></i>{}</span>", encode_text(text))
    };
    let named =
        picture.actions.iter().take(PALETTE.len()).enumerate().map(|(at, name)| key("", &paint(at), name));
    let (grey, others) = (paint(usize::MAX), picture.actions.len().saturating_sub(PALETTE.len()));
    let is_mixed = stretches().any(|own| own.action.is_some_and(|(_, is_mixed)| is_mixed));
    let more = [
        (others > 0).then(|| key("", &grey, &format!("{others} other actions"))),
        is_mixed.then(|| key("mixed", &grey, "chosen at random; the likeliest action is shown")),
        stretches().any(|own| own.action.is_none()).then(|| key("", "background:#f2f2f2", "never reached")),
    ];
    writeln!(
        out,
        "<div class=\"legend\">{}</div>",
        named.chain(more.into_iter().flatten()).collect::<String>()
    )?;
    if picture.left_out > 0 {
        let shown = picture.bars.len();
        writeln!(
            out,
            "<p class=\"note\">The picture has the {shown} most visited states, and leaves out {}.</p>",
            picture.left_out
        )?;
    }
    Ok(())
}

/// For each name a range with its middle, on one scale with some limits. Every number must be finite.
pub(super) fn ranges(out: &mut dyn Write, named: &[(&str, [f64; 3])], limits: &[f64]) -> io::Result<()> {
    let all = || named.iter().flat_map(|(_, range)| range).chain(limits).copied();
    let (least, most) = (all().fold(f64::INFINITY, f64::min), all().fold(f64::NEG_INFINITY, f64::max));
    let margin = Some(0.05 * (most - least))
        .filter(|margin| *margin > 1e-9 * most.abs())
        .unwrap_or(0.05 * most.abs().max(1.0));
    let (least, most) = (least - margin, most + margin);
    let place = |value: f64| 100.0 * (value - least) / (most - least);
    let mark =
        |class: &str, value: f64| format!("<i class=\"{class}\" style=\"left:{:.2}%\"></i>", place(value));
    for (name, [low, middle, high]) in named {
        let range = format!(
            "<i style=\"left:{:.2}%;width:{:.2}%;background:{}\"></i>",
            place(*low),
            place(*high) - place(*low),
            css(ROBUST)
        );
        let limits: String = limits.iter().map(|&limit| mark("limit", limit)).collect();
        row(out, name, "track", &format!("{range}{}{limits}", mark("median", *middle)))?;
    }
    row(out, "", "ends", &each_in("span", &[least, most].map(brief)))
}

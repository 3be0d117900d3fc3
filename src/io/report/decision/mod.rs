//! One solution as a page to take into a meeting.

mod drawings;
mod prose;

use std::io::{self, Write};
use std::path::Path;

use html_escape::encode_text;

use super::{begin_page, each_in, list_warnings};
use crate::brief::rough;
use crate::decide::percent;
use crate::io::write_atomically;
use crate::{Dossier, Exposure, Result, Standing, Status};

const MOST_RULES: usize = 20;

/// Writes the recommendation, the policy as rules and as a picture, the comparisons and the assumptions.
pub fn write_dossier(path: impl AsRef<Path>, dossier: &Dossier) -> Result<()> {
    write_atomically(path.as_ref(), |out| {
        begin_page(out, &dossier.title, include_str!("style.css"))?;
        let mut page = Page { out, dossier };
        page.recommendation()?;
        page.policy()?;
        page.comparison()?;
        page.posterior()?;
        page.exploited()?;
        writeln!(page.out, "<h2>Assumptions</h2>\n<ul>{}</ul>", each_in("li", &prose::assumptions(dossier)))?;
        list_warnings(page.out, &dossier.verdict.warnings)
    })
}

struct Page<'a> {
    out: &'a mut dyn Write,
    dossier: &'a Dossier,
}

impl Page<'_> {
    fn recommendation(&mut self) -> io::Result<()> {
        let sentences = prose::recommendation(self.dossier);
        let class = if self.dossier.verdict.status == Status::Solved { "verdict" } else { "verdict missed" };
        let (headline, rest) = (each_in("b", &sentences[..1]), each_in("p", &sentences[1..]));
        writeln!(self.out, "<h2>Recommendation</h2>\n<div class=\"{class}\"><p>{headline}</p>{rest}</div>")
    }

    fn policy(&mut self) -> io::Result<()> {
        writeln!(self.out, "<h2>The policy</h2>")?;
        let Some(explanation) = &self.dossier.explanation else {
            return writeln!(self.out, "<p>It cannot be put as rules; the warnings say why.</p>");
        };
        writeln!(self.out, "<p>A policy says what to do in each situation that can arise.</p>")?;
        drawings::policy(self.out, &explanation.picture)?;
        writeln!(self.out, "<ul>{}</ul>", each_in("li", &explanation.most_used(MOST_RULES)))
    }

    fn table(&mut self, header: &[String], rows: &[Vec<String>]) -> io::Result<()> {
        let rows: String = rows.iter().map(|row| format!("<tr>{}</tr>\n", each_in("td", row))).collect();
        writeln!(
            self.out,
            "<div class=\"table\"><table>\n<tr>{}</tr>\n{rows}</table></div>",
            each_in("th", header)
        )
    }

    fn comparison(&mut self) -> io::Result<()> {
        let Dossier { comparison, problem, has_nominal_plan, .. } = self.dossier;
        let guide = [
            (
                *has_nominal_plan,
                "<b>Trusting the model</b> is the policy that would be best if the model were exactly right. ",
            ),
            (
                problem.is_robust(),
                "A <b>nominal</b> figure assumes that the model is right. Limits are judged in the <b>worst case</b>. ",
            ),
            (comparison.policies.len() > 1, "In brackets is the difference from this policy."),
        ];
        let guide: String = guide.into_iter().filter(|(applies, _)| *applies).map(|(_, text)| text).collect();
        let heading = if comparison.policies.len() > 1 { "How it compares" } else { "What it achieves" };
        writeln!(self.out, "<h2>{heading}</h2>\n<p>{guide}</p>")?;
        let table = comparison.table();
        self.table(&table[0], &table[1..])
    }

    fn posterior(&mut self) -> io::Result<()> {
        let comparison = &self.dossier.comparison;
        let Some(first) = &comparison.policies[0].posterior else { return Ok(()) };
        writeln!(
            self.out,
            "<h2>How sure the data make us</h2>\n<p>The probabilities were estimated from counts. We drew {} models that \
             could have given those counts, with a prior of {} on each listed move, and worked out the figures in each. \
             A bar covers 95% of the models, a black mark is the middle one, and an orange line is a limit.</p>",
            first.draws, first.prior
        )?;
        for name in first.signals.iter().map(|spread| &spread.name) {
            let range = |own: &Standing| {
                let spread = own.posterior.as_ref()?.signals.iter().find(|spread| spread.name == *name)?;
                Some(spread.central()).filter(|range| range.iter().all(|end| end.is_finite()))
            };
            let named = comparison.policies.iter().map(|own| Some((own.name.as_str(), range(own)?)));
            let problem = &self.dossier.problem;
            let limited = problem.constraints().iter().zip(&problem.signals()[1..]);
            let limits: Vec<f64> = limited
                .filter(|(_, own)| problem.name_of(**own) == name)
                .map(|(own, _)| own.threshold)
                .collect();
            writeln!(self.out, "<h3>{}</h3>", encode_text(name))?;
            match named.collect::<Option<Vec<_>>>() {
                Some(named) => drawings::ranges(self.out, &named, &limits)?,
                None => writeln!(self.out, "<p>It is not drawn, since a total is infinite.</p>")?,
            }
        }
        self.table(&comparison.table()[0], &comparison.posterior_rows())
    }

    fn exploited(&mut self) -> io::Result<()> {
        let shown = || self.dossier.exploited.iter().filter(|(_, states)| !states.is_empty());
        if shown().next().is_some() {
            writeln!(
                self.out,
                "<h2>Where errors in the model would hurt most</h2>\n<p>The worst case does most of its harm in these \
                 states, so better data about them would help most.</p>"
            )?;
        }
        for (signal, states) in shown() {
            writeln!(self.out, "<h3>{}</h3>", encode_text(signal))?;
            let row = |(Exposure { state, harm, .. }, share): &(Exposure, f64)| {
                vec![state.to_string(), rough(*harm), percent(*share)]
            };
            self.table(
                &["state", "harm", "share of all harm"].map(String::from),
                &Vec::from_iter(states.iter().map(row)),
            )?;
        }
        Ok(())
    }
}

//! `rcmdp check`.

use serde_json::json;

use super::Outcome;
use super::common::Common;
use super::problem::ModelArgs;
use super::summary::Summary;
use crate::io;
use crate::model::{Faults, Model, brief_list};

pub(super) fn run(args: &ModelArgs, common: &Common) -> Outcome {
    let (mut faults, mut summary) = (Faults::collecting(), Summary::default());
    let model = io::check_model(&args.model, &args.options(), &mut faults);
    let model = faults.or(model.map(Some), None)?;
    let notices = model.as_ref().map_or(&[][..], Model::notices);
    summary.warn(notices).warn(&common.unused());
    if let Some(model) = model.filter(|_| faults.count == 0) {
        let described = describe(&model, args, &mut summary);
        faults.or(described, ())?;
    }
    faults.listed.iter().for_each(|fault| _ = summary.line("Fault", fault));
    match faults.count - faults.listed.len() {
        0 if faults.count == 0 => summary.line("Faults", "none"),
        0 => summary.line("Faults", faults.count),
        _ => summary
            .line("Faults", format_args!("{}; the first {} are listed", faults.count, faults.listed.len())),
    };
    summary.fields(json!({"faults": faults.listed, "fault_count": faults.count})).print(common)?;
    Ok(u8::from(faults.count > 0))
}

fn describe(model: &Model, args: &ModelArgs, summary: &mut Summary) -> crate::Result<()> {
    let steps = model.steps().map_or("the same table at every step".to_owned(), |steps| steps.to_string());
    summary.model(model).line("Steps", steps);
    if !model.has_reward {
        summary.warn(&["there is no column 'reward', so a solve needs --maximize or --minimize".to_owned()]);
    }
    let start = args.start(model)?;
    model.start().into_iter().for_each(|own| _ = summary.line("Start", own));
    if model.labels().len() > 0 {
        let sizes = model.labels().map(|(name, states)| (name.to_owned(), json!(states.len())));
        let listed: Vec<String> =
            model.labels().map(|(name, states)| format!("{name} ({})", states.len())).collect();
        summary
            .line("Labels", listed.join(", "))
            .fields(json!({"labels": serde_json::Map::from_iter(sizes)}));
    }
    let (terminal, unreachable) = (model.terminal_states(), model.unreachable_states(start.as_ref())?);
    let from = if start.is_some() { "the start" } else { "any other state" };
    let names = |states: &[crate::Label]| states.iter().map(ToString::to_string).collect::<Vec<_>>();
    summary
        .line("Terminal", brief_list(&terminal))
        .line("Unreachable", format_args!("from {from}: {}", brief_list(&unreachable)))
        .fields(json!({
            "steps": model.steps(),
            "terminal": names(&terminal),
            "unreachable": names(&unreachable),
        }));
    Ok(())
}

//! `rcmdp convert`.

use std::path::PathBuf;

use serde_json::json;

use super::common::Common;
use super::problem::ModelArgs;
use super::summary::Summary;
use super::{Outcome, output};
use crate::request::labelled;
use crate::{Model, io};

#[derive(clap::Args)]
pub(super) struct Args {
    #[command(flatten)]
    source: ModelArgs,
    /// Where to write it: CSV, or .parquet, .npz, .drn or .umb
    #[arg(help_heading = "Arguments")]
    out: PathBuf,
    /// Name a set of states, which .drn and .umb keep; may be repeated
    #[arg(long, value_name = "NAME=STATE,...", value_parser = labelled)]
    label: Vec<(String, Vec<String>)>,
}

pub(super) fn run(Args { source, out, label }: &Args, common: &Common) -> Outcome {
    io::check_model_name(out)?;
    output::check_destination(out, source.inputs())?;
    let model = io::read_model(&source.model, &source.options())?;
    let model = source.start(&model)?.into_iter().try_fold(model, Model::with_start)?;
    let states_of = |name: &String| {
        label.iter().filter(|(own, _)| own == name).flat_map(|(_, states)| states.clone()).collect::<Vec<_>>()
    };
    let model = label.iter().try_fold(model, |model, (name, _)| model.with_label(name, states_of(name)))?;
    io::write_model(out, &model)?;
    Summary::default()
        .model(&model)
        .line("Saved", format_args!("in {}", out.display()))
        .fields(json!({"file": out.to_string_lossy()}))
        .warn(model.notices())
        .warn(&io::not_kept(out, &model))
        .warn(&common.unused())
        .print(common)?;
    Ok(0)
}

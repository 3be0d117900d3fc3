//! `rcmdp generate`.

use std::path::PathBuf;

use serde_json::json;

use super::common::Common;
use super::summary::Summary;
use super::{Outcome, generate_log, output};
use crate::model::Model;
use crate::problems::{self, Garnet};
use crate::{Result, io};

#[derive(clap::Subcommand)]
pub(super) enum Kind {
    /// A random sparse model; put a floor under `utility`
    Garnet {
        /// The number of states
        #[arg(long, value_name = "S")]
        states: usize,
        /// The number of actions in each state
        #[arg(long, value_name = "A")]
        actions: usize,
        /// The number of successors in each row
        #[arg(long, value_name = "B")]
        branching: usize,
        /// Draw each row's length log-uniformly, from 1 to B
        #[arg(long)]
        mixed_lengths: bool,
        #[command(flatten)]
        target: Target,
    },
    /// A slippery walk across a square of side N; cap `hazard`
    #[command(alias = "gridworld", alias = "grid")]
    GridWorld(Scaled),
    /// A shop that holds up to N units; cap `stockout`
    Inventory(Scaled),
    /// A server with a queue of up to N jobs; cap `waiting`
    Queue(Scaled),
    /// A machine with N levels of wear; cap `failure`
    #[command(alias = "machine")]
    MachineReplacement(Scaled),
    /// A river of N states; cap `effort`
    #[command(alias = "riverswim")]
    RiverSwim(Scaled),
    /// A log of a random linear model, with its features; put a floor under `utility`
    #[command(alias = "random-linear")]
    Linear(generate_log::Linear),
    /// A log of an American put with continuous prices; put a floor under `utility`
    #[command(alias = "american-put")]
    Put(generate_log::Put),
}

#[derive(clap::Args)]
pub(super) struct Scaled {
    /// The size of the problem
    #[arg(long, value_name = "N")]
    size: usize,
    #[command(flatten)]
    target: Target,
}

#[derive(clap::Args)]
pub(super) struct Target {
    /// Which draw, where the problem is random
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// Where to write the model: CSV, or NumPy arrays if the name ends in .npz
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
}

pub(super) fn run(kind: &Kind, common: &Common) -> Outcome {
    match kind {
        Kind::Linear(args) => generate_log::linear(args, common),
        Kind::Put(args) => generate_log::put(args, common),
        Kind::Garnet { states, actions, branching, mixed_lengths, target } => {
            let garnet = Garnet::new(*states, *actions, *branching).mixed_lengths(*mixed_lengths);
            save(target, common, || garnet.seed(target.seed).build())
        }
        Kind::GridWorld(Scaled { size, target }) => {
            save(target, common, || problems::grid_world(*size, target.seed))
        }
        Kind::Inventory(Scaled { size, target }) => save(target, common, || problems::inventory(*size)),
        Kind::Queue(Scaled { size, target }) => save(target, common, || problems::queue(*size)),
        Kind::MachineReplacement(Scaled { size, target }) => {
            save(target, common, || problems::machine_replacement(*size))
        }
        Kind::RiverSwim(Scaled { size, target }) => save(target, common, || problems::river_swim(*size)),
    }
}

fn save(Target { out, .. }: &Target, common: &Common, generate: impl FnOnce() -> Result<Model>) -> Outcome {
    output::check_destination(out, [])?;
    let model = generate()?;
    io::write_model(out, &model)?;
    Summary::default()
        .model(&model)
        .line("Saved", format_args!("in {}", out.display()))
        .fields(json!({"file": out.to_string_lossy()}))
        .print(common)?;
    Ok(0)
}

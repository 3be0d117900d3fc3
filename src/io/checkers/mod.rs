//! The formats of probabilistic model checkers. Each is parsed into, or written from, an [`Explicit`] model.

mod bmdp;
mod drn;
mod explicit;
mod export;
mod import;
mod lines;
mod prism;
mod umb;

pub(super) use export::not_kept;
pub(super) use prism::companions;

use std::path::Path;

use crate::error::require;
use crate::model::{Annotations, Faults, Model, ModelFormat, ModelOptions};
use crate::{Error, Result};

pub(super) fn read(
    path: &Path,
    format: ModelFormat,
    options: &ModelOptions,
    faults: &mut Faults,
) -> Result<Model> {
    require!(
        options.step_column.is_none(),
        "{}: a model checker's file has no columns for --step-column",
        path.display()
    );
    let explicit = match format {
        ModelFormat::Prism => prism::read(path),
        ModelFormat::Drn => drn::read(path),
        ModelFormat::Umb => umb::read(path),
        ModelFormat::Bmdp => bmdp::read(path),
    };
    import::model_of(explicit?, path, options, faults)
}

/// Only DRN and UMB are written.
pub(super) fn write(
    path: &Path,
    format: ModelFormat,
    model: &Model,
    annotations: &Annotations,
) -> Result<()> {
    let explicit =
        export::explicit_of(model, annotations, format).map_err(|error| error.at(path.display()))?;
    if format == ModelFormat::Drn { drn::write(path, &explicit) } else { umb::write(path, &explicit) }
}

const CONTINUOUS_TIME: &str = "continuous time";
const OBSERVATIONS: &str = "observations";
const PARAMETERS: &str = "parameters";
const SEVERAL_PLAYERS: &str = "several players";

fn unsupported(feature: &str) -> Error {
    Error::Input(format!(
        "the model has {feature}, which rcmdp cannot solve; it takes chains and MDPs in discrete time, with or without intervals"
    ))
}

/// Refuses a kind of model, as PRISM and Storm name it, that is neither a chain nor an MDP. Returns whether it is a chain.
fn is_chain(kind: &str) -> Result<bool> {
    let feature = match kind.to_uppercase().as_str() {
        "DTMC" | "IDTMC" => return Ok(true),
        "MDP" | "IMDP" => return Ok(false),
        "CTMC" | "CTMDP" | "MA" | "MARKOV AUTOMATON" | "PTA" => CONTINUOUS_TIME,
        "POMDP" | "IPOMDP" | "POPTA" => OBSERVATIONS,
        "SMG" | "STPG" | "CSG" | "TSG" | "S2PG" => SEVERAL_PLAYERS,
        _ => return Err(unsupported(&format!("the type '{}'", kind.chars().take(40).collect::<String>()))),
    };
    Err(unsupported(&format!("{feature} ({kind})")))
}

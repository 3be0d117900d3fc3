//! What `index.json` says, and the numbers of each type that it can name.

use serde::Deserialize;
use serde_json::{Map, Value};

use super::super::explicit::Range;
use super::super::{CONTINUOUS_TIME, OBSERVATIONS, SEVERAL_PLAYERS, unsupported};
use super::FORMAT_VERSION;
use crate::Result;
use crate::error::{invalid, require};

/// A rational's parts may be long, but no real one comes near this.
const MOST_BITS: u64 = 1 << 20;

#[derive(Deserialize)]
pub(super) struct Index {
    #[serde(rename = "transition-system")]
    pub system: System,
    #[serde(default)]
    annotations: Option<Map<String, Value>>,
}

#[derive(Deserialize)]
pub(super) struct System {
    time: String,
    #[serde(rename = "#players")]
    players: u64,
    #[serde(rename = "#states")]
    pub states: u64,
    #[serde(rename = "#choices")]
    pub choices: u64,
    #[serde(rename = "#branches")]
    pub branches: u64,
    #[serde(rename = "#observations", default)]
    observations: u64,
    #[serde(rename = "#choice-actions", default)]
    pub actions: u32,
    #[serde(rename = "branch-probability-type")]
    probability: Option<Type>,
}

#[derive(Deserialize)]
pub(super) struct Annotation {
    #[serde(skip)]
    pub id: String,
    alias: Option<String>,
    #[serde(rename = "applies-to")]
    pub parts: Vec<String>,
    #[serde(rename = "type")]
    pub values: Type,
    #[serde(rename = "probability-type")]
    randomness: Option<Value>,
}

#[derive(Deserialize)]
pub(super) struct Type {
    #[serde(rename = "type")]
    name: String,
    size: Option<u64>,
}

/// How a continuous number is stored.
#[derive(Clone, Copy)]
pub(super) struct Encoding {
    pub bytes: usize,
    pub is_interval: bool,
    is_rational: bool,
}

impl Index {
    pub fn parse(text: &[u8]) -> Result<Self> {
        let refuse = |cause: serde_json::Error| invalid!("its index.json is not valid ({cause})");
        let whole: Value = serde_json::from_slice(text).map_err(refuse)?;
        let version = &whole["format-version"];
        require!(
            *version == FORMAT_VERSION,
            "its format version is {version}, and this rcmdp reads only {FORMAT_VERSION}"
        );
        let index: Self = serde_json::from_value(whole).map_err(refuse)?;
        let System { time, players, observations, .. } = &index.system;
        let features = [
            (time != "discrete", CONTINUOUS_TIME),
            (*players > 1, SEVERAL_PLAYERS),
            (*observations > 0, OBSERVATIONS),
        ];
        features
            .into_iter()
            .find(|(has_it, _)| *has_it)
            .map_or(Ok(index), |(_, feature)| Err(unsupported(feature)))
    }

    pub fn probability(&self) -> Result<Encoding> {
        self.system.probability.as_ref().ok_or_else(|| unsupported("no probabilities"))?.encoding()
    }

    /// In the order of the file.
    pub fn annotations(&self, group: &str) -> Result<Vec<Annotation>> {
        let members = self.annotations.as_ref().and_then(|groups| groups.get(group)?.as_object());
        let parse = |(id, about): (&String, &Value)| {
            let found = Annotation::deserialize(about)
                .map_err(|cause| invalid!("the annotation '{id}' is not valid ({cause})"))?;
            require!(
                found.randomness.is_none(),
                "the annotation '{id}' is random, which rcmdp does not read"
            );
            Ok(Annotation { id: id.clone(), ..found })
        };
        members.into_iter().flatten().map(parse).collect()
    }
}

impl Annotation {
    /// Storm mangles the ids.
    pub fn name(&self) -> String {
        self.alias.clone().unwrap_or_else(|| self.id.clone())
    }
}

impl Type {
    pub fn encoding(&self) -> Result<Encoding> {
        let (name, is_interval) =
            self.name.strip_suffix("-interval").map_or((self.name.as_str(), false), |name| (name, true));
        let is_rational = name == "rational";
        let usual = (64 << u32::from(is_rational)) << u32::from(is_interval);
        let bits = self.size.unwrap_or(usual);
        require!(
            name == "double" && bits == usual
                || is_rational && bits.is_multiple_of(usual) && (1..=MOST_BITS).contains(&bits),
            "the type '{}' of {bits} bits is not one for probabilities or rewards",
            self.name
        );
        Ok(Encoding { bytes: bits as usize / 8, is_interval, is_rational })
    }
}

impl Encoding {
    pub fn decode(self, bytes: &[u8]) -> Range {
        let (lower, upper) = if self.is_interval { bytes.split_at(bytes.len() / 2) } else { (bytes, bytes) };
        [lower, upper].map(|end| if self.is_rational { rational(end) } else { f64::from_bits(word(end)) })
    }
}

/// Of up to eight bytes.
pub(super) fn word(bytes: &[u8]) -> u64 {
    let mut whole = [0; 8];
    whole[..bytes.len()].copy_from_slice(bytes);
    u64::from_le_bytes(whole)
}

/// A signed numerator and then a denominator, each of any number of words.
fn rational(bytes: &[u8]) -> f64 {
    let (above, below) = bytes.split_at(bytes.len() / 2);
    let is_negative = above.last().is_some_and(|&byte| byte >= 0x80);
    // As a number below 2^64 and a count of further words, since each part alone may overflow.
    let scaled = |bytes: &[u8], is_negative: bool| {
        let words = bytes.chunks(8).map(|own| if is_negative { !word(own) } else { word(own) });
        let count = words.clone().rposition(|word| word > 0).unwrap_or(0);
        let size = words
            .take(count + 1)
            .enumerate()
            .map(|(at, word)| word as f64 * 2f64.powi(64 * (at as i32 - count as i32)));
        (size.sum::<f64>() + f64::from(is_negative) * 2f64.powi(-64 * count as i32), count as i32)
    };
    let [(above, above_words), (below, below_words)] = [scaled(above, is_negative), scaled(below, false)];
    let size = above / below * 2f64.powi(64 * (above_words - below_words));
    if is_negative { -size } else { size }
}

//! Reads the header, and then each state with its choices and their branches.

use std::path::Path;

use rustc_hash::FxHashMap;

use super::super::explicit::{Explicit, Range, Reward, exact_reward};
use super::super::lines::{first_word, for_each_line, index, quoted, range};
use super::super::{CONTINUOUS_TIME, OBSERVATIONS, PARAMETERS, is_chain, unsupported};
use super::NO_NAME;
use crate::Result;
use crate::error::{invalid, require};
use crate::model::limits;

const KEYS: [&str; 7] =
    ["type", "value_type", "parameters", "placeholders", "reward_models", "nr_states", "nr_choices"];
/// Of the lines that name placeholders, so many do not count as a run with no content.
const MOST_PLACEHOLDERS: usize = 1 << 24;

#[derive(Default)]
struct Parser {
    /// The key whose value comes next.
    key: Option<&'static str>,
    is_chain: Option<bool>,
    has_intervals: bool,
    reward_names: String,
    states: Option<u64>,
    choices: Option<u64>,
    placeholders: FxHashMap<String, (Range, bool)>,
    /// From `@model` on.
    body: Option<Body>,
}

#[derive(Default)]
struct Body {
    model: Explicit,
    /// How many have begun.
    states: usize,
    label_ids: FxHashMap<String, usize>,
    /// As the header has them, until a first bracket shows how many there are.
    reward_names: Option<String>,
}

pub(in super::super) fn read(path: &Path) -> Result<Explicit> {
    let mut parser = Parser::default();
    for_each_line(path, |line, number| match &mut parser.body {
        _ if line.trim_start().starts_with("//") => Ok(false),
        Some(body) => body.read(line.trim(), number, &parser.placeholders).map(|()| true),
        None => parser.read_header(line).map(|()| line.trim_start().starts_with('$')),
    })?;
    parser.finish().map_err(|error| error.at(path.display()))
}

impl Parser {
    fn read_header(&mut self, line: &str) -> Result<()> {
        let Some(entry) = line.trim().strip_prefix('@') else { return self.read_value(line) };
        let (key, value) = entry.split_once([':', ' ', '\t']).unwrap_or((entry, ""));
        if key == "model" {
            return self.begin_model();
        }
        self.key = Some(
            KEYS.into_iter()
                .find(|known| *known == key)
                .ok_or_else(|| invalid!("{} is no part of DRN", quoted(line)))?,
        );
        let value = value.trim_start_matches([':', ' ', '\t']);
        if value.is_empty() { Ok(()) } else { self.read_value(value) }
    }

    fn read_value(&mut self, line: &str) -> Result<()> {
        let value = line.trim();
        match self
            .key
            .take()
            .ok_or_else(|| invalid!("{} belongs to no line with @, so this is not DRN", quoted(value)))?
        {
            "type" => self.is_chain = Some(is_chain(value)?),
            "value_type" if value != "parametric" => self.has_intervals = value.contains("interval"),
            "reward_models" => self.reward_names = line.trim_end_matches(['\r', '\n']).to_owned(),
            "nr_states" => self.states = Some(index(value)?),
            "nr_choices" => self.choices = Some(index(value)?),
            "placeholders" => {
                let (name, number) =
                    value.split_once(':').ok_or_else(|| invalid!("a placeholder reads '$name : value'"))?;
                limits::at_most("the number of placeholders", self.placeholders.len(), MOST_PLACEHOLDERS)?;
                let earlier = self.placeholders.insert(name.trim().to_owned(), range(number)?);
                require!(earlier.is_none(), "the placeholder {} is given twice", quoted(name.trim()));
                self.key = Some("placeholders");
            }
            _ => return Err(unsupported(PARAMETERS)),
        }
        Ok(())
    }

    fn begin_model(&mut self) -> Result<()> {
        require!(self.is_chain.is_some(), "there is no @type above");
        let states = self.states.ok_or_else(|| invalid!("there is no @nr_states above"))?;
        let mut model = Explicit::sized(states, self.choices.unwrap_or(states), 0)?;
        model.has_intervals = self.has_intervals;
        model.rewards.extend(self.reward_names.split_whitespace().map(named));
        self.body = Some(Body { model, reward_names: Some(self.reward_names.clone()), ..Body::default() });
        Ok(())
    }

    fn finish(self) -> Result<Explicit> {
        let Body { mut model, states, .. } = self.body.ok_or_else(|| invalid!("there is no line @model"))?;
        let choices = model.owner.len();
        require!(states == model.states, "@nr_states is {}, but the file ends after {states}", model.states);
        require!(
            self.choices.is_none_or(|declared| declared == choices as u64),
            "@nr_choices is {}, but the file has {choices}",
            self.choices.unwrap_or(0)
        );
        require!(
            self.is_chain == Some(false) || model.is_chain(),
            "it is a DTMC, but a state has several actions"
        );
        for Reward { by_state, by_choice, .. } in &mut model.rewards {
            by_state.resize(states, 0.0);
            by_choice.resize(choices, 0.0);
        }
        Ok(model)
    }
}

fn named(name: &str) -> Reward {
    Reward { name: name.to_owned(), ..Reward::default() }
}

type Placeholders = FxHashMap<String, (Range, bool)>;

fn value(word: &str, placeholders: &Placeholders) -> Result<(Range, bool)> {
    match word.trim() {
        name if name.starts_with('$') => placeholders
            .get(name)
            .copied()
            .ok_or_else(|| invalid!("there is no placeholder {}", quoted(name))),
        _ => range(word),
    }
}

impl Body {
    fn read(&mut self, line: &str, number: usize, placeholders: &Placeholders) -> Result<()> {
        let line = if line.contains("//") && !line.contains('"') {
            line.split("//").next().unwrap_or(line)
        } else {
            line
        };
        if let Some(rest) = line.strip_prefix("state") {
            return self.read_state(rest, placeholders);
        }
        let state =
            self.states.checked_sub(1).ok_or_else(|| invalid!("a line 'state 0' must come first"))? as u32;
        if let Some(rest) = line.strip_prefix("action") {
            // A name may hold spaces, and a bracket after it the rewards.
            let (name, rewards) = rest.split_at(rest.find('[').unwrap_or(rest.len()));
            self.model.add_choice(
                state,
                Some(name.trim()).filter(|name| *name != NO_NAME).unwrap_or(""),
                Some(number),
            )?;
            let choice = self.model.owner.len() - 1;
            return self.read_rewards(rewards.trim(), placeholders, choice, |reward| &mut reward.by_choice);
        }
        let (target, probability) = line
            .split_once(':')
            .ok_or_else(|| invalid!("{} is no state, action or transition", quoted(line)))?;
        require!(
            self.model.owner.last() == Some(&state),
            "a line 'action' must come before a state's transitions"
        );
        let (probability, is_interval) = value(probability, placeholders)?;
        self.model.has_intervals |= is_interval;
        self.model.add_branch(index(target)?, probability)
    }

    fn read_state(&mut self, text: &str, placeholders: &Placeholders) -> Result<()> {
        let (number, mut rest) = first_word(text)?;
        let state = self.model.state(index(number)?)?;
        require!(state as usize == self.states, "state {state} stands where state {} belongs", self.states);
        self.states += 1;
        while !rest.is_empty() {
            let word;
            (word, rest) = first_word(rest)?;
            match word.as_bytes()[0] {
                b'[' => {
                    self.read_rewards(word, placeholders, state as usize, |reward| &mut reward.by_state)?
                }
                b'!' => return Err(unsupported(CONTINUOUS_TIME)),
                b'{' => return Err(unsupported(OBSERVATIONS)),
                _ => self.add_label(word.trim_matches('"'), state),
            }
        }
        Ok(())
    }

    fn add_label(&mut self, name: &str, state: u32) {
        let labels = &mut self.model.labels;
        let id = self.label_ids.get(name).copied().unwrap_or_else(|| {
            self.label_ids.insert(name.to_owned(), labels.len());
            labels.push((name.to_owned(), Vec::new()));
            labels.len() - 1
        });
        labels[id].1.push(state);
    }

    /// A bracket has one for each reward model. Where it is missing, they are 0.
    fn read_rewards(
        &mut self,
        bracket: &str,
        placeholders: &Placeholders,
        place: usize,
        part: fn(&mut Reward) -> &mut Vec<f64>,
    ) -> Result<()> {
        if bracket.is_empty() {
            return Ok(());
        }
        let inside =
            bracket[1..].strip_suffix(']').ok_or_else(|| invalid!("{} is not closed", quoted(bracket)))?;
        let mut depth = 0;
        let separates = |letter: char| {
            depth += i32::from(matches!(letter, '[' | '(')) - i32::from(matches!(letter, ']' | ')'));
            letter == ',' && depth == 0
        };
        let words: Vec<&str> = inside.split(separates).filter(|_| !inside.trim().is_empty()).collect();
        let rewards = &mut self.model.rewards;
        if let Some(names) = self.reward_names.take().filter(|_| words.len() > rewards.len()) {
            // Each name is followed by a space, which is all that an empty one leaves.
            let is_spaced = names.split_terminator(' ').count() == words.len();
            let names: Vec<&str> = names.split(' ').chain(std::iter::repeat("")).take(words.len()).collect();
            if is_spaced || rewards.is_empty() {
                *rewards = names.into_iter().map(named).collect();
            }
        }
        require!(
            words.len() == rewards.len(),
            "there are {} rewards, but @reward_models names {}; give each a name",
            words.len(),
            rewards.len()
        );
        for (word, reward) in words.into_iter().zip(rewards) {
            let values = part(reward);
            require!(values.len() <= place, "the rewards are given twice");
            values.resize(place, 0.0);
            values.push(exact_reward(value(word, placeholders)?.0)?);
        }
        Ok(())
    }
}

//! Labels that were probably meant as one, or as no label at all.

use rustc_hash::FxHashMap;
use unicode_normalization::UnicodeNormalization;

use super::{Interner, Label, Labels};

/// What people write for "every state".
const WILDCARDS: [&str; 3] = ["*", "any", "all"];
/// A computed level that is smaller than this stands for 0.
const NEARLY_ZERO: f64 = 1e-14;

/// The number that a label spells, without the last digits that arithmetic or single precision leave behind. For a tuple
/// of numbers, all of them as Python writes it.
pub(super) fn number_in(label: &Label) -> Option<String> {
    if let Some(number) = label.as_integer() {
        return Some(number.to_string());
    }
    let text = label.to_string();
    let Some(inside) = text.strip_prefix(['(', '[']).and_then(|rest| rest.strip_suffix([')', ']'])) else {
        let has_thousands =
            !text.starts_with("0,") && text.rsplit_once(',').is_some_and(|(_, last)| last.len() == 3);
        // A list such as `1,10` is not the number 1.1.
        let is_list = !has_thousands && text.contains(',') && text.ends_with('0');
        return rounded(&text.replace(',', if has_thousands { "" } else { "." })).filter(|_| !is_list);
    };
    // `(0, 5]` and `[0, 5)` are different ranges.
    let is_tuple = text.starts_with('(') == text.ends_with(')');
    // NumPy prints `np.int64(3)`.
    let part = |part: &str| rounded(part.rsplit('(').next()?.trim_end_matches(')'));
    let parts: Option<Vec<String>> =
        inside.split([',', ' ']).filter(|own| !own.is_empty()).map(part).collect();
    parts.filter(|parts| is_tuple && parts.len() > 1).map(|parts| format!("({})", parts.join(", ")))
}

fn rounded(text: &str) -> Option<String> {
    let number: f64 = text
        .strip_suffix('%')
        .map_or_else(|| text.parse(), |percent| format!("{}e-2", percent.trim()).parse())
        .ok()?;
    let rounded: f64 = match number.abs() {
        size if !size.is_finite() => return None,
        size if size < NEARLY_ZERO => 0.0,
        _ if number.fract() == 0.0 => number,
        _ if f64::from(number as f32) == number => (number as f32).to_string().parse().ok()?,
        _ => format!("{number:.12e}").parse().ok()?,
    };
    Some(rounded.to_string())
}

/// In one form of each letter and dash, in lower case, and with separators only between digits, where they matter.
fn words_in(label: &Label) -> String {
    let text: String =
        label.to_string().nfkc().collect::<String>().to_lowercase().replace(['‐', '–', '—', '−'], "-");
    let mut plain = String::new();
    for word in text.split(|letter: char| letter.is_whitespace() || "_.\u{200b}".contains(letter)) {
        let is_digit = |letter: char| letter.is_ascii_digit();
        plain.extend((plain.ends_with(is_digit) && word.starts_with(is_digit)).then_some(' '));
        plain.push_str(word);
    }
    if plain.is_empty() { text } else { plain }
}

/// Zeros in front make a code, such as `007`, and not a number.
pub(super) fn is_code(label: &Label) -> bool {
    matches!(label.to_string().as_bytes(), [b'0', b'0'..=b'9', ..])
}

/// A state that is only ever entered, and that spells the number of one which is left, becomes that state. Otherwise it
/// would end the episode. Those in `terminal` stay as they are. Returns a notice.
pub(crate) fn unify_numbers(
    states: &mut Interner,
    [left, entered]: [&mut [u32]; 2],
    terminal: &[Label],
) -> Option<String> {
    let labels = states.seen();
    if labels.iter().all(|label| label.as_integer().is_some()) {
        return None;
    }
    let mut is_left = vec![false; labels.len()];
    left.iter().for_each(|&id| is_left[id as usize] = true);
    let number = |id: usize| number_in(&labels[id]).filter(|_| !is_code(&labels[id]));
    // `None` where two states that are left spell it.
    let mut owners = FxHashMap::<String, Option<usize>>::default();
    for (id, number) in (0..labels.len()).filter(|&id| is_left[id]).filter_map(|id| Some((id, number(id)?))) {
        owners.entry(number).and_modify(|owner| *owner = None).or_insert(Some(id));
    }
    let owner =
        |id: usize| *owners.get(&number(id).filter(|_| !is_left[id] && !terminal.contains(&labels[id]))?)?;
    let meant: Vec<usize> = (0..labels.len()).map(|id| owner(id).unwrap_or(id)).collect();
    let first = (0..labels.len()).find(|&id| meant[id] != id)?;
    let notice = format!(
        "'{}' was read as the state '{}', which is the same number",
        labels[first], labels[meant[first]]
    );
    let mut unified = Interner::default();
    let ids: Vec<u32> = meant.iter().map(|&id| unified.id(labels[id].clone())).collect();
    left.iter_mut().chain(entered).for_each(|id| *id = ids[*id as usize]);
    *states = unified;
    Some(notice)
}

/// Two labels that differ only in letter case, separators, or the way that they write a letter or a number.
pub(crate) fn slip_of_typing(what: &str, labels: &Labels) -> Option<String> {
    let listed = labels.listed().filter(|listed| listed.iter().any(|label| label.as_integer().is_none()))?;
    let mut seen = FxHashMap::default();
    let plain = |label: &Label| number_in(label).unwrap_or_else(|| words_in(label));
    let pair = listed.iter().find_map(|label| Some([seen.insert(plain(label), label)?, label]))?;
    let [first, second] = pair.map(|label| label.to_string().replace('\u{a0}', "<no-break space>"));
    Some(format!("'{first}' and '{second}' look alike, but are different {what}"))
}

/// For a label that may have been meant to stand for all others. The ids are positions in `states` and `actions`.
pub(super) fn wildcard(
    [states, actions]: [&Labels; 2],
    [left, taken, entered]: [&[u32]; 3],
) -> Option<String> {
    let find = |labels: &Labels, name: &str| Some(labels.index_of(&name.into())? as u32);
    let is_one_sided =
        |name: &&str| find(states, name).is_some_and(|id| !left.contains(&id) || !entered.contains(&id));
    let is_beside_others = |star: u32| {
        let mut has_star = vec![false; states.len()];
        let lines = || left.iter().zip(taken);
        lines()
            .filter(|(_, action)| **action == star)
            .for_each(|(&state, _)| has_star[state as usize] = true);
        lines().any(|(&state, &action)| action != star && has_star[state as usize])
    };
    let (name, what) = match WILDCARDS.into_iter().find(is_one_sided) {
        Some(name) => (name, "state"),
        None => find(actions, "*").filter(|&star| is_beside_others(star)).map(|_| ("*", "action"))?,
    };
    Some(format!(
        "'{name}' was read as the name of one {what}, and not as a wildcard; to mean every {what}, write a line for each"
    ))
}

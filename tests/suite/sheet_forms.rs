//! The ways in which people save a table. Every reader must see through each of them, and any mix of them.

use rand::rngs::ChaCha8Rng;
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Form {
    ByteOrderMark,
    Utf16,
    Crlf,
    Tabs,
    DecimalCommas,
    UpperCase,
    ReversedColumns,
    Quotes,
    Spaces,
    BlankRows,
    Title,
    PandasIndex,
    FloatIds,
    Notes,
    Shuffled,
}

use Form::*;

const FORMS: [Form; 15] = [
    ByteOrderMark,
    Utf16,
    Crlf,
    Tabs,
    DecimalCommas,
    UpperCase,
    ReversedColumns,
    Quotes,
    Spaces,
    BlankRows,
    Title,
    PandasIndex,
    FloatIds,
    Notes,
    Shuffled,
];

fn save(clean: &str, forms: &[Form], random: &mut ChaCha8Rng) -> Vec<u8> {
    let has = |form: Form| forms.contains(&form);
    let separator = if has(DecimalCommas) {
        ";"
    } else if has(Tabs) {
        "\t"
    } else {
        ","
    };
    let mut lines: Vec<Vec<String>> =
        clean.lines().map(|line| line.split(',').map(String::from).collect()).collect();
    if has(Shuffled) {
        lines[1..].shuffle(random);
    }
    let mut text = String::from(if has(Title) { "Ward 7, state of play in May\n\n" } else { "" });
    for (index, mut cells) in lines.into_iter().enumerate() {
        for cell in &mut cells {
            if has(FloatIds) && cell.parse::<i64>().is_ok() {
                *cell += ".0";
            }
            if has(DecimalCommas) && cell.parse::<f64>().is_ok() {
                *cell = cell.replace('.', ",");
            }
            if has(UpperCase) && index == 0 {
                *cell = cell.to_uppercase();
            }
        }
        if has(ReversedColumns) {
            cells.reverse();
        }
        if has(Notes) {
            cells.insert(
                1,
                if index == 0 { "notes" } else { ["as before", "", "résumé"][index % 3] }.to_owned(),
            );
        }
        if has(PandasIndex) {
            cells.insert(0, index.checked_sub(1).map_or(String::new(), |row| row.to_string()));
        }
        let (quote, space) = (if has(Quotes) { "\"" } else { "" }, if has(Spaces) { " " } else { "" });
        let cells: Vec<String> =
            cells.iter().map(|cell| format!("{space}{quote}{cell}{quote}{space}")).collect();
        text += &(cells.join(separator) + "\n");
        if has(BlankRows) && index % 2 == 0 {
            text += &format!("\n{}\n", separator.repeat(cells.len() - 1));
        }
    }
    let text = if has(Crlf) { text.replace('\n', "\r\n") } else { text };
    let text = if has(ByteOrderMark) || has(Utf16) { format!("\u{feff}{text}") } else { text };
    if has(Utf16) { text.encode_utf16().flat_map(u16::to_le_bytes).collect() } else { text.into() }
}

/// A clean table in each form alone, in all at once, and in random mixes, each with its name.
pub fn saved_forms(clean: &str) -> Vec<(String, Vec<u8>)> {
    let mut random = ChaCha8Rng::seed_from_u64(0);
    let mut mixes: Vec<Vec<Form>> = FORMS.map(|form| vec![form]).into();
    mixes.push(FORMS.into());
    mixes.extend((0..40).map(|_| FORMS.into_iter().filter(|_| random.random_bool(0.4)).collect()));
    mixes.iter().map(|forms| (format!("{forms:?}"), save(clean, forms, &mut random))).collect()
}

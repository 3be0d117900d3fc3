//! An option as a message names it, and how each front end writes that.

use std::fmt::Display;

/// Whose words a message uses.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Spelling {
    #[default]
    Library,
    Command,
    #[cfg_attr(not(all(feature = "python", not(test))), allow(dead_code))]
    Python,
}

/// An option, by its name with underscores.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Mention {
    /// With any value.
    Any(&'static str),
    /// A switch that is on.
    On(&'static str),
    /// With one of its words.
    Word(&'static str, String),
    /// With a number.
    Number(&'static str, f64),
}

impl Mention {
    pub fn word(name: &'static str, word: impl Display) -> Self {
        Self::Word(name, word.to_string())
    }

    pub fn when(self, is_given: bool) -> Option<Self> {
        is_given.then_some(self)
    }
}

impl Spelling {
    pub fn of(self, option: &Mention) -> String {
        use Mention::{Any, Number, On, Word};
        match (self, option) {
            (Self::Command, Any(name) | On(name)) => format!("--{}", name.replace('_', "-")),
            (Self::Command, Word(name, word)) => format!("--{} {word}", name.replace('_', "-")),
            (Self::Python, Number(name, number)) => format!("{name}={number}"),
            (_, Number(name, number)) => self.of(&Mention::word(name, number)),
            (Self::Python, Any(name)) => (*name).to_owned(),
            (Self::Python, On(name)) => format!("{name}=True"),
            (Self::Python, Word(name, word)) => format!("{name}='{word}'"),
            (Self::Library, On("memory")) => "solve_with_memory()".to_owned(),
            (Self::Library, On(name)) => match name.strip_prefix("no_") {
                Some(name) => format!("{name}(false)"),
                None => format!("{name}(true)"),
            },
            (Self::Library, Any(name)) => format!("{name}()"),
            (Self::Library, Word(name, word)) => format!("{name}({word})"),
        }
    }

    /// A warning for each of these options that was given, none of which has an effect.
    pub fn unused(self, options: impl IntoIterator<Item = Option<Mention>>, reason: &str) -> Vec<String> {
        let given = options.into_iter().flatten();
        given.map(|option| format!("{} does not apply: {reason}", self.of(&option))).collect()
    }
}

//! What is said about a configuration. No message repeats a value: any of them may be a secret.

use std::{fmt, path::PathBuf};

/// An option's section and name.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Name {
    pub section: String,
    pub option: String,
}

impl Name {
    /// Sections ignore letter case, except that `DEFAULT` has only that spelling.
    pub(super) fn new(section: &str, option: &str) -> Self {
        let section =
            if section == "DEFAULT" { section.to_owned() } else { section.to_lowercase() };
        Self { section, option: option.to_owned() }
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "[{}] {}", self.section.escape_debug(), self.option.escape_debug())
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Place {
    /// A file or directory as a whole.
    Path(PathBuf),
    Line(PathBuf, usize),
    Variable(String),
    Default,
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Path(path) => write!(f, "{}", path.display()),
            Self::Line(path, line) => write!(f, "{}:{line}", path.display()),
            Self::Variable(name) => write!(f, "environment variable {name}"),
            Self::Default => f.write_str("built-in default"),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mistake {
    pub place: Place,
    /// `None` for a file that cannot be read or a line that sets no option.
    pub name: Option<Name>,
    pub problem: String,
}

impl fmt::Display for Mistake {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.name {
            Some(name) => write!(f, "{}: {name} {}", self.place, self.problem),
            None => write!(f, "{}: {}", self.place, self.problem),
        }
    }
}

/// Everything that is wrong with a configuration. It prints one mistake per line.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}", .0.iter().map(Mistake::to_string).collect::<Vec<_>>().join("\n"))]
pub struct Mistakes(pub Vec<Mistake>);

/// An option that the operator wrote and Ferric has no use for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Unused {
    pub place: Place,
    pub name: Name,
    /// The option that was probably meant.
    pub suggestion: Option<Name>,
}

impl fmt::Display for Unused {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {} is not used", self.place, self.name)?;
        self.suggestion.iter().try_for_each(|meant| write!(f, "; did you mean {meant}?"))
    }
}

//! Why a change can't be stored.

use std::collections::BTreeSet;
use std::fmt::{self, Display};

/// How many of the unknown fields a message names.
const MOST_NAMED: usize = 8;

/// Why a change can't be stored. It displays as a clause, which names places but no values of its own.
#[derive(Debug)]
pub enum Refusal {
    /// A list changed in a way that leaves it unclear which item owns some unknown fields.
    UnclearItem {
        /// The path of the list.
        list: String,
        /// The paths of those fields, from the item. An empty one is the item itself.
        unknown: BTreeSet<String>,
        /// Why the caller's `Items` doesn't settle it. `None` if there is none.
        misfit: Option<Misfit>,
    },
    /// A changed value has another form than is stored, as a list for an object.
    OtherForm {
        /// The path of the value.
        path: String,
        /// The paths of the unknown fields in it.
        unknown: BTreeSet<String>,
    },
    /// The type couldn't parse the result.
    Unparsable(serde_json::Error),
    /// The next reader wouldn't find what the closure left at this path.
    NotReadBack(String),
}

/// Why an [`Items`](crate::Items) doesn't settle a list.
#[derive(Clone, Copy, Debug)]
pub enum Misfit {
    /// `InPlace`, for a list that lost items.
    Shorter,
    /// `InPlace`, for a list whose type has an order of its own.
    Set,
    /// `By` this field, which an item lacks.
    Lacking(&'static str),
    /// `By` this field, whose value two items share.
    Shared(&'static str),
    /// It keeps an item that, going by the values, was removed while another was inserted.
    AlsoRemoval,
}

impl Display for Misfit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Shorter => f.write_str("`Items::InPlace` doesn't fit, as the list is shorter"),
            Self::Set => f.write_str("`Items::InPlace` doesn't fit, as a set has no places"),
            Self::AlsoRemoval => f.write_str(
                "the edit also reads as a removal and an insertion, against what `match_items` says: \
                 make its changes one at a time",
            ),
            Self::Lacking(field) => {
                write!(f, "`Items::By({field:?})` doesn't fit, as an item's JSON has no such field")
            }
            Self::Shared(field) => {
                write!(f, "`Items::By({field:?})` doesn't fit, as two items share that value")
            }
        }
    }
}

impl Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::UnclearItem { list, unknown, misfit } => {
                write!(
                    f,
                    "items of {list} hold data that the Rust type doesn't keep, and it is unclear \
                     which item became which: make the item's type read and write {}, or say what \
                     the edit means, with `.match_items(Items::InPlace)` if items keep their places, \
                     `Items::By(\"field\")` if that field identifies one, or `Items::Equal` if a \
                     changed item is a new one",
                    named(unknown)
                )?;
                misfit.iter().try_for_each(|misfit| write!(f, ". Here, {misfit}"))
            }
            Self::OtherForm { path, unknown } => write!(
                f,
                "the Rust type writes {path} in another form than is stored, which would lose \
                 data: make the type read and write {}",
                named(unknown)
            ),
            Self::Unparsable(error) => {
                write!(f, "the Rust type couldn't parse the result: {error}")
            }
            Self::NotReadBack(path) => {
                write!(f, "the Rust type wouldn't read {path} back as the closure set it")
            }
        }
    }
}

impl std::error::Error for Refusal {}

fn named(unknown: &BTreeSet<String>) -> String {
    let name = |path: &String| match path.trim_start_matches(['.', '[', ']']) {
        "" => "every stored value".to_owned(),
        path => format!("`{path}`"),
    };
    let mut names: Vec<_> = unknown.iter().take(MOST_NAMED).map(name).collect();
    if unknown.len() > MOST_NAMED {
        names.push(format!("and {} more", unknown.len() - MOST_NAMED));
    }
    names.join(", ")
}

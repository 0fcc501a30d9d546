//! Messages about a word that is not in a list.

/// Suggests the one valid word that is nearest, or else lists them all.
pub fn unknown(what: &str, word: &str, valid: &[&str]) -> String {
    let plural = if what.ends_with('s') { "es" } else { "s" };
    let near = valid
        .iter()
        .filter_map(|valid| Some((slip(&word.to_lowercase(), &valid.to_lowercase())?, valid)));
    match near.min_by_key(|(length, _)| *length) {
        Some((_, nearest)) => format!("unknown {what} `{word}`: did you mean `{nearest}`?"),
        None => format!("unknown {what} `{word}`; the {what}{plural} are {}", list(valid)),
    }
}

pub fn list(words: &[&str]) -> String {
    format!("`{}`", words.join("`, `"))
}

/// The length of the part that differs, if that is one letter, two swapped, or two in a long word.
fn slip(typed: &str, valid: &str) -> Option<usize> {
    let (mut typed, mut rest) = (typed.as_bytes(), valid.as_bytes());
    while !typed.is_empty() && typed.first() == rest.first() {
        (typed, rest) = (&typed[1..], &rest[1..]);
    }
    while !typed.is_empty() && typed.last() == rest.last() {
        (typed, rest) = (&typed[..typed.len() - 1], &rest[..rest.len() - 1]);
    }
    let length = typed.len().max(rest.len());
    let is_swap = typed.iter().eq(rest.iter().rev());
    (length <= 1 || (length == 2 && (is_swap || valid.len() > 5))).then_some(length)
}

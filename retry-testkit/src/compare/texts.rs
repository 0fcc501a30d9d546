//! What is left to compare of a text that differs between sound runs. Only its varying words are noise:
//!
//! ```text
//! sound  token 3f9a of version 1004
//! sound  token c07e of version 2004
//! raced  token 81bd of version 4      fits
//! raced  unknown                      doesn't
//! ```
//!
//! A random word may hold marks that split it, so the words are matched from each end, up to the
//! first that has no known form.

use std::sync::LazyLock;

use regex_lite::Regex;

static UID: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new("[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}").expect("the pattern is valid")
});

/// Whether `found` is of the same form as the `sound` texts.
pub(super) fn fits(sound: &[&str], found: &str) -> bool {
    if found.is_empty() {
        return sound.contains(&"");
    }
    let (mut sound, mut found): (Vec<_>, _) =
        (sound.iter().map(|it| words(it)).collect(), words(found));
    // They differ only in order, as a `HashMap`'s entries do.
    if sound.iter().all(|it| sorted(it) == sorted(&sound[0])) {
        return sorted(&found) == sorted(&sound[0]);
    }
    let fits_from_start = starts_alike(&sound, &found);
    sound.iter_mut().chain([&mut found]).for_each(|words| words.reverse());
    fits_from_start && starts_alike(&sound, &found)
}

fn starts_alike(sound: &[Vec<String>], found: &[String]) -> bool {
    let is_regular = sound.iter().all(|it| it.len() == sound[0].len());
    let forms: [fn(char) -> bool; 2] = [|c| c.is_ascii_digit(), |c| c.is_ascii_hexdigit()];
    let columns =
        (0..).map_while(|at| sound.iter().map(|it| it.get(at)).collect::<Option<Vec<_>>>());
    for (at, column) in columns.enumerate() {
        let has_form = |form: &fn(char) -> bool| column.iter().all(|it| it.chars().all(form));
        let fits = match forms.into_iter().find(has_form) {
            _ if column.iter().all(|it| *it == column[0]) => found.get(at) == Some(column[0]),
            Some(form) if is_regular => found.get(at).is_some_and(|it| it.chars().all(form)),
            Some(_) | None => return true,
        };
        if !fits {
            return false;
        }
    }
    !is_regular || found.len() == sound[0].len()
}

/// Each UID is the same word, and a number keeps its point.
fn words(text: &str) -> Vec<String> {
    let text = if text.contains('-') { UID.replace_all(text, " UID ") } else { text.into() };
    let all = text.split(|c: char| !c.is_alphanumeric() && c != '.');
    all.filter(|it| !it.is_empty()).map(str::to_owned).collect()
}

fn sorted(words: &[String]) -> Vec<&String> {
    let mut words: Vec<_> = words.iter().collect();
    words.sort();
    words
}

//! What is left to compare of a text that differs between sound runs. Only its varying words are noise:
//!
//! ```text
//! sound  token 3f9a of version 1004
//! sound  token c07e of version 2004
//! raced  token 81bd of version 4      fits
//! raced  unknown                      doesn't
//! ```
//!
//! A random word may hold marks that split it, so words are matched by their places only from each
//! end, up to the first that has no known form. Each test must hold for any value that chance can give.

use std::collections::HashSet;

/// The lengths of its groups.
const UID: [usize; 5] = [8, 4, 4, 4, 12];

/// Whether `found` is of the same form as the `sound` texts.
pub(super) fn fits<'a>(sound: &[&'a str], found: &'a str) -> bool {
    if is_too_short(sound, found) {
        return false;
    }
    let (mut sound, mut found): (Vec<_>, _) =
        (sound.iter().map(|it| words(it)).collect(), words(found));
    // They differ only in order, as a `HashMap`'s entries do.
    if sound.iter().all(|it| sorted(it) == sorted(&sound[0])) {
        return sorted(&found) == sorted(&sound[0]);
    }
    // Chance doesn't give a word of this length each time.
    let long = |words: &[&'a str]| {
        words.iter().copied().filter(|it| it.len() >= 4).collect::<HashSet<_>>()
    };
    let fixed = sound.iter().map(|it| long(it)).reduce(|all, words| &all & &words);
    if !fixed.unwrap_or_default().is_subset(&long(&found)) {
        return false;
    }
    let fits_from_start = starts_alike(&sound, &found);
    sound.iter_mut().chain([&mut found]).for_each(|words| words.reverse());
    fits_from_start && starts_alike(&sound, &found)
}

/// Random texts keep their length, but for leading zeros. Only a number may be much shorter.
fn is_too_short(sound: &[&str], found: &str) -> bool {
    let least =
        |measure: fn(&str) -> usize| sound.iter().map(|it| measure(it)).min().unwrap_or_default();
    let (shortest, digits) =
        (least(str::len), least(|it| it.bytes().filter(u8::is_ascii_digit).count()));
    let spread = sound.iter().map(|it| it.len() - shortest).max().unwrap_or_default();
    (found.is_empty() && shortest > 0) || found.len() + 3 + digits + 2 * spread < shortest
}

fn starts_alike(sound: &[Vec<&str>], found: &[&str]) -> bool {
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
fn words(text: &str) -> Vec<&str> {
    let mut words = Vec::new();
    for word in text.split(|c: char| !c.is_alphanumeric() && c != '.') {
        let is_number = |part: &str| !part.is_empty() && part.bytes().all(|it| it.is_ascii_digit());
        let has_point = word.split_once('.').is_some_and(|(whole, rest)| {
            is_number(whole) && rest.starts_with(|c: char| c.is_ascii_digit())
        });
        for part in word.split(|c| c == '.' && !has_point).filter(|it| !it.is_empty()) {
            words.push(part);
            let last = words.len().saturating_sub(UID.len());
            if part.len() == UID[4] && is_uid(&words[last..]) {
                words.splice(last.., ["UID"]);
            }
        }
    }
    words
}

fn is_uid(groups: &[&str]) -> bool {
    groups.iter().map(|it| it.len()).eq(UID)
        && groups.concat().bytes().all(|it| it.is_ascii_hexdigit())
}

fn sorted<'a>(words: &[&'a str]) -> Vec<&'a str> {
    let mut words = words.to_vec();
    words.sort_unstable();
    words
}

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

/// The lengths of its groups.
const UID: [usize; 5] = [8, 4, 4, 4, 12];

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
    for word in text.split(|c: char| !c.is_alphanumeric() && c != '.').filter(|it| !it.is_empty()) {
        words.push(word);
        let last = words.len().saturating_sub(UID.len());
        if word.len() >= 12 && is_uid(&words[last..]) {
            words.splice(last.., ["UID"]);
        }
    }
    words
}

fn is_uid(groups: &[&str]) -> bool {
    let is_group =
        |part: &str, length| part.len() == length && part.bytes().all(|it| it.is_ascii_hexdigit());
    // It may stand in a name with dots.
    groups.len() == UID.len()
        && groups
            .iter()
            .zip(UID)
            .all(|(word, length)| word.split('.').any(|it| is_group(it, length)))
}

fn sorted<'a>(words: &[&'a str]) -> Vec<&'a str> {
    let mut words = words.to_vec();
    words.sort_unstable();
    words
}

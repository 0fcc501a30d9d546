//! Finds the server's reply in the text of an error that has lost it as a value.
//!
//! kube prints `ApiError: {message}: {reason} (Status { code: 409, … })`. The struct tells all. Where
//! it is missing, the server's own sentences tell the class. A message may quote the user's data, so
//! the sentence that starts first is the reply's, and the struct is the one whose message holds that.

use std::fmt::{Debug, Display};

use super::Failure;
use super::status::Status;
use crate::class::Class;

/// How a sentence starts, and what must follow on its line.
#[rustfmt::skip]
const SENTENCES: &[(&str, &str, Class)] = &[
    ("Operation cannot be fulfilled on ", ": the object has been modified", Class::Conflict),
    ("Operation cannot be fulfilled on ", "\": ", Class::Conflict),
    ("Apply failed with ", " conflict", Class::FieldManagerConflict),
    (" already exists", ": AlreadyExists", Class::AlreadyExists),
    ("the server rejected our request due to an error in our request", "", Class::PatchRejected),
    ("\" is invalid: ", ": Invalid", Class::Other),
    (" not found", ": NotFound", Class::NotFound),
    ("the server could not find the requested resource", "", Class::NotFound),
    ("404 page not found", "Failed to parse error data", Class::NotFound),
    (" is forbidden: ", ": Forbidden", Class::Forbidden),
    (" is forbidden: ValidatingAdmissionPolicy ", " denied request", Class::Forbidden),
    ("admission webhook ", "\" denied the request", Class::Forbidden),
    ("failed calling webhook ", "", Class::WebhookUnavailable),
    ("conversion webhook for ", " failed: ", Class::ServerError),
    (": InternalError", "", Class::ServerError),
    (": ServerTimeout", "", Class::ServerError),
    (": TooManyRequests", "", Class::Throttled),
    ("Too many requests, please try again later", "", Class::Throttled),
    (": ServiceUnavailable", "", Class::Unavailable),
    ("Timeout: ", ": Timeout", Class::Unavailable),
];

/// The names of kube's struct, from version 3 and before it.
const STRUCTS: [&str; 2] = ["Status {", "ErrorResponse {"];

/// Bounds the work on a text that is full of them.
const MOST_STRUCTS: usize = 16;

/// Reads a `Debug` form that is kube's struct itself, which leaves nothing to weigh.
pub(super) fn read_struct(debug: &str) -> Option<Failure<'static>> {
    let fields = STRUCTS.into_iter().find_map(|name| debug.strip_prefix(name))?;
    Some(parse(fields)?.read())
}

pub(super) fn read_both(error: &(impl Display + Debug)) -> Option<Failure<'static>> {
    read_debug(&error.to_string(), error)
}

/// anyhow and its kin show the struct only in the alternate form, and their chain only in the plain.
pub(super) fn read_debug(shown: &str, error: &dyn Debug) -> Option<Failure<'static>> {
    read(&format!("{shown}\n{error:#?}")).or_else(|| read(&format!("{error:?}")))
}

pub(super) fn read(text: &str) -> Option<Failure<'static>> {
    let sentence = first_sentence(text);
    let holds_sentence = |status: &Status| {
        let whole = format!("{}: {}", status.message, status.reason);
        sentence.is_none_or(|(start, _)| whole.contains(start))
    };
    // The `Debug` of a `String` has escaped the struct's quotes.
    let forms = std::iter::successors(Some(text.to_owned()), |text| Some(unescape(text)));
    let status = forms.take(3).find_map(|text| {
        structs(&text).filter(holds_sentence).max_by_key(|status| status.message.len())
    });
    status.map(|status| status.read()).or_else(|| sentence.map(|(_, class)| Failure::of(class)))
}

fn first_sentence(text: &str) -> Option<(&'static str, Class)> {
    text.lines().find_map(|line| {
        let found = SENTENCES.iter().filter_map(|&(start, then, class)| {
            let at = line.find(start)?;
            let rest = &line[at + start.len()..];
            // A reason alone counts only where it ends the status, and not as a field's value.
            let is_whole = !start.starts_with(": ") || rest.is_empty() || rest.starts_with(" (");
            (is_whole && rest.contains(then)).then_some((at, (start, class)))
        });
        found.min_by_key(|(at, _)| *at).map(|(_, sentence)| sentence)
    })
}

fn structs(text: &str) -> impl Iterator<Item = Status> {
    let starts = STRUCTS.into_iter().flat_map(|name| text.match_indices(name).take(MOST_STRUCTS));
    starts.filter_map(|(at, name)| parse(&text[at + name.len()..]))
}

/// Reads the fields of a struct's `Debug` form, up to its closing brace.
fn parse(mut rest: &str) -> Option<Status> {
    let (mut code, mut message, mut reason, mut retry_after_seconds) = (None, None, None, 0);
    let mut depth = 1;
    while depth > 0 {
        let at = rest.find(['{', '}', '"', ':'])?;
        let (name, mark) = (rest[..at].rsplit(' ').next()?, &rest[at..=at]);
        let value = rest[at + 1..].trim_start();
        let number = || value.split([',', ' ', '\n']).next()?.parse().ok();
        let string = || Some(unescape(split_string(value.strip_prefix('"')?)?.0));
        match (mark, name, depth) {
            (":", "code", 1) => code = number(),
            (":", "message", 1) => message = string(),
            (":", "reason", 1) => reason = string(),
            (":", "retry_after_seconds", 2) => retry_after_seconds = number()?,
            ("{", ..) => depth += 1,
            ("}", ..) => depth -= 1,
            _ => {}
        }
        rest = if mark == "\"" { split_string(value)?.1 } else { value };
    }
    Some(Status { code: code?, message: message?, reason: reason?, retry_after_seconds })
}

/// Splits at the closing quote.
fn split_string(text: &str) -> Option<(&str, &str)> {
    let mut is_escaped = false;
    text.split_once(|c| {
        let is_end = c == '"' && !is_escaped;
        is_escaped = c == '\\' && !is_escaped;
        is_end
    })
}

fn unescape(text: &str) -> String {
    let parts = text.split("\\\\").map(|part| part.replace("\\\"", "\"").replace("\\n", "\n"));
    parts.collect::<Vec<_>>().join("\\")
}

//! The layout of a failure's text.

use std::fmt::{self, Display, Write};
use std::time::Duration;

use crate::json::{items, text};
use crate::trace::{Answer, Exchange, Trace, Who, escaped, without_backtrace};

/// A longer list shows this many lines from its start, and half as many from its end.
const MOST_LINES: usize = 24;
const LONGEST_SUMMARY: usize = 700;
const LONGEST_CAUSE: usize = 400;
const MOST_CAUSES: usize = 3;

/// A summary, and the sections after it.
#[derive(Clone)]
pub(crate) struct Explanation {
    text: String,
}

impl Explanation {
    pub(crate) fn new(summary: impl AsRef<str>) -> Self {
        Self { text: shortened(without_backtrace(summary.as_ref()), LONGEST_SUMMARY) }
    }

    /// Leaves out those of `setup`, unless the run got no further.
    pub(crate) fn with_requests(self, Trace { log, .. }: &Trace) -> Self {
        let start = log.iter().position(|it| it.who != Who::Setup).unwrap_or(0);
        let raced = log.iter().position(|it| it.is_raced).unwrap_or(0);
        let width = log[start..].iter().map(|it| it.name.len()).fold("rival".len(), usize::max);
        let lines: Vec<_> =
            log[start..].iter().map(|it| format!("{:width$}  {it}", it.name)).collect();
        self.with_list("Requests", &lines, raced.saturating_sub(start)).with_invalid_fields(log)
    }

    /// Adds why the server found a request invalid, unless the text has that already. An error is
    /// shortened, and its field comes late in it.
    pub(super) fn with_invalid_fields(self, log: &[Exchange]) -> Self {
        let Some(at) = log.iter().rposition(Exchange::is_invalid) else { return self };
        let Exchange { route, reply, .. } = &log[at];
        let message = text(&reply["message"]);
        let is_told = self.text.contains(message) || self.text.contains(&escaped(message));
        if is_told || log[at..].iter().any(|it| it.route == *route && it.has_landed()) {
            return self;
        }
        let causes = items(&reply["details"]["causes"]).iter().take(MOST_CAUSES);
        let mut lines: Vec<_> =
            causes.map(|it| format!("{}: {}", text(&it["field"]), text(&it["message"]))).collect();
        if lines.is_empty() {
            lines.push(message.to_owned());
        }
        let lines: Vec<_> = lines.iter().map(|line| without_middle(line, LONGEST_CAUSE)).collect();
        self.with_list(&format!("The server refused {route}"), &lines, 0)
    }

    /// A long list is cut, but never at the line `kept`.
    pub(crate) fn with_list(mut self, title: &str, lines: &[String], kept: usize) -> Self {
        let is_shown = |index: usize| {
            index < MOST_LINES || index + MOST_LINES / 2 >= lines.len() || index.abs_diff(kept) <= 4
        };
        if !lines.is_empty() {
            self.text.extend(["\n\n", title, ":"]);
        }
        for (index, line) in lines.iter().enumerate() {
            if is_shown(index) {
                self.text.extend(["\n  ", line]);
            } else if is_shown(index - 1) {
                let left_out = (index..lines.len()).take_while(|&it| !is_shown(it)).count();
                self.text.extend(["\n  (", &left_out.to_string(), " more)"]);
            }
        }
        self
    }

    pub(crate) fn with_note(mut self, note: &str) -> Self {
        self.text.extend(["\n\n", note]);
        self
    }

    pub(crate) fn with_cause(mut self, cause: Option<impl AsRef<str>>) -> Self {
        if let Some(cause) = cause {
            self.text.extend(["\n\nLikely cause: ", cause.as_ref()]);
        }
        self
    }
}

pub(crate) fn shortened(text: &str, most: usize) -> String {
    match text.char_indices().nth(most) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}

/// The server names the field first and the reason last, with the whole value between them.
fn without_middle(text: &str, most: usize) -> String {
    match text.char_indices().nth_back(most / 4) {
        Some((end, _)) if text.chars().count() > most => {
            shortened(text, most * 3 / 4) + &text[end..]
        }
        Some(_) | None => text.to_owned(),
    }
}

/// Each is shortened. Where that would hide how they differ, they start shortly before that place.
pub(crate) fn side_by_side(texts: [&str; 2], most: usize) -> [String; 2] {
    let alike =
        texts[0].chars().zip(texts[1].chars()).take_while(|(one, other)| one == other).count();
    let is_hidden = alike > most / 2 && texts.iter().any(|it| it.chars().count() > most);
    texts.map(|text| match text.char_indices().nth(alike.saturating_sub(most / 4)) {
        Some((start, _)) if is_hidden => format!("…{}", shortened(&text[start..], most)),
        _ => shortened(text, most),
    })
}

/// On one line, and shortened. In kube's error, little of use follows the message.
pub(crate) fn brief(error: &str, most: usize) -> String {
    let error = without_backtrace(error);
    let line = error.split_whitespace().collect::<Vec<_>>().join(" ");
    let end = line.find("\", metadata: Some(ListMeta").map(|at| line[..=at].chars().count());
    shortened(&line, end.map_or(most, |end| end.min(most)))
}

/// To the nearest second or minute.
pub(crate) fn length(time: Duration) -> String {
    match (time.as_millis() + 500) / 1000 {
        seconds @ ..120 => format!("{seconds} s"),
        seconds => format!("{} min", (seconds + 30) / 60),
    }
}

pub(crate) fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

impl Display for Explanation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

/// The request or the event with that index in the log, for a subject that settles.
pub(super) fn request_line(run: &Trace, at: usize) -> String {
    let request = &run.log[at];
    let Exchange { who, name, route, code, class, .. } = request;
    if *who == Who::Watch {
        return format!("{name}: {route}{}", if request.is_raced { "  (held back)" } else { "" });
    }
    let mut line =
        if matches!(who, Who::Subject | Who::Lost) { String::new() } else { format!("{name}: ") };
    _ = write!(line, "{route} -> {code}");
    match class {
        Some(class) => _ = write!(line, " {class}"),
        None if *code == 200 && route.is_write && !run.journal.has_change_at(at) => {
            line += ", no change";
        }
        None => {}
    }
    line + match (request.is_raced, run.answer()) {
        _ if *who == Who::Lost => "  (reply lost)",
        (true, Some(Answer::Error)) => "  (failed by the kit)",
        (true, None | Some(Answer::Resend)) if *who == Who::Subject => "  (raced)",
        _ => "",
    }
}

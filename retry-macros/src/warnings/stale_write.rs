//! A write of a resourceVersion that can't be current, or of an old object under one that is.

use proc_macro2::Span;

use super::Finding;
use super::sent_back::sent_back;
use super::sources::{Link, Root, Source, only, sources};
use super::trace::{
    Act, Answer, Change, Fate, Lasting, Mention, Origin, Place, Trace, VERSION, Value, Write,
};
use crate::options::{Options, Warning};

/// The object from outside whose version a write sends.
struct Outside {
    object: Place,
    /// Where the version is put into another value, and the number of that mention.
    copied_at: Option<(Span, usize)>,
    /// Whether the code picks out the version itself, and not only what holds it.
    names_version: bool,
}

pub fn find(trace: &Trace, options: &Options) -> Vec<Finding> {
    // A JSON patch that tests a stale version gets a 422.
    let is_retried = |(_, write): &(usize, &Write)| {
        options.may_retry("conflict")
            || (!write.is_replace() && options.may_retry("patch_rejected"))
    };
    let mut copies = Vec::new();
    let findings = trace.writes().filter(is_retried).filter_map(|(at, write)| {
        let Some(Outside { object, copied_at, names_version }) =
            follow(trace, &write.sent, &VERSION, at)
        else {
            let versions = sources(trace, &write.sent, &VERSION, at);
            return second_write(trace, at, write, &versions)
                .or_else(|| from_store(trace, at, write, &versions, options))
                .or_else(|| under_fresh_version(trace, at, write, &versions));
        };
        // What a patch is made from is often a desired state, with no version in it.
        let is_doubtful = is_optimistic(trace, at, write)
            || is_created(trace, &object)
            || !(write.is_replace() || names_version);
        if is_doubtful || copied_at.is_some_and(|(_, it)| copies.contains(&it)) {
            return None;
        }
        copies.extend(copied_at.map(|(_, mention)| mention));
        Some(Finding {
            warning: Warning::StaleWrite,
            span: copied_at.map_or(write.span, |(span, _)| span),
            name: trace.name_of(&object),
            advice: "comes from outside the retried code, so every attempt sends the same \
                     resourceVersion: read the object inside the body"
                .to_owned(),
        })
    });
    findings.collect()
}

/// Whether the write only tries an old copy, and a read follows if that fails.
fn is_optimistic(trace: &Trace, at: usize, write: &Write) -> bool {
    write.is_for_some_attempts || trace.has_fallback(at, write)
}

/// The server refuses to create an object that has a version, so this one has none.
fn is_created(trace: &Trace, object: &Place) -> bool {
    trace.steps.iter().enumerate().any(|(at, step)| {
        let Act::OtherWrite { creates: Some(sent) } = &step.act else { return false };
        follow(trace, sent, &VERSION, at).is_some_and(|it| it.object == *object)
    })
}

/// Where the part of `value` at `path` comes from, as the step `at` sees it.
fn follow(trace: &Trace, value: &Value, path: &[&str], at: usize) -> Option<Outside> {
    match value {
        Value::Unknown
        | Value::Empty
        | Value::Read(_)
        | Value::Listed(_)
        | Value::Reply(_)
        | Value::Cached(..)
        | Value::Either(_)
        | Value::MadeFrom(_)
        | Value::Counted(_) => None,
        Value::Merge(body) => follow(trace, body, path, at),
        Value::Field(whole, name) => follow(trace, whole, &[&[&**name], path].concat(), at),
        Value::Built(fields, rest) => {
            let (first, inner) = path.split_first()?;
            match Value::among(fields, first) {
                Some(field) => follow(trace, field, inner, at),
                None => follow(trace, rest, path, at),
            }
        }
        Value::CopyOf(Mention { place, span, number, .. }) => {
            let mut source = follow_place(trace, &place.join(path), at)?;
            source.names_version |= path.is_empty();
            if path.len() < VERSION.len() {
                source.copied_at.get_or_insert((*span, *number));
            }
            Some(source)
        }
    }
}

fn follow_place(trace: &Trace, place: &Place, at: usize) -> Option<Outside> {
    let fields: Vec<_> = place.fields.iter().map(String::as_str).collect();
    if trace.is_drained(place) {
        return None;
    }
    let touches: Vec<_> = trace.touches(place).collect();
    match (&trace.variables[place.variable].origin, &touches[..]) {
        (Origin::Outside { lasting: Lasting::Fixed, .. }, _) | (Origin::Outside { .. }, []) => {
            let fields = fields.strip_suffix(&VERSION)?.iter().map(ToString::to_string).collect();
            Some(Outside {
                object: Place { variable: place.variable, fields },
                copied_at: None,
                names_version: false,
            })
        }
        (Origin::Inside { value, .. }, []) => follow(trace, value, &fields, at),
        (_, &[only]) if trace.precedes(only, at) => {
            let Act::Touch(target, Change::To(value)) = &trace.steps[only].act else { return None };
            follow(trace, value, fields.get(target.fields.len()..)?, only)
        }
        _ => None,
    }
}

/// The first write of an object that was read gives it a new version, which the second lacks.
fn second_write(
    trace: &Trace,
    at: usize,
    write: &Write,
    versions: &[Source<'_>],
) -> Option<Finding> {
    let version = only(versions).filter(|it| !it.may_be_changed)?;
    let (Root::Read(answer) | Root::Reply(answer)) = version.root else { return None };
    let (_, first) = trace.writes().find(|(earlier, first)| {
        *earlier >= answer.after
            && first.object == write.object
            && matches!(first.fate, Fate::Raised)
            && !first.is_dry_run
            && trace.leads_to(*earlier, at)
    })?;
    let name = write.text.clone();
    let advice = if first.text == name && write.is_replace() {
        format!(
            "was already written, which gave the object a new resourceVersion, so this write \
             conflicts with that one: keep the first reply, as in `{name} = api.replace(…).await?`"
        )
    } else {
        "has the resourceVersion from before an earlier write to the object, so it conflicts with \
         that one: keep that write's reply, and build this one from it"
            .to_owned()
    };
    Some(Finding { warning: Warning::StaleWrite, span: write.span, name, advice })
}

/// A cache lags, so it may give each attempt the version that the first one had.
fn from_store(
    trace: &Trace,
    at: usize,
    write: &Write,
    versions: &[Source<'_>],
    options: &Options,
) -> Option<Finding> {
    let (version, store, span) = versions.iter().find_map(|it| match it.root {
        Root::Cached(store, span) if it.link == Link::Same => Some((it, store, span)),
        _ => None,
    })?;
    let has_other = only(versions).is_none();
    // Other code can give it a newer version only if something has asked the server for one.
    let has_asked = trace.steps[..at].iter().any(|step| matches!(step.act, Act::Await { .. }));
    let is_doubtful = (has_other && options.attempt.is_some())
        || (version.may_be_changed && (has_other || has_asked || !write.is_replace()))
        || is_optimistic(trace, at, write);
    (!is_doubtful).then(|| Finding {
        warning: Warning::StaleWrite,
        span,
        name: store.to_owned(),
        advice: "is a cache, which can give every attempt the same old resourceVersion: read the \
                 object with `Api::get`, or use the cache only if `attempt` is 1"
            .to_owned(),
    })
}

/// The server takes the write, though the rest of it is from before the other writer's change.
fn under_fresh_version(
    trace: &Trace,
    at: usize,
    write: &Write,
    versions: &[Source<'_>],
) -> Option<Finding> {
    let (version, fresh) = versions.iter().find_map(|it| match it.root {
        // With all the metadata of the read, it is as if only the spec were put in that object.
        Root::Read(answer) if it.link == Link::Same && it.is_spelled_out => Some((it, answer)),
        _ => None,
    })?;
    // What is applied is a desired state, which is meant to win.
    if !write.is_replace() && !version.is_in_merge {
        return None;
    }
    let is_older = |read: &Answer| read.after < fresh.after;
    // No code names this field, so it comes from wherever the bulk of the object does.
    let rest = sources(trace, &write.sent, &["*"], at);
    if rest.iter().any(|it| it.link != Link::Same && it.root.is_read()) {
        return None;
    }
    let bulk = only(&rest)?;
    let name = match bulk.root {
        Root::Outside(mention) => {
            let variable = mention.place.variable;
            trace.name_of(&Place { variable, fields: bulk.path.split_last()?.1.to_vec() })
        }
        Root::Cached(store, _) => store.to_owned(),
        Root::Read(read) if read.object == write.object && is_older(read) => write.text.clone(),
        Root::Empty if sent_back(trace, at, write).into_iter().any(is_older) => write.text.clone(),
        Root::Empty if edits_old_field(trace, at, write) => write.text.clone(),
        Root::Unknown | Root::Empty | Root::Read(_) | Root::Reply(_) => return None,
    };
    Some(Finding {
        warning: Warning::StaleWrite,
        span: write.span,
        name,
        advice: "is older than the read whose resourceVersion it is sent with, so it overwrites \
                 what others have written: change the object that was read, and write that"
            .to_owned(),
    })
}

/// Whether a patch sets a field to an edit of that field in an object from outside. A plain copy may
/// be a desired state.
fn edits_old_field(trace: &Trace, at: usize, write: &Write) -> bool {
    sources(trace, &write.sent, &[], at).iter().any(|part| {
        matches!(part.root, Root::Outside(_) | Root::Cached(..))
            && part.link != Link::Perhaps
            && (part.may_be_changed || part.is_counted)
            && part.lands.len() > 1
            && part.path.ends_with(&part.lands)
    })
}

//! A write of a resourceVersion that can't be current.

use proc_macro2::Span;

use super::Finding;
use super::trace::{Act, Fate, Lasting, Origin, Place, Trace, VERSION, Value, Write};
use crate::options::{Options, Warning};

/// The object from outside whose version a write sends.
struct Source {
    object: Place,
    /// Where the version is put into another value, and the number of that mention.
    copied_at: Option<(Span, usize)>,
    /// Whether the code picks out the version itself, and not only what holds it.
    names_version: bool,
}

pub fn find(trace: &Trace, options: &Options) -> Vec<Finding> {
    // A JSON patch that tests a stale version gets a 422.
    let is_retried = |(_, write): &(usize, &Write)| {
        options.may_retry("conflict") || (!write.is_replace && options.may_retry("patch_rejected"))
    };
    let mut copies = Vec::new();
    let findings = trace.writes().filter(is_retried).filter_map(|(at, write)| {
        let Some(Source { object, copied_at, names_version }) =
            follow(trace, &write.sent, &VERSION, at)
        else {
            return second_write(trace, at, write);
        };
        // What a patch is made from is often a desired state, with no version in it.
        let is_doubtful = write.is_for_some_attempts || !(write.is_replace || names_version);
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

/// Where the part of `value` at `path` comes from, as the step `at` sees it.
fn follow(trace: &Trace, value: &Value, path: &[&str], at: usize) -> Option<Source> {
    match value {
        Value::Unknown | Value::Read => None,
        Value::Built(fields, rest) => {
            let (first, inner) = path.split_first()?;
            match fields.iter().find(|(name, _)| name == first) {
                Some((_, field)) => follow(trace, field, inner, at),
                None => follow(trace, rest, path, at),
            }
        }
        Value::CopyOf(place, span, mention) => {
            let mut source = follow_place(trace, &place.join(path), at)?;
            source.names_version |= path.is_empty();
            if path.len() < VERSION.len() {
                source.copied_at.get_or_insert((*span, *mention));
            }
            Some(source)
        }
    }
}

fn follow_place(trace: &Trace, place: &Place, at: usize) -> Option<Source> {
    let fields: Vec<_> = place.fields.iter().map(String::as_str).collect();
    let touches: Vec<_> = trace.touches(place).collect();
    match (&trace.variables[place.variable].origin, &touches[..]) {
        (Origin::Outside { lasting: Lasting::Fixed, .. }, _) | (Origin::Outside { .. }, []) => {
            let fields = fields.strip_suffix(&VERSION)?.iter().map(ToString::to_string).collect();
            Some(Source {
                object: Place { variable: place.variable, fields },
                copied_at: None,
                names_version: false,
            })
        }
        (Origin::Inside(value), []) => follow(trace, value, &fields, at),
        (_, &[only]) if trace.precedes(only, at) => {
            let Act::Touch(target, Some(value)) = &trace.steps[only].act else { return None };
            follow(trace, value, fields.get(target.fields.len()..)?, only)
        }
        _ => None,
    }
}

/// The first write of an object that was read gives it a new version, which the second lacks.
fn second_write(trace: &Trace, at: usize, write: &Write) -> Option<Finding> {
    let replaced = |write: &Write| match &write.sent {
        Value::CopyOf(place, ..) if write.is_replace && place.fields.is_empty() => {
            Some(place.clone())
        }
        _ => None,
    };
    let object = replaced(write)?;
    let version = object.join(&VERSION);
    let is_read = matches!(trace.variables[object.variable].origin, Origin::Inside(Value::Read));
    let outdates = |(earlier, first): (usize, &Write)| {
        replaced(first).as_ref() == Some(&object)
            && matches!(first.fate, Fate::Raised)
            && !first.is_dry_run
            && trace.leads_to(earlier, at)
            && trace.touches(&version).all(|touch| touch > at)
    };
    (is_read && trace.writes().any(outdates)).then(|| {
        let name = trace.name_of(&object);
        let advice = format!(
            "was already written, which gave the object a new resourceVersion, so this write \
             conflicts with that one: keep the first reply, as in `{name} = api.replace(…).await?`"
        );
        Finding { warning: Warning::StaleWrite, span: write.span, name, advice }
    })
}

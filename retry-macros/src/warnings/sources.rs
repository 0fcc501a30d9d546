//! Traces a part of a value back through variables and assignments, to where it comes from.
//!
//! ```text
//! let mut all = live.status.conditions;              // live = api.get(name).await?
//! all.push(new);
//! json!({ "status": { "conditions": all } })
//! ```
//!
//! Its `status` has two sources: the read, at `status.conditions`, and the argument `new`. Its
//! `metadata.resource_version` has one, which is empty.

use std::collections::HashSet;

use proc_macro2::Span;

use super::trace::{Act, Answer, Change, Lasting, Mention, Origin, Trace, Value};

#[derive(Clone)]
#[expect(clippy::struct_excessive_bools, reason = "each is a separate fact about the way")]
pub struct Source<'a> {
    pub root: Root<'a>,
    /// The part of the root.
    pub path: Vec<String>,
    pub link: Link,
    /// Whether code on the way may have put something else in its place.
    pub may_be_changed: bool,
    /// Whether the code names the very field that was asked for, and not only what holds it.
    pub is_spelled_out: bool,
    pub is_in_merge: bool,
    /// Whether a number was added to it.
    pub is_counted: bool,
}

#[derive(Clone, Copy)]
pub enum Root<'a> {
    Unknown,
    Empty,
    Read(&'a Answer),
    Reply(&'a Answer),
    Cached(&'a str, Span),
    /// The index of an argument or a captured local.
    Outside(usize),
}

/// How the part follows from a source, from the closest to the loosest.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Link {
    Same,
    Derived,
    /// Other code was given both.
    Perhaps,
}

/// The sources of the part of `value` at `path`, for the step `at`.
pub fn sources<'a>(
    trace: &'a Trace,
    value: &'a Value,
    path: &[&str],
    at: usize,
) -> Vec<Source<'a>> {
    let start = Source {
        root: Root::Unknown,
        path: path.iter().map(ToString::to_string).collect(),
        link: Link::Same,
        may_be_changed: false,
        is_spelled_out: false,
        is_in_merge: false,
        is_counted: false,
    };
    let mut search =
        Search { trace, at, left: vec![(value, start)], seen: HashSet::new(), found: Vec::new() };
    while let Some((value, way)) = search.left.pop() {
        search.follow(value, way);
    }
    search.found
}

/// The source that the part is, if there is just one.
pub fn only<'a>(sources: &[Source<'a>]) -> Option<Source<'a>> {
    let mut same = sources.iter().filter(|it| it.link == Link::Same);
    same.next().filter(|_| same.next().is_none()).cloned()
}

impl Source<'_> {
    pub fn fields(&self) -> Vec<&str> {
        self.path.iter().map(String::as_str).collect()
    }

    /// The way on to the whole of something that this part follows from.
    fn through(&self, link: Link) -> Self {
        Self { path: Vec::new(), link: self.link.max(link), ..self.clone() }
    }

    /// The way on to `path` in what the code gives for a field.
    fn within(&self, path: &[String]) -> Self {
        let is_spelled_out = self.is_spelled_out || path.is_empty();
        Self { path: path.to_vec(), is_spelled_out, ..self.clone() }
    }
}

impl Root<'_> {
    pub fn is_read(self) -> bool {
        matches!(self, Self::Read(_))
    }
}

struct Search<'a> {
    trace: &'a Trace,
    at: usize,
    /// Each with the way that led to it, which has no root yet.
    left: Vec<(&'a Value, Source<'a>)>,
    /// Without this, a variable that is used twice would double the work.
    seen: HashSet<(usize, Vec<String>, Link)>,
    found: Vec<Source<'a>>,
}

impl<'a> Search<'a> {
    fn follow(&mut self, value: &'a Value, mut way: Source<'a>) {
        let root = match value {
            Value::Unknown | Value::Listed(_) => Root::Unknown,
            Value::Empty => Root::Empty,
            Value::Read(answer) => Root::Read(answer),
            Value::Reply(answer) => Root::Reply(answer),
            Value::Cached(store, span) => Root::Cached(store, *span),
            Value::MadeFrom(operands) => {
                self.left.extend(operands.iter().map(|it| (it, way.through(Link::Derived))));
                Root::Unknown
            }
            Value::CopyOf(mention) => return self.follow_place(mention, way),
            Value::Built(fields, rest) => return self.follow_built(fields, rest, way),
            Value::Field(whole, name) => {
                way.path.insert(0, name.clone());
                return self.left.push((whole, way));
            }
            Value::Merge(body) => {
                return self.left.push((body, Source { is_in_merge: true, ..way }));
            }
            Value::Counted(it) => return self.left.push((it, Source { is_counted: true, ..way })),
            Value::Either(all) => return self.left.extend(all.iter().map(|it| (it, way.clone()))),
        };
        self.found.push(Source { root, ..way });
    }

    fn follow_built(&mut self, fields: &'a [(String, Value)], rest: &'a Value, way: Source<'a>) {
        let Some((first, inner)) = way.path.split_first() else {
            let parts = fields.iter().map(|(_, field)| field).chain([rest]);
            return self.left.extend(parts.map(|it| (it, way.through(Link::Derived))));
        };
        self.left.push(match Value::among(fields, first) {
            Some(field) => (field, way.within(inner)),
            None => (rest, way),
        });
    }

    /// An assignment hides what was there before, even in a branch: it may be made in each.
    fn follow_place(&mut self, mention: &'a Mention, mut way: Source<'a>) {
        if !self.seen.insert((mention.number, way.path.clone(), way.link)) {
            return;
        }
        let Self { trace, at, .. } = *self;
        let place = mention.place.join(&way.path);
        let origin = &trace.variables[place.variable].origin;
        let is_mut = match origin {
            Origin::Outside { lasting, .. } => *lasting != Lasting::Fixed,
            Origin::Inside { is_mut, .. } => *is_mut,
        };
        let mut is_assigned = false;
        for step in (0..mention.after).rev() {
            let (target, change) = match &trace.steps[step].act {
                Act::Touch(target, change) => (target, Some(change)),
                Act::Drain { place, .. } => (place, None),
                _ => continue,
            };
            if !target.overlaps(&place) || !trace.may_lead_to(step, at) {
                continue;
            }
            match (change, place.fields.get(target.fields.len()..)) {
                (Some(Change::To(value)), Some(inner)) => {
                    let is_certain = trace.precedes(step, at);
                    way.may_be_changed |= !is_certain;
                    self.left.push((value, way.within(inner)));
                    if is_certain {
                        return;
                    }
                    is_assigned = true;
                }
                (Some(Change::To(value) | Change::Adds(value)), _) => {
                    way.may_be_changed = true;
                    self.left.push((value, way.through(Link::Derived)));
                }
                (Some(Change::Unknown(_)), _) if !is_mut => {}
                (Some(Change::Unknown(_)) | None, _) => {
                    way.may_be_changed = true;
                    // Code that is handed this very part is likely to change it.
                    if !target.fields.is_empty() {
                        self.found.push(way.through(Link::Same));
                    }
                    if let Some(Change::Unknown(given)) = change {
                        self.left.push((given, way.through(Link::Perhaps)));
                    }
                }
            }
        }
        way.path = place.fields;
        match origin {
            _ if is_assigned => self.found.push(way.through(Link::Same)),
            Origin::Inside { value, .. } => self.left.push((value, way)),
            Origin::Outside { .. } => {
                self.found.push(Source { root: Root::Outside(place.variable), ..way });
            }
        }
    }
}

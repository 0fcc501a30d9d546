//! Traces a part of a value back through variables and assignments, to where it comes from.
//!
//! ```text
//! let mut all = live.status.conditions;              // live = api.get(name).await?
//! all.push(new);
//! json!({ "status": { "conditions": all } })
//! ```
//!
//! Its `status` has two sources, which both land in `conditions`: the read's `status.conditions`, and
//! the argument `new`. Its `metadata.resource_version` has one, which is empty.

use std::collections::HashSet;
use std::slice;

use proc_macro2::Span;

use super::trace::{Act, Answer, Change, Lasting, Mention, Origin, Trace, Value};

/// The most that one body is given, in steps looked at. Branches can make the paths double again and
/// again. Public operators' functions take under a tenth of this.
const MOST_EFFORT: usize = 1_000_000;

#[derive(Clone)]
#[expect(clippy::struct_excessive_bools, reason = "each is a separate fact about the way")]
pub struct Source<'a> {
    pub root: Root<'a>,
    /// The part of the root.
    pub path: Vec<String>,
    /// Where it lands in the part that was asked for, as far as the code spells that out.
    pub lands: Vec<String>,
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
    /// An argument or a captured local.
    Outside(&'a Mention),
}

/// How the part follows from a source, from the closest to the loosest.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Link {
    Same,
    Derived,
    /// Other code was given both.
    Perhaps,
}

/// The sources of the part of `value` at `path`, for the step `at`. There are none if they take too long to find.
pub fn sources<'a>(
    trace: &'a Trace,
    value: &'a Value,
    path: &[&str],
    at: usize,
) -> Vec<Source<'a>> {
    let start = Source {
        root: Root::Unknown,
        path: path.iter().map(ToString::to_string).collect(),
        lands: Vec::new(),
        link: Link::Same,
        may_be_changed: false,
        is_spelled_out: false,
        is_in_merge: false,
        is_counted: false,
    };
    let mut search =
        Search { trace, at, left: vec![(value, start)], seen: HashSet::new(), found: Vec::new() };
    while let Some((value, way)) = search.left.pop() {
        if !search.spend(10 + way.path.len()) {
            return Vec::new();
        }
        search.follow(value, way);
    }
    if search.spend(0) { search.found } else { Vec::new() }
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

    /// The way on to the whole of something that is put at `fields` of this part.
    fn landing(&self, fields: &[String]) -> Self {
        let fields = if self.link == Link::Same { fields } else { &[] };
        Self { lands: [&self.lands, fields].concat(), ..self.through(Link::Same) }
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
    seen: HashSet<(usize, [Vec<String>; 2], Link)>,
    found: Vec<Source<'a>>,
}

impl<'a> Search<'a> {
    /// Returns whether that was within the limit.
    fn spend(&self, effort: usize) -> bool {
        self.trace.effort.set(self.trace.effort.get() + effort);
        self.trace.effort.get() <= MOST_EFFORT
    }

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
            let parts = fields.iter().map(|(name, it)| (it, way.landing(slice::from_ref(name))));
            return self.left.extend(parts.chain([(rest, way.clone())]));
        };
        self.left.push(match Value::among(fields, first) {
            Some(field) => (field, way.within(inner)),
            None => (rest, way),
        });
    }

    fn follow_place(&mut self, mention: &'a Mention, mut way: Source<'a>) {
        if !self.seen.insert((mention.number, [way.path.clone(), way.lands.clone()], way.link))
            || !self.spend(mention.after)
        {
            return;
        }
        let Self { trace, at, .. } = *self;
        let place = mention.place.join(&way.path);
        let origin = &trace.variables[place.variable].origin;
        let is_mut = match origin {
            Origin::Outside { lasting, .. } => *lasting != Lasting::Fixed,
            Origin::Inside { is_mut, .. } => *is_mut,
        };
        let mut assignments = Vec::new();
        for step in (0..mention.after).rev() {
            let (target, change) = match &trace.steps[step].act {
                Act::Touch(target, change) => (target, Some(change)),
                Act::Drain { place, .. } => (place, None),
                _ => continue,
            };
            if !target.overlaps(&place)
                || !self.spend(at.abs_diff(step))
                || !trace.may_lead_to(step, at)
            {
                continue;
            }
            let deeper = target.fields.get(place.fields.len()..).unwrap_or_default();
            match (change, place.fields.get(target.fields.len()..)) {
                (Some(Change::To(value)), Some(inner)) => {
                    let is_certain = mention.arms.starts_with(&trace.steps[step].arms);
                    way.may_be_changed |= !is_certain;
                    self.left.push((value, way.within(inner)));
                    if is_certain {
                        return;
                    }
                    assignments.push(step);
                }
                (Some(Change::To(value)), None) => {
                    way.may_be_changed = true;
                    self.left.push((value, way.landing(deeper)));
                }
                (Some(Change::Adds(value)), _) => {
                    way.may_be_changed = true;
                    self.left.push((value, way.landing(deeper).through(Link::Derived)));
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
            // Every arm may assign to it.
            _ if assignments.windows(2).any(|pair| trace.are_rivals(pair[0], pair[1])) => {
                self.found.push(way.through(Link::Same));
            }
            Origin::Inside { value, .. } => self.left.push((value, way)),
            Origin::Outside { .. } => {
                self.found.push(Source { root: Root::Outside(mention), ..way });
            }
        }
    }
}

//! What the scan found: the body's variables, and its steps in the order that they run.

use proc_macro2::Span;
use quote::ToTokens;
use syn::Type;

pub const VERSION: [&str; 2] = ["metadata", "resource_version"];

#[derive(Default)]
pub struct Trace {
    pub variables: Vec<Variable>,
    pub steps: Vec<Step>,
}

pub struct Variable {
    pub name: String,
    pub origin: Origin,
    /// Its type or initialiser.
    pub declaration: Option<Box<dyn ToTokens>>,
    /// The earlier variable that its initialiser starts from.
    pub source: Option<Place>,
}

pub enum Origin {
    /// An argument, or a local that `retry!` captures.
    Outside {
        lasting: Lasting,
        ty: Option<Box<Type>>,
    },
    Inside(Value),
}

/// What becomes of a change to a variable from outside.
#[derive(Clone, Copy, PartialEq)]
pub enum Lasting {
    /// There can be none.
    Fixed,
    /// The next attempt gets it as the caller passed it.
    PutBack,
    /// The next attempt sees it, through a `&mut` argument.
    Borrowed,
    /// The next attempt sees it, in a local that `retry!` captures.
    Captured,
}

/// A variable, or a field of one at any depth.
#[derive(Clone, PartialEq)]
pub struct Place {
    pub variable: usize,
    pub fields: Vec<String>,
}

/// What an expression is made of, as far as its syntax tells.
#[derive(Clone)]
pub enum Value {
    Unknown,
    /// An object that the server just gave.
    Read,
    /// The number tells one mention of the place from another.
    CopyOf(Place, Span, usize),
    /// The fields that are spelled out, and what gives the rest.
    Built(Vec<(String, Value)>, Box<Value>),
}

pub struct Step {
    pub act: Act,
    /// The arms, loops and closures that it is in, the outermost first.
    pub arms: Vec<Arm>,
}

#[derive(Clone, Copy, PartialEq)]
pub struct Arm {
    pub number: usize,
    /// The number of the first arm of its `if` or `match`.
    pub choice: usize,
}

pub enum Act {
    Write(Write),
    /// Any other call that writes to the server, going by its name.
    OtherWrite,
    /// The code may change the place. An assignment says to what.
    Touch(Place, Option<Value>),
    /// `into` is the place that is given the contents, if one plainly is.
    Drain {
        place: Place,
        span: Span,
        into: Option<Place>,
    },
    Drop(Place, Span),
    Await {
        /// Whether it may end the attempt with an error from the server.
        may_fail: bool,
        /// Whether it is also given a way to the server, and is not plainly a read.
        may_write: bool,
    },
    /// `return`, `break`, or a macro that may hold one.
    Exit {
        ends_attempt: bool,
    },
}

/// A `replace*` or `patch*` call.
pub struct Write {
    pub is_replace: bool,
    pub sent: Value,
    /// The last argument.
    pub span: Span,
    pub text: String,
    pub fate: Fate,
    pub is_dry_run: bool,
    /// Whether it is under a condition on the attempt's number.
    pub is_for_some_attempts: bool,
}

/// What becomes of an expression's error.
#[derive(Clone, Copy)]
pub enum Fate {
    Unknown,
    /// What follows runs only if there was none.
    Raised,
    Returned,
    /// By `let _ =` or `.ok()`.
    Ignored(Span),
    /// By `.map_err(|_| …)`.
    Replaced(Span),
}

impl Place {
    pub fn join(&self, fields: &[impl ToString]) -> Self {
        let fields = self.fields.iter().cloned().chain(fields.iter().map(ToString::to_string));
        Self { variable: self.variable, fields: fields.collect() }
    }

    /// Whether one of them is, or is inside, the other.
    pub fn overlaps(&self, other: &Self) -> bool {
        self.variable == other.variable
            && self.fields.iter().zip(&other.fields).all(|(a, b)| a == b)
    }
}

impl Trace {
    pub fn name_of(&self, place: &Place) -> String {
        let root = self.variables[place.variable].name.clone();
        place.fields.iter().fold(root, |path, field| path + "." + field)
    }

    pub fn writes(&self) -> impl Iterator<Item = (usize, &Write)> {
        self.steps.iter().enumerate().filter_map(|(index, step)| match &step.act {
            Act::Write(write) => Some((index, write)),
            _ => None,
        })
    }

    /// The steps that may change `place`.
    pub fn touches<'a>(&'a self, place: &'a Place) -> impl Iterator<Item = usize> + 'a {
        (0..self.steps.len()).filter(|&index| {
            matches!(&self.steps[index].act, Act::Touch(touched, _) if touched.overlaps(place))
        })
    }

    /// Whether `first` has always run when `second` does.
    pub fn precedes(&self, first: usize, second: usize) -> bool {
        first < second && self.steps[second].arms.starts_with(&self.steps[first].arms)
    }

    /// Whether nothing rules out a path that runs `first` and then `second`.
    pub fn may_lead_to(&self, first: usize, second: usize) -> bool {
        let (from, to) = (&self.steps[first].arms, &self.steps[second].arms);
        let are_rivals = from.iter().zip(to).any(|(a, b)| a.choice == b.choice && a != b);
        let cuts = |step: &Step| {
            matches!(step.act, Act::Exit { ends_attempt: true }) && from.starts_with(&step.arms)
        };
        first < second && !are_rivals && !self.steps[first..second].iter().any(cuts)
    }

    /// Whether some path runs `first` and then `second`. Two separate `if`s may exclude each other.
    pub fn leads_to(&self, first: usize, second: usize) -> bool {
        let (from, to) = (&self.steps[first].arms, &self.steps[second].arms);
        // An exit further in may be taken on every path, as in both arms of a `match`.
        let may_cut = |step: &Step| {
            matches!(step.act, Act::Exit { .. }) && step.arms.get(to.len()) == from.get(to.len())
        };
        self.precedes(first, second)
            || (first < second
                && from.starts_with(to)
                && !self.steps[first..second].iter().any(may_cut))
    }
}

//! What the scan found: the body's variables, and its steps in the order that they run.

use std::cell::Cell;
use std::rc::Rc;

use proc_macro2::Span;
use quote::ToTokens;
use syn::Type;

pub const VERSION: [&str; 2] = ["metadata", "resource_version"];

/// Stands among fields for any item of a list or a map. `[key]` is the one that a variable picks.
pub const ITEM: &str = "[]";

pub fn is_item(field: &str) -> bool {
    field.starts_with('[')
}

#[derive(Default)]
pub struct Trace {
    pub variables: Vec<Variable>,
    pub steps: Vec<Step>,
    /// How much tracing of values has been done.
    pub effort: Cell<usize>,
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
    Outside { lasting: Lasting, ty: Option<Box<Type>> },
    Inside {
        value: Value,
        /// Whether it is declared `mut`, or as a `&mut`.
        is_mut: bool,
    },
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
    /// `None`, `null`, a default, or what a literal leaves out.
    Empty,
    /// An object that a read just gave.
    Read(Answer),
    /// The objects that `list` just gave, through this `Api`.
    Listed(String),
    /// An object that a write just gave.
    Reply(Answer),
    /// An object from the reflector's `Store` of this name.
    Cached(String, Span),
    CopyOf(Mention),
    Field(Rc<Value>, String),
    /// The fields that are spelled out, and what gives the rest.
    Built(Rc<[(String, Value)]>, Rc<Value>),
    /// The body of a merge patch or a strategic one.
    Merge(Rc<Value>),
    /// One of these, by a branch. With none, the expression has no value or doesn't end.
    Either(Rc<[Value]>),
    /// Computed from these, in some way.
    MadeFrom(Rc<[Value]>),
    /// This, plus or minus a number.
    Counted(Rc<Value>),
}

/// An object on the server. Code that names the same one is spelled the same here.
#[derive(Clone, PartialEq)]
pub struct Object {
    pub api: String,
    pub name: String,
}

/// An object as one request gave it.
#[derive(Clone)]
pub struct Answer {
    pub object: Object,
    /// How many steps come before it.
    pub after: usize,
}

/// One use of a place.
#[derive(Clone)]
pub struct Mention {
    pub place: Place,
    pub span: Span,
    pub arms: Rc<[Arm]>,
    /// Tells it from the others.
    pub number: usize,
    /// How many steps come before it.
    pub after: usize,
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
    OtherWrite {
        /// The object that it is given, if it is `create`.
        creates: Option<Value>,
    },
    /// The code may change the place.
    Touch(Place, Change),
    /// `into` is the place that is given the contents, if one plainly is.
    Drain {
        place: Place,
        span: Span,
        into: Option<Place>,
        takes: Takes,
    },
    Drop(Place, Span),
    Await {
        /// Whether it may end the attempt with an error from the server.
        may_fail: bool,
        /// Whether it is also given a way to the server, and is not plainly a read.
        may_write: bool,
        future: Value,
    },
    /// `return`, `break`, or a macro that may hold one.
    Exit {
        ends_attempt: bool,
    },
}

pub enum Change {
    To(Value),
    /// This is put into a collection.
    Adds(Value),
    /// Other code gets hold of it, along with this.
    Unknown(Value),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Takes {
    All,
    /// Another item each time.
    Next,
    /// An item that matters only if the attempt passes it on: a certain one, or one that is dropped at once.
    Spare,
}

/// A `replace*` or `patch*` call.
pub struct Write {
    pub method: String,
    pub object: Object,
    pub sent: Value,
    /// The last argument.
    pub span: Span,
    pub text: String,
    pub fate: Fate,
    pub is_dry_run: bool,
    /// Whether it is under a condition on the attempt's number.
    pub is_for_some_attempts: bool,
    /// Whether it is in a loop that may be a retry of the body's own.
    pub may_repeat: bool,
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
    /// A branch lets go of it, and the code goes on.
    Logged(Span),
    /// A test or a branch lets go of it, and the code may return another.
    Tested(Span),
    /// It is in a variable, whose uses will tell. The number counts such variables.
    Held(usize),
}

impl Value {
    pub fn field(self, name: &str) -> Self {
        match self {
            // One item is not another, so it is no place.
            Self::CopyOf(it) if !is_item(name) => {
                Self::CopyOf(Mention { place: it.place.join(&[name]), ..it })
            }
            Self::Listed(_) if name == "items" => self,
            whole => Self::Field(whole.into(), name.to_owned()),
        }
    }

    pub fn either(values: impl IntoIterator<Item = Self>) -> Self {
        let is_none = |value: &Self| matches!(value, Self::Either(it) if it.is_empty());
        match <[_; 1]>::try_from(values.into_iter().filter(|it| !is_none(it)).collect::<Vec<_>>()) {
            Ok([only]) => only,
            Err(values) => Self::Either(values.into()),
        }
    }

    /// The field of a literal. As in `json!`, the last of a name counts.
    pub fn among<'a>(fields: &'a [(String, Self)], name: &str) -> Option<&'a Self> {
        fields
            .iter()
            .rfind(|(field, _)| field == name || (field == ITEM && is_item(name)))
            .map(|(_, value)| value)
    }

    pub fn tuple(parts: impl IntoIterator<Item = Self>) -> Self {
        let fields = parts.into_iter().enumerate().map(|(index, part)| (index.to_string(), part));
        Self::Built(fields.collect(), Self::Unknown.into())
    }

    /// An object with nothing but this, at `path`.
    pub fn nested(self, path: &[&str]) -> Self {
        path.iter().rfold(self, |inner, &key| {
            Self::Built([(key.to_owned(), inner)].into(), Self::Empty.into())
        })
    }
}

impl Write {
    pub fn is_replace(&self) -> bool {
        self.method.starts_with("replace")
    }
}

impl Place {
    pub fn join(&self, fields: &[impl ToString]) -> Self {
        let fields = self.fields.iter().cloned().chain(fields.iter().map(ToString::to_string));
        Self { variable: self.variable, fields: fields.collect() }
    }

    /// Whether one of them is, or is inside, the other.
    pub fn overlaps(&self, other: &Self) -> bool {
        let may_be_same = |(a, b): (&String, &String)| {
            a == b || a == ITEM || b == ITEM || is_item(a) != is_item(b)
        };
        self.variable == other.variable && self.fields.iter().zip(&other.fields).all(may_be_same)
    }
}

impl Trace {
    pub fn name_of(&self, place: &Place) -> String {
        let root = self.variables[place.variable].name.clone();
        let fields = place.fields.iter().take_while(|field| !is_item(field));
        fields.fold(root, |path, field| path + "." + field)
    }

    pub fn writes(&self) -> impl Iterator<Item = (usize, &Write)> {
        self.steps.iter().enumerate().filter_map(|(index, step)| match &step.act {
            Act::Write(write) => Some((index, write)),
            _ => None,
        })
    }

    /// Whether the write at `at` may fail, and the body then make it again by itself.
    pub fn has_fallback(&self, at: usize, write: &Write) -> bool {
        let is_in_branch = |later: usize| self.steps[later].arms.len() > self.steps[at].arms.len();
        let is_again = |(later, other): (usize, &Write)| {
            other.object == write.object
                && (other.method == write.method
                    || other.text == write.text
                    || (is_in_branch(later) && other.method == "patch"))
                && self.may_lead_to(at, later)
        };
        matches!(write.fate, Fate::Unknown | Fate::Logged(_) | Fate::Tested(_))
            && self.writes().any(is_again)
    }

    /// The steps that may change `place`.
    pub fn touches<'a>(&'a self, place: &'a Place) -> impl Iterator<Item = usize> + 'a {
        (0..self.steps.len()).filter(|&index| {
            matches!(&self.steps[index].act, Act::Touch(touched, _) if touched.overlaps(place))
        })
    }

    /// Whether some step takes from `place`.
    pub fn is_drained(&self, place: &Place) -> bool {
        self.steps
            .iter()
            .any(|it| matches!(&it.act, Act::Drain { place: from, .. } if from.overlaps(place)))
    }

    /// Whether `first` has always run when `second` does.
    pub fn precedes(&self, first: usize, second: usize) -> bool {
        first < second && self.steps[second].arms.starts_with(&self.steps[first].arms)
    }

    /// Whether they are in different arms of one `if` or `match`.
    pub fn are_rivals(&self, first: usize, second: usize) -> bool {
        let (from, to) = (&self.steps[first].arms, &self.steps[second].arms);
        from.iter().zip(to).any(|(a, b)| a.choice == b.choice && a != b)
    }

    /// Whether nothing rules out a path that runs `first` and then `second`.
    pub fn may_lead_to(&self, first: usize, second: usize) -> bool {
        let from = &self.steps[first].arms;
        let cuts = |step: &Step| {
            matches!(step.act, Act::Exit { ends_attempt: true }) && from.starts_with(&step.arms)
        };
        first < second
            && !self.are_rivals(first, second)
            && !self.steps[first..second].iter().any(cuts)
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

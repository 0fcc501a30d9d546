//! What a branch or a closure does with the error that it is given.

use proc_macro2::{Ident, Span, TokenStream, TokenTree};
use quote::ToTokens;
use syn::visit::{self, Visit};
use syn::{Expr, Pat, PatIdent};

use super::syntax::{LOGGING_MACROS, PANICKING_MACROS, any_word, is_one_of, untyped};
use super::trace::Fate;
use crate::options::ungroup;
use crate::tokens::{ends_in, is_punct, mentions, with_stream};

/// An arm of a `match`, or a side of an `if let` or a `let … else`.
pub struct Handler<'a> {
    /// `None` for an `else`.
    pub pat: Option<&'a Pat>,
    pub code: TokenStream,
}

/// What becomes of a conflict that meets these, in order.
pub fn fate_in<'a>(handlers: impl IntoIterator<Item = Handler<'a>>, span: Span) -> Fate {
    for Handler { pat, code } in handlers {
        match (pat.map_or(Catches::All, catches), outcome(pat, code)) {
            (Catches::None, _) | (Catches::Some, Outcome::GoesOn) => {}
            (Catches::All, Outcome::GoesOn) => return Fate::Logged(span),
            (Catches::All, Outcome::Fails) => return Fate::Tested(span),
            // It may be picking out the conflict.
            (Catches::Some, Outcome::Fails) | (_, Outcome::Keeps) => break,
        }
    }
    Fate::Unknown
}

/// Whether this is a closure that does no more with its argument than log it.
pub fn drops_its_argument(function: &Expr) -> bool {
    let Expr::Closure(closure) = ungroup(function) else { return false };
    let (argument, code) = (closure.inputs.first().map(untyped), closure.body.to_token_stream());
    match (argument, &*closure.body) {
        // A macro that gives the closure its value may be making an error, whatever its name.
        (Some(Pat::Ident(it)), Expr::Macro(_)) => !mentions(code, &it.ident),
        _ => argument.is_some() && outcome(argument, code) != Outcome::Keeps,
    }
}

/// Which of the server's errors a pattern matches.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Catches {
    None,
    Some,
    All,
}

fn catches(pat: &Pat) -> Catches {
    match pat {
        Pat::Wild(_) | Pat::Rest(_) => Catches::All,
        Pat::Ident(PatIdent { subpat: Some((_, inner)), .. }) => catches(inner),
        Pat::Ident(it) if !it.ident.to_string().starts_with(char::is_uppercase) => Catches::All,
        Pat::Guard(it) => catches(&it.pat).min(Catches::Some),
        Pat::Or(it) => it.cases.iter().map(catches).max().unwrap_or(Catches::None),
        Pat::TupleStruct(it) if ends_in(&it.path, &["Ok"]) => Catches::None,
        Pat::TupleStruct(it) if ends_in(&it.path, &["Err", "Api"]) => {
            it.elems.first().map_or(Catches::Some, catches)
        }
        _ => Catches::Some,
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Outcome {
    GoesOn,
    /// It may return an error of its own.
    Fails,
    /// It may pass the error on, or knows of conflicts.
    Keeps,
}

fn outcome(pat: Option<&Pat>, code: TokenStream) -> Outcome {
    let code = without_logs(code);
    let mut bound = Bound(Vec::new());
    pat.inspect(|pat| bound.visit_pat(pat));
    let is_loud = |word: &str| PANICKING_MACROS.contains(&word) || word.contains("Conflict");
    if bound.0.iter().any(|name| mentions(code.clone(), name)) || any_word(code.clone(), is_loud) {
        Outcome::Keeps
    } else if any_word(code, |word| word == "Err" || word == "bail" || word == "fail") {
        Outcome::Fails
    } else {
        Outcome::GoesOn
    }
}

fn without_logs(code: TokenStream) -> TokenStream {
    let mut kept = Vec::new();
    for token in code {
        match (&kept[..], token) {
            ([before @ .., TokenTree::Ident(name), bang], TokenTree::Group(_))
                if is_one_of(name, LOGGING_MACROS) && is_punct(Some(bang), '!') =>
            {
                kept.truncate(before.len());
            }
            (_, TokenTree::Group(it)) => {
                kept.push(with_stream(&it, without_logs(it.stream())).into());
            }
            (_, token) => kept.push(token),
        }
    }
    kept.into_iter().collect()
}

/// The variables of a pattern.
struct Bound(Vec<Ident>);

impl Visit<'_> for Bound {
    fn visit_pat_ident(&mut self, pat: &PatIdent) {
        self.0.push(pat.ident.clone());
        visit::visit_pat_ident(self, pat);
    }
}

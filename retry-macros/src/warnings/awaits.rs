//! The part of the scan that knows whether an await may fail, and whether it may write.

use std::iter::successors;

use proc_macro2::TokenStream;
use quote::ToTokens;
use syn::visit::{self, Visit};
use syn::{Expr, ExprMethodCall};

use super::names::Names;
use super::scan::Scan;
use super::syntax::{LISTS, OTHER_READS, READS, any_word, is_kubes_word, is_one_of};
use super::trace::{Act, Fate, Place, Value};

impl Scan {
    pub fn awaited(&mut self, future: &Expr, value: Value, fate: Fate) {
        let (is_channel, is_read) = match future {
            Expr::MethodCall(ExprMethodCall { method, args, .. }) => (
                method == "send" && args.len() == 1,
                [READS, LISTS, OTHER_READS].iter().any(|names| is_one_of(method, names)),
            ),
            _ => (false, false),
        };
        let may_fail =
            !is_channel && matches!(fate, Fate::Raised | Fate::Returned | Fate::Replaced(_));
        let may_write = may_fail && !is_read && self.is_given_a_client(future);
        self.note(Act::Await { may_fail, may_write, future: value });
    }

    /// Notes that a write goes through `receiver`, and so through what that was made from.
    pub fn writes_through(&mut self, receiver: &Expr) {
        for Use { place, .. } in uses_in(&mut self.names, receiver) {
            self.clients.extend(lineage(&self.names, place));
        }
    }

    fn is_given_a_client(&mut self, future: &Expr) -> bool {
        let uses = uses_in(&mut self.names, future);
        any_word(future.to_token_stream(), is_client)
            || uses.iter().any(|it| self.holds_client(&it.place) || self.may_hold_client(it))
    }

    fn holds_client(&self, place: &Place) -> bool {
        self.clients.iter().any(|client| client.overlaps(place))
            || (!self.is_answer(place) && any_word(self.declaration(place), is_client))
    }

    /// `self` and the context may, and so may a part of them that is handed to other code.
    fn may_hold_client(&self, Use { place, is_receiver }: &Use) -> bool {
        let is_drained = |it: &Place| {
            self.steps
                .iter()
                .any(|step| matches!(&step.act, Act::Drain { place, .. } if place == it))
        };
        let mut lineage = lineage(&self.names, place.clone())
            .take_while(|it| !self.is_answer(it) && !is_drained(it));
        lineage.any(|it| {
            ["self", "ctx", "context"].contains(&&*self.names.variables[it.variable].name)
                && (it.fields.is_empty() || !is_receiver)
        })
    }

    /// What was awaited is the server's answer.
    fn is_answer(&self, place: &Place) -> bool {
        any_word(self.declaration(place), |word| word == "await")
    }

    fn declaration(&self, place: &Place) -> TokenStream {
        self.names.variables[place.variable].declaration.to_token_stream()
    }
}

fn is_client(word: &str) -> bool {
    is_kubes_word(word) || ["client", "recorder"].iter().any(|it| word.eq_ignore_ascii_case(it))
}

/// `place`, what it was made from, and so on.
fn lineage(names: &Names, place: Place) -> impl Iterator<Item = Place> {
    successors(Some(place), |it| names.variables[it.variable].source.clone())
}

struct Use {
    place: Place,
    is_receiver: bool,
}

fn uses_in(names: &mut Names, expr: &Expr) -> Vec<Use> {
    struct Uses<'a>(&'a mut Names, Vec<Use>);

    impl Uses<'_> {
        fn note(&mut self, expr: &Expr, is_receiver: bool) {
            match (self.0.place(expr), expr) {
                (Some(place), _) => self.1.push(Use { place, is_receiver }),
                (None, Expr::MethodCall(call)) => {
                    self.note(&call.receiver, true);
                    call.args.iter().for_each(|arg| self.visit_expr(arg));
                }
                (None, _) => visit::visit_expr(self, expr),
            }
        }
    }

    impl Visit<'_> for Uses<'_> {
        fn visit_expr(&mut self, expr: &Expr) {
            self.note(expr, false);
        }
    }

    let mut uses = Uses(names, Vec::new());
    uses.visit_expr(expr);
    uses.1
}

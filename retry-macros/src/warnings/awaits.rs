//! The part of the scan that knows whether an await may fail, and whether it may write.

use std::iter::successors;

use quote::ToTokens;
use syn::visit::{self, Visit};
use syn::{Expr, ExprMethodCall};

use super::scan::Scan;
use super::syntax::{OTHER_READS, READS, any_word, is_kubes_word, is_one_of};
use super::trace::{Act, Fate, Place};
use super::values::Names;

impl Scan<'_> {
    pub fn awaited(&mut self, future: &Expr, fate: Fate) {
        let (is_channel, is_read) = match future {
            Expr::MethodCall(ExprMethodCall { method, args, .. }) => (
                method == "send" && args.len() == 1,
                is_one_of(method, READS) || is_one_of(method, OTHER_READS),
            ),
            _ => (false, false),
        };
        let may_fail = !is_channel && !matches!(fate, Fate::Unknown | Fate::Ignored(_));
        let may_write = may_fail && !is_read && self.is_given_a_client(future);
        self.note(Act::Await { may_fail, may_write });
    }

    /// Notes that a write goes through `receiver`, and so through what that was made from.
    pub fn writes_through(&mut self, receiver: &Expr) {
        for place in places_in(&mut self.names, receiver) {
            let source = |it: &Place| self.names.variables[it.variable].source.clone();
            self.clients.extend(successors(Some(place), source));
        }
    }

    fn is_given_a_client(&mut self, future: &Expr) -> bool {
        let is_client = |word: &str| is_kubes_word(word) || word.eq_ignore_ascii_case("client");
        let holds_client = |place: &Place, scan: &Self| {
            let declaration = scan.names.variables[place.variable].declaration.to_token_stream();
            // What was awaited is the server's answer.
            let is_answer = any_word(declaration.clone(), |word| word == "await");
            scan.clients.iter().any(|client| client.overlaps(place))
                || (!is_answer && any_word(declaration, is_client))
        };
        any_word(future.to_token_stream(), is_client)
            || places_in(&mut self.names, future).iter().any(|place| holds_client(place, self))
    }
}

fn places_in(names: &mut Names, expr: &Expr) -> Vec<Place> {
    struct Places<'a>(&'a mut Names, Vec<Place>);

    impl Visit<'_> for Places<'_> {
        fn visit_expr(&mut self, expr: &Expr) {
            match self.0.place(expr) {
                Some(place) => self.1.push(place),
                None => visit::visit_expr(self, expr),
            }
        }
    }

    let mut places = Places(names, Vec::new());
    places.visit_expr(expr);
    places.1
}

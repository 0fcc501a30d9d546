//! The part of the scan that knows what takes from a collection or an `Option`, and where that goes.

use proc_macro2::Span;
use quote::ToTokens;
use syn::{Expr, ExprMethodCall};

use super::scan::Scan;
use super::syntax::{LENDING, POPPING, REMOVING, SAME_OBJECT, any_word, is_one_of};
use super::trace::{Act, Fate, Lasting, Origin, Takes};
use crate::function::types::wraps_exclusive;
use crate::tokens::compact;

impl Scan {
    /// Whether `source` is plainly a `&mut`.
    pub fn is_lent(&mut self, source: &Expr) -> bool {
        let origin = self.names.place(source).map(|it| &self.names.variables[it.variable].origin);
        match (source, origin) {
            (Expr::Reference(borrow), _) => borrow.mutability.is_some(),
            (Expr::Path(_), Some(Origin::Outside { lasting, .. })) => *lasting == Lasting::Borrowed,
            _ => false,
        }
    }

    /// Notes that `source` is taken from, if it is a place itself, and not a clone or a borrow of one.
    pub fn drain(&mut self, source: &Expr, span: Span, takes: Takes) -> bool {
        let is_copy = |word: &str| SAME_OBJECT.contains(&word) || LENDING.contains(&word);
        let is_copy = any_word(source.to_token_stream(), is_copy);
        let Some(place) = self.names.place(source).filter(|_| !is_copy) else { return false };
        // Each attempt gets an `Option<&mut T>` of its own.
        let is_renewed = place.fields.is_empty()
            && matches!(&self.names.variables[place.variable].origin, Origin::Outside { ty: Some(ty), .. }
                if wraps_exclusive(ty) && !compact(ty).contains("Pin<"));
        if !is_renewed {
            self.note(Act::Drain { place, span, into: None, takes });
        }
        !is_renewed
    }

    /// Notes that what was drained from the step `since` on goes into `target`.
    pub fn pour(&mut self, since: usize, target: &Expr) {
        let target = self.names.place(target);
        for step in &mut self.steps[since..] {
            if let Act::Drain { into, .. } = &mut step.act {
                into.clone_from(&target);
            }
        }
    }
}

/// What the method takes out of its receiver. An iterator's `take` has an argument.
pub fn takes(ExprMethodCall { method, args, .. }: &ExprMethodCall, fate: Fate) -> Option<Takes> {
    if method == "drain" {
        Some(Takes::All)
    } else if is_one_of(method, POPPING) {
        Some(if matches!(fate, Fate::Ignored(_)) { Takes::Spare } else { Takes::Next })
    } else {
        let removes = is_one_of(method, REMOVING) && args.len() == 1;
        (removes || (method == "take" && args.is_empty())).then_some(Takes::Spare)
    }
}

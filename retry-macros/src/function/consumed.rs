//! An argument that the first attempt would use up, where the signature shows that it isn't `Clone`.
//!
//! The borrow checker refuses these too, but its message is about the generated code.

use proc_macro2::{Group, Ident, Span, TokenTree};
use syn::parse::Parser;
use syn::visit::{self, Visit};
use syn::{
    Block, Error, Expr, Generics, Item, Local, Macro, PatIdent, Result, Type, TypeParamBound,
    WherePredicate,
};

use super::types::ungroup;
use super::{Binding, Passing};
use crate::tokens::{self, compact, ends_in, is_punct, is_word};

/// Traits whose methods take `self`. None of these has `Clone` as a supertrait, as any other might.
const CONSUMING: &[&str] =
    &["FnOnce", "AsyncFnOnce", "Into", "TryInto", "IntoIterator", "Future", "IntoFuture"];

const MARKERS: &[&str] = &["Send", "Sync", "Unpin", "Sized", "Debug", "Display", "AsRef"];

pub fn check(generics: &Generics, bindings: &[Binding], code: &Group) -> Result<()> {
    for Binding { name, ty, passing, .. } in bindings {
        let ty = ty.as_ref().filter(|_| *passing == Passing::Owned);
        let Some(bound) = ty.and_then(|ty| consuming_bound(ty, generics)) else {
            continue;
        };
        let Some(span) = first_move(name, code) else { continue };
        let fix = match &*bound {
            "FnOnce" => "take an `Fn` or an `FnMut`, or add `+ Clone` to its bound",
            "AsyncFnOnce" => "take an `AsyncFn` or an `AsyncFnMut`, or add `+ Clone` to its bound",
            "Future" | "IntoFuture" => "take a closure that makes the future",
            _ => "add `+ Clone` to its bound, or convert it first and use `retry!`",
        };
        let message = format!(
            "this uses up `{name}`, which isn't `Clone`, so the next attempt would have none: {fix}"
        );
        return Err(Error::new(span, message));
    }
    Ok(())
}

/// The one of [`CONSUMING`] that `ty` is bound by, if all its bounds are in sight and known.
fn consuming_bound(ty: &Type, generics: &Generics) -> Option<String> {
    let bounds: Vec<_> = match ungroup(ty) {
        Type::ImplTrait(it) => it.bounds.iter().collect(),
        Type::Path(it) if it.qself.is_none() => {
            let param = generics.type_params().find(|param| it.path.is_ident(&param.ident))?;
            let predicates = generics.where_clause.iter().flat_map(|clause| &clause.predicates);
            let more = predicates.filter_map(|predicate| match predicate {
                WherePredicate::Type(it) if compact(&it.bounded_ty) == compact(ty) => {
                    Some(&it.bounds)
                }
                _ => None,
            });
            param.bounds.iter().chain(more.flatten()).collect()
        }
        _ => return None,
    };
    let mut consuming = None;
    for bound in bounds {
        let name = match bound {
            TypeParamBound::Trait(it) => it.path.segments.last()?.ident.to_string(),
            TypeParamBound::Lifetime(_) => continue,
            _ => return None,
        };
        if CONSUMING.contains(&&*name) {
            consuming = Some(name);
        } else if !MARKERS.contains(&&*name) {
            return None;
        }
    }
    consuming
}

/// Where the code plainly moves the variable, before any pattern takes its name.
fn first_move(name: &Ident, code: &Group) -> Option<Span> {
    let mut search = Search { name, is_shadowed: false, found: None };
    for stmt in &Block::parse_within.parse2(code.stream()).ok()? {
        search.visit_stmt(stmt);
    }
    search.found
}

struct Search<'a> {
    name: &'a Ident,
    is_shadowed: bool,
    found: Option<Span>,
}

impl Search<'_> {
    fn moves(&mut self, expr: &Expr) {
        let Expr::Path(it) = expr else { return };
        if let (Some(name), false) = (it.path.get_ident(), self.is_shadowed) {
            self.found = self.found.or((name == self.name).then(|| name.span()));
        }
    }
}

impl Visit<'_> for Search<'_> {
    fn visit_item(&mut self, _: &Item) {}

    fn visit_pat_ident(&mut self, pat: &PatIdent) {
        self.is_shadowed |= pat.ident == *self.name;
        visit::visit_pat_ident(self, pat);
    }

    fn visit_macro(&mut self, mac: &Macro) {
        if !ends_in(&mac.path, &["json", "format", "vec"]) {
            return;
        }
        tokens::any(mac.tokens.clone(), &mut |token| {
            let Some(TokenTree::Ident(name)) = token.at(0) else { return false };
            if name == self.name && token.is_variable() && !self.is_shadowed {
                // Any other use may be a closure's parameter.
                self.is_shadowed = !is_punct(token.at(1), '.');
                if !self.is_shadowed && is_word(token.at(2), "into") {
                    self.found.get_or_insert(name.span());
                }
            }
            false
        });
    }

    fn visit_local(&mut self, local: &Local) {
        local.init.iter().for_each(|init| self.visit_local_init(init));
        self.visit_pat(&local.pat);
    }

    fn visit_expr(&mut self, expr: &Expr) {
        match expr {
            Expr::Call(it) => it.args.iter().chain([&*it.func]).for_each(|it| self.moves(it)),
            Expr::MethodCall(it) => {
                let consumes =
                    ["into", "try_into", "into_iter"].iter().any(|name| it.method == name);
                let receiver = consumes.then_some(&*it.receiver);
                it.args.iter().chain(receiver).for_each(|it| self.moves(it));
            }
            Expr::Await(it) => self.moves(&it.base),
            Expr::ForLoop(it) => self.moves(&it.expr),
            _ => {}
        }
        visit::visit_expr(self, expr);
    }
}

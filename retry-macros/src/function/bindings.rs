//! The variables that the code to retry takes from outside, and how each attempt gets them.
//!
//! It goes by syntax where that is enough, and leaves the rest to the runtime's `argument` module:
//!
//! ```text
//! async fn f(api: &Api<K>, out: &mut u8, name: String, unused: Guard)
//!            Fixed         Exclusive     Owned         left alone
//! ```
//!
//! `name` becomes `mut name`, so that the loop can put a clone back. `unused` is not in the body, so
//! it is never cloned, and is dropped when it was before.

use proc_macro2::Group;
use quote::ToTokens;
use syn::visit_mut::{self, VisitMut};
use syn::{
    Attribute, Expr, FnArg, Ident, Local, Pat, PatIdent, PatReference, Receiver, ReceiverKind,
    Signature, Stmt, Token, Type, parse_quote,
};

use super::types::{is_primitive, is_shared_borrow, moved_by, ungroup, wraps_exclusive};
use super::wrappers::is_renamed_receiver;
use super::{Body, output};
use crate::tokens::{compact, mentions};

#[derive(Clone)]
pub struct Binding {
    pub name: Ident,
    pub cfgs: Vec<Attribute>,
    pub ty: Option<Type>,
    pub passing: Passing,
    /// Whether the user may assign to it.
    pub declared_mut: bool,
    /// Whether it is `mut` by the time the loop starts.
    pub is_mut: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Passing {
    /// No attempt can change it, so it is used as it is.
    Fixed,
    /// A `&mut T` that the result may borrow from, so it is used as it is, and only to read.
    Returned,
    /// A `&mut T`, borrowed anew by each attempt.
    Exclusive,
    /// A `Pin<&mut T>` or `Option<&mut T>`, borrowed anew by each attempt.
    WrappedExclusive,
    /// Cloned or lent, as the runtime finds by its type.
    Owned,
    /// A `mut name: &T` or the like. Each attempt moves it to a new variable, which can hold a shorter borrow.
    OwnedBorrow,
    /// `ref name`: owned, and shown to the attempt through `&`.
    OwnedAsRef,
    /// `ref mut name`: owned, and shown to the attempt through `&mut`.
    OwnedAsMut,
}

/// Also rewrites the parameters that need it, in ways that callers can't see.
pub fn collect(sig: &mut Signature, body: &mut Body, output: Option<&Type>) -> Vec<Binding> {
    let (code, is_async) = (&body.code, sig.asyncness.is_some());
    let mut collector = Collector { code, output, is_async, bindings: Vec::new() };
    for input in &mut sig.inputs {
        match input {
            FnArg::Receiver(receiver) => collector.receiver(receiver),
            FnArg::Typed(param) => collector.parameter(&param.attrs, &mut param.pat, &param.ty),
        }
    }
    for local in &body.prelude {
        collector.local(&mut local.clone(), false);
    }
    for local in &mut body.arguments {
        collector.local(local, true);
    }
    let Collector { mut bindings, .. } = collector;
    // The rest are left alone, so a guard lives as long as it did, and nothing unused is cloned.
    bindings.retain(|binding| {
        matches!(binding.passing, Passing::Fixed | Passing::Returned)
            || mentions(body.code.stream(), &binding.name)
    });
    bindings
}

struct Collector<'a> {
    code: &'a Group,
    output: Option<&'a Type>,
    is_async: bool,
    bindings: Vec<Binding>,
}

impl Collector<'_> {
    fn receiver(&mut self, receiver: &mut Receiver) {
        let ty = match &receiver.kind {
            ReceiverKind::Reference(_, lifetime, mutability) => {
                parse_quote!(& #lifetime #mutability Self)
            }
            ReceiverKind::Typed(_, ty) => (**ty).clone(),
            _ => parse_quote!(Self),
        };
        let mut binding = self.binding(
            receiver.self_token.into(),
            &receiver.attrs,
            Some(ty),
            receiver.mutability.is_some(),
        );
        self.make_mut(&mut binding, &mut receiver.mutability);
        self.bindings.push(binding);
    }

    fn parameter(&mut self, attrs: &[Attribute], pat: &mut Pat, ty: &Type) {
        let is_whole = matches!(pat, Pat::Ident(PatIdent { subpat: None, .. }));
        let moved = moved_by(pat, Some(ty));
        let by_value = !matches!(ungroup(ty), Type::Reference(_));
        for_each_binding(pat, |ident, behind_reference| {
            let mut binding = if ident.by_ref.is_none() {
                self.binding(
                    ident.ident.clone(),
                    attrs,
                    is_whole.then(|| ty.clone()),
                    ident.mutability.is_some(),
                )
            } else if self.is_async
                && by_value
                && !behind_reference
                && (is_whole || ident.mutability.is_some())
            {
                // The value is taken in its place, or a change through it would outlast the attempt.
                let passing = if ident.mutability.is_some() {
                    Passing::OwnedAsMut
                } else {
                    Passing::OwnedAsRef
                };
                let binding = self.binding(ident.ident.clone(), attrs, None, false);
                if !mentions(self.code.stream(), &ident.ident) {
                    return;
                }
                (ident.by_ref, ident.mutability) = (None, Some(<Token![mut]>::default()));
                Binding { passing, is_mut: true, ..binding }
            } else {
                self.by_ref(ident, attrs, !by_value || behind_reference)
            };
            if self.is_async && ident.by_ref.is_none() && moved.contains(&ident.ident) {
                self.make_mut(&mut binding, &mut ident.mutability);
            }
            self.bindings.push(binding);
        });
    }

    fn local(&mut self, local: &mut Local, may_rewrite: bool) {
        let moved_type = self.type_of_moved(local);
        let (pat, ty) = match &mut local.pat {
            Pat::Type(typed) => (&mut *typed.pat, Some((*typed.ty).clone())),
            pat => (pat, moved_type),
        };
        let moved = moved_by(pat, ty.as_ref());
        let ty = ty.filter(|_| matches!(pat, Pat::Ident(_)));
        for_each_binding(pat, |ident, behind_reference| {
            let mut binding = match ident.by_ref {
                None => self.binding(
                    ident.ident.clone(),
                    &local.attrs,
                    ty.clone(),
                    ident.mutability.is_some(),
                ),
                Some(_) => self.by_ref(ident, &local.attrs, behind_reference),
            };
            if may_rewrite && ident.by_ref.is_none() && moved.contains(&ident.ident) {
                self.make_mut(&mut binding, &mut ident.mutability);
            }
            let cfgs = |binding: &Binding| {
                binding.cfgs.iter().map(|cfg| cfg.to_token_stream().to_string()).collect::<String>()
            };
            let shadows = |old: &Binding| {
                old.name == binding.name
                    || (old.name == "self" && is_renamed_receiver(&binding.name))
            };
            self.bindings.retain(|old| {
                !shadows(old) || (!binding.cfgs.is_empty() && cfgs(old) != cfgs(&binding))
            });
            self.bindings.push(binding);
        });
    }

    /// The type in `let new = old;`, or in `let new = { let old = old; old };`.
    fn type_of_moved(&self, local: &Local) -> Option<Type> {
        let mut init = &*local.init.as_ref()?.expr;
        if let Expr::Block(block) = init {
            let [Stmt::Local(inner), Stmt::Expr(tail, None)] = &block.block.stmts[..] else {
                return None;
            };
            let source = &inner.init.as_ref()?.expr;
            let is_same = compact(&inner.pat) == compact(tail) && compact(source) == compact(tail);
            init = is_same.then_some(tail)?;
        }
        let Expr::Path(path) = init else { return None };
        let mut known = self.bindings.iter().filter(|binding| path.path.is_ident(&binding.name));
        // Two of one name differ by `#[cfg]`, and may differ in type.
        known.next().filter(|_| known.next().is_none())?.ty.clone()
    }

    /// A `ref` or `ref mut` whose pattern stays as it is.
    fn by_ref(&self, ident: &PatIdent, attrs: &[Attribute], borrows_from_caller: bool) -> Binding {
        let binding = self.binding(ident.ident.clone(), attrs, None, false);
        match ident.mutability {
            None => Binding { passing: Passing::Fixed, ..binding },
            Some(_) if borrows_from_caller => Binding { passing: Passing::Exclusive, ..binding },
            // It points into a value that can't be put back. As a `mut` binding it is only lent.
            Some(_) => Binding { declared_mut: true, ..binding },
        }
    }

    fn binding(&self, name: Ident, attrs: &[Attribute], ty: Option<Type>, is_mut: bool) -> Binding {
        let cfgs = attrs.iter().filter(|attr| attr.path().is_ident("cfg")).cloned().collect();
        // A renamed `&mut self` is a `mut` binding, but users can't assign to it.
        let assignable =
            is_mut && !(is_renamed_receiver(&name) && matches!(ty, Some(Type::Reference(_))));
        let passing = match ty.as_ref().map(|ty| self.passing(ungroup(ty), assignable)) {
            Some(Passing::OwnedBorrow) if name == "self" => Passing::Owned,
            passing => passing.unwrap_or(Passing::Owned),
        };
        Binding { name, cfgs, ty, passing, declared_mut: is_mut, is_mut }
    }

    fn passing(&self, ty: &Type, assignable: bool) -> Passing {
        match ty {
            Type::Reference(reference) if reference.mutability.is_some() => {
                // Borrowing it anew would make the result an exclusive borrow, which a loop can't return.
                let is_returned =
                    self.output.is_some_and(|it| output::borrows(it, reference.lifetime.as_ref()));
                if is_returned && !assignable { Passing::Returned } else { Passing::Exclusive }
            }
            _ if wraps_exclusive(ty) => Passing::WrappedExclusive,
            _ if !assignable && (matches!(ty, Type::Reference(_)) || is_primitive(ty)) => {
                Passing::Fixed
            }
            _ if assignable && is_shared_borrow(ty) => Passing::OwnedBorrow,
            _ => Passing::Owned,
        }
    }

    /// A `mut` where the variable is declared keeps the order in which arguments are dropped.
    fn make_mut(&self, binding: &mut Binding, mutability: &mut Option<Token![mut]>) {
        if !matches!(binding.passing, Passing::Fixed | Passing::Returned | Passing::Exclusive)
            && mentions(self.code.stream(), &binding.name)
        {
            mutability.get_or_insert_default();
            binding.is_mut = true;
        }
    }
}

/// Calls `visit` with each variable that `pat` binds, and whether it is under a `&` pattern.
fn for_each_binding(pat: &mut Pat, visit: impl FnMut(&mut PatIdent, bool)) {
    struct Walk<F> {
        visit: F,
        behind_reference: bool,
    }

    impl<F: FnMut(&mut PatIdent, bool)> VisitMut for Walk<F> {
        fn visit_pat_reference_mut(&mut self, pat: &mut PatReference) {
            let outer = std::mem::replace(&mut self.behind_reference, true);
            visit_mut::visit_pat_reference_mut(self, pat);
            self.behind_reference = outer;
        }

        fn visit_pat_ident_mut(&mut self, pat: &mut PatIdent) {
            let is_unit_struct =
                pat.mutability.is_none() && pat.ident.to_string().starts_with(char::is_uppercase);
            if !is_unit_struct {
                (self.visit)(pat, self.behind_reference);
            }
            visit_mut::visit_pat_ident_mut(self, pat);
        }
    }

    Walk { visit, behind_reference: false }.visit_pat_mut(pat);
}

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

use quote::ToTokens;
use syn::visit_mut::{self, VisitMut};
use syn::{
    Attribute, Expr, FnArg, GenericArgument, Ident, Local, Pat, PatIdent, PatReference,
    PathArguments, Receiver, ReceiverKind, Signature, Token, Type, parse_quote,
};

use super::wrappers::is_renamed_receiver;
use super::{Body, output};
use crate::tokens::mentions;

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
    /// A `&mut T`, borrowed anew by each attempt.
    Exclusive,
    /// A `Pin<&mut T>` or `Option<&mut T>`, borrowed anew by each attempt.
    WrappedExclusive,
    /// Cloned or lent, as the runtime finds by its type.
    Owned,
    /// `ref name`: owned, and shown to the attempt through `&`.
    OwnedAsRef,
    /// `ref mut name`: owned, and shown to the attempt through `&mut`.
    OwnedAsMut,
}

/// Also rewrites the parameters that need it, in ways that callers can't see.
pub fn collect(sig: &mut Signature, body: &Body, output: Option<&Type>) -> Vec<Binding> {
    let mut collector =
        Collector { body, output, is_async: sig.asyncness.is_some(), bindings: Vec::new() };
    for input in &mut sig.inputs {
        match input {
            FnArg::Receiver(receiver) => collector.receiver(receiver),
            FnArg::Typed(param) => collector.parameter(&param.attrs, &mut param.pat, &param.ty),
        }
    }
    for local in &body.prelude {
        collector.local(local);
    }
    let Collector { mut bindings, .. } = collector;
    // The rest are left alone, so a guard lives as long as it did, and nothing unused is cloned.
    bindings.retain(|binding| {
        binding.passing == Passing::Fixed || mentions(body.code.stream(), &binding.name)
    });
    bindings
}

struct Collector<'a> {
    body: &'a Body,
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
                if !mentions(self.body.code.stream(), &ident.ident) {
                    return;
                }
                (ident.by_ref, ident.mutability) = (None, Some(<Token![mut]>::default()));
                Binding { passing, is_mut: true, ..binding }
            } else {
                self.by_ref(ident, attrs, !by_value || behind_reference)
            };
            if is_whole && self.is_async {
                self.make_mut(&mut binding, &mut ident.mutability);
            }
            self.bindings.push(binding);
        });
    }

    fn local(&mut self, local: &Local) {
        let (mut pat, ty) = match &local.pat {
            Pat::Type(typed) => ((*typed.pat).clone(), Some((*typed.ty).clone())),
            pat => (pat.clone(), None),
        };
        let is_whole = matches!(pat, Pat::Ident(_));
        let ty = ty.or_else(|| self.type_of_moved(local)).filter(|_| is_whole);
        for_each_binding(&mut pat, |ident, behind_reference| {
            let binding = match ident.by_ref {
                None => self.binding(
                    ident.ident.clone(),
                    &local.attrs,
                    ty.clone(),
                    ident.mutability.is_some(),
                ),
                Some(_) => self.by_ref(ident, &local.attrs, behind_reference),
            };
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

    /// The type in `let new = old;`.
    fn type_of_moved(&self, local: &Local) -> Option<Type> {
        let Expr::Path(path) = &*local.init.as_ref()?.expr else { return None };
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
        let passing =
            ty.as_ref().map_or(Passing::Owned, |ty| self.passing(ungroup(ty), assignable));
        Binding { name, cfgs, ty, passing, declared_mut: is_mut, is_mut }
    }

    fn passing(&self, ty: &Type, assignable: bool) -> Passing {
        match ty {
            Type::Reference(reference) if reference.mutability.is_some() => {
                // Borrowing it anew would make the result an exclusive borrow, which a loop can't return.
                let is_returned =
                    self.output.is_some_and(|it| output::borrows(it, reference.lifetime.as_ref()));
                if is_returned && !assignable { Passing::Fixed } else { Passing::Exclusive }
            }
            _ if wraps_exclusive(ty) => Passing::WrappedExclusive,
            _ if !assignable && (matches!(ty, Type::Reference(_)) || is_primitive(ty)) => {
                Passing::Fixed
            }
            _ => Passing::Owned,
        }
    }

    /// A `mut` in the signature keeps the order in which arguments are dropped.
    fn make_mut(&self, binding: &mut Binding, mutability: &mut Option<Token![mut]>) {
        if !matches!(binding.passing, Passing::Fixed | Passing::Exclusive)
            && mentions(self.body.code.stream(), &binding.name)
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

fn ungroup(ty: &Type) -> &Type {
    match ty {
        Type::Group(group) => ungroup(&group.elem),
        Type::Paren(paren) => ungroup(&paren.elem),
        _ => ty,
    }
}

fn wraps_exclusive(ty: &Type) -> bool {
    let Type::Path(path) = ty else { return false };
    let Some(last) = path.path.segments.last() else { return false };
    let PathArguments::AngleBracketed(generics) = &last.arguments else { return false };
    let Some(GenericArgument::Type(inner)) = generics.args.first() else { return false };
    (last.ident == "Pin" || last.ident == "Option")
        && matches!(ungroup(inner), Type::Reference(it) if it.mutability.is_some())
}

fn is_primitive(ty: &Type) -> bool {
    const NAMES: [&str; 14] = [
        "bool", "char", "f32", "f64", "i8", "i16", "i32", "i64", "isize", "u8", "u16", "u32",
        "u64", "usize",
    ];
    matches!(ty, Type::Path(path) if NAMES.iter().any(|name| path.path.is_ident(name)))
}

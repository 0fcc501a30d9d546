//! What one attempt returns.

use quote::ToTokens;
use syn::visit::{self, Visit};
use syn::visit_mut::{self, VisitMut};
use syn::{
    AssocType, Error, GenericArgument, Lifetime, PathArguments, PathSegment, Result, ReturnType,
    Signature, Type, TypeReference, parse_quote,
};

/// The type, as it can be written inside the body. `None` if an alias of a future hides it.
///
/// Whether it is a `Result` is left to the compiler, which sees through aliases.
pub fn of_attempt(sig: &Signature) -> Result<Option<Type>> {
    let no_result = |at: &dyn ToTokens| {
        let name = &sig.ident;
        Error::new_spanned(
            at,
            format!("`{name}` must return a `Result`, so that a conflict can be seen"),
        )
    };
    let ReturnType::Type(_, declared) = &sig.output else { return Err(no_result(&sig.ident)) };
    let mut future = FutureOutput(None);
    if sig.asyncness.is_some() {
        future.0 = Some(declared);
    } else {
        future.visit_type(declared);
    }
    match future.0 {
        Some(unit @ Type::Tuple(tuple)) if tuple.elems.is_empty() => Err(no_result(unit)),
        output => Ok(output.cloned().map(|mut output| {
            InferImplTrait.visit_type_mut(&mut output);
            output
        })),
    }
}

/// Whether `output` may borrow from an argument that has this lifetime.
pub fn borrows(output: &Type, lifetime: Option<&Lifetime>) -> bool {
    let mut search = Borrows { lifetime, found: false };
    search.visit_type(output);
    search.found
}

struct FutureOutput<'a>(Option<&'a Type>);

impl<'a> Visit<'a> for FutureOutput<'a> {
    fn visit_path_segment(&mut self, segment: &'a PathSegment) {
        let PathArguments::AngleBracketed(generics) = &segment.arguments else { return };
        let is_boxed = segment.ident == "BoxFuture" || segment.ident == "LocalBoxFuture";
        match generics.args.iter().collect::<Vec<_>>()[..] {
            [GenericArgument::AssocType(AssocType { ty, .. })] if segment.ident == "Future" => {
                self.0 = Some(ty);
            }
            // The `BoxFuture` of the futures crate. One with no lifetime may be the user's own.
            [GenericArgument::Lifetime(_), GenericArgument::Type(ty)] if is_boxed => {
                self.0 = Some(ty);
            }
            _ if segment.ident == "Pin" || segment.ident == "Box" => {
                visit::visit_path_segment(self, segment);
            }
            _ => {}
        }
    }
}

struct InferImplTrait;

impl VisitMut for InferImplTrait {
    fn visit_type_mut(&mut self, ty: &mut Type) {
        match ty {
            Type::ImplTrait(_) => *ty = parse_quote!(_),
            _ => visit_mut::visit_type_mut(self, ty),
        }
    }
}

struct Borrows<'a> {
    lifetime: Option<&'a Lifetime>,
    found: bool,
}

impl Visit<'_> for Borrows<'_> {
    fn visit_type_reference(&mut self, reference: &TypeReference) {
        self.found |= reference.lifetime.is_none();
        visit::visit_type_reference(self, reference);
    }

    fn visit_lifetime(&mut self, lifetime: &Lifetime) {
        self.found |= lifetime.ident == "_" || Some(lifetime) == self.lifetime;
    }
}

//! What the spelling of an argument's type tells.

use syn::{GenericArgument, Ident, Pat, PathArguments, Type};

pub fn ungroup(ty: &Type) -> &Type {
    match ty {
        Type::Group(group) => ungroup(&group.elem),
        Type::Paren(paren) => ungroup(&paren.elem),
        _ => ty,
    }
}

/// The last name of a path, and its first type argument.
pub fn named(ty: &Type) -> Option<(&Ident, Option<&Type>)> {
    let Type::Path(path) = ungroup(ty) else { return None };
    let last = path.path.segments.last()?;
    let PathArguments::AngleBracketed(generics) = &last.arguments else {
        return Some((&last.ident, None));
    };
    let inner = generics.args.iter().find_map(|argument| match argument {
        GenericArgument::Type(inner) => Some(ungroup(inner)),
        _ => None,
    });
    Some((&last.ident, inner))
}

pub fn wraps_exclusive(ty: &Type) -> bool {
    let Some((name, Some(Type::Reference(inner)))) = named(ty) else { return false };
    (name == "Pin" || name == "Option") && inner.mutability.is_some()
}

/// Whether it holds a borrow, and is `Clone` for certain.
pub fn is_shared_borrow(ty: &Type) -> bool {
    match (ungroup(ty), named(ty)) {
        (Type::Reference(reference), _) => reference.mutability.is_none(),
        (Type::Array(array), _) => is_shared_borrow(&array.elem),
        (Type::Tuple(tuple), _) => {
            tuple.elems.iter().all(|it| is_shared_borrow(it) || is_primitive(it))
        }
        (_, Some((name, Some(inner)))) => {
            name == "Cow" || ((name == "Option" || name == "Vec") && is_shared_borrow(inner))
        }
        _ => false,
    }
}

/// The variables that `pat` moves out of a `ty` for certain. Under a reference, `mut` on one would
/// change its type.
pub fn moved_by(pat: &Pat, ty: Option<&Type>) -> Vec<Ident> {
    let is_named = |path: &syn::Path| {
        let last = path.segments.last().map(|last| &last.ident);
        ty.and_then(named).is_some_and(|(name, _)| Some(name) == last)
    };
    match (pat, ty.map(ungroup)) {
        (Pat::Ident(binding), _) if binding.subpat.is_none() => vec![binding.ident.clone()],
        (Pat::Tuple(pats), Some(Type::Tuple(types))) => {
            let has_rest = pats.elems.iter().any(|pat| matches!(pat, Pat::Rest(_)));
            let pairs = pats.elems.iter().zip(&types.elems);
            pairs.flat_map(|(pat, ty)| moved_by(pat, Some(ty).filter(|_| !has_rest))).collect()
        }
        (Pat::Slice(pats), Some(Type::Array(array))) => {
            pats.elems.iter().flat_map(|pat| moved_by(pat, Some(&array.elem))).collect()
        }
        (Pat::TupleStruct(pats), _) if is_named(&pats.path) => {
            pats.elems.iter().flat_map(|pat| moved_by(pat, None)).collect()
        }
        (Pat::Struct(pats), _) if is_named(&pats.path) => {
            pats.fields.iter().flat_map(|field| moved_by(&field.pat, None)).collect()
        }
        _ => Vec::new(),
    }
}

pub fn is_primitive(ty: &Type) -> bool {
    const NAMES: [&str; 14] = [
        "bool", "char", "f32", "f64", "i8", "i16", "i32", "i64", "isize", "u8", "u16", "u32",
        "u64", "usize",
    ];
    matches!(ty, Type::Path(path) if NAMES.iter().any(|name| path.path.is_ident(name)))
}

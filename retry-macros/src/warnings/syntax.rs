//! The names by which the warnings recognise kube's calls and the standard library's.

use proc_macro2::{Ident, Literal, TokenStream, TokenTree};
use syn::{Expr, ExprLit, Lit, Pat};

use super::trace::{ITEM, VERSION};
use crate::options::ungroup;
use crate::tokens::{self, compact};

/// kube's methods that send an object or a patch, and how many arguments each takes. That is the last.
pub const WRITES: [(&str, usize); 11] = [
    ("replace", 3),
    ("replace_status", 3),
    ("replace_scale", 3),
    ("replace_resize", 3),
    ("replace_ephemeral_containers", 3),
    ("replace_subresource", 4),
    ("patch", 3),
    ("patch_status", 3),
    ("patch_scale", 3),
    ("patch_metadata", 3),
    ("patch_subresource", 4),
];

/// The other methods that write: kube's, and the helpers. Each takes two arguments or more.
#[rustfmt::skip]
pub const OTHER_WRITES: &[&str] = &[
    "create", "create_subresource", "create_token_request", "delete", "delete_opt", "delete_collection", "evict",
    "patch_approval", "patch_resize", "patch_ephemeral_containers",
    "modify", "modify_status", "upsert", "try_modify", "try_modify_status", "try_upsert",
];

pub const ONE_ARGUMENT_WRITES: &[&str] =
    &["commit", "restart", "cordon", "uncordon", "ensure_created"];

/// kube's methods that take an object's name first, and give that object or a part of it.
#[rustfmt::skip]
pub const READS: &[&str] = &[
    "get", "get_opt", "get_status", "get_scale", "get_with", "get_metadata", "get_metadata_with", "get_metadata_opt",
    "get_metadata_opt_with", "get_approval", "get_resize", "get_ephemeral_containers",
];

pub const LISTS: &[&str] = &["list", "list_metadata"];

pub const OTHER_READS: &[&str] =
    &["get_subresource", "watch", "watch_metadata", "logs", "log_stream", "entry"];

/// Methods and functions whose result is their operand in another form.
#[rustfmt::skip]
pub const SAME_OBJECT: &[&str] = &[
    "clone", "to_owned", "as_ref", "as_deref", "borrow", "deref", "unwrap_or_clone", "make_mut", "to_vec", "unwrap",
    "unwrap_or_default", "expect", "map_err", "context", "with_context", "wrap_err", "into_diagnostic", "inspect_err",
    "whatever_context", "with_whatever_context", "wrap_err_with", "change_context", "ok_or", "ok_or_else", "cloned", "as_str", "to_string",
];

/// Methods that give a `&mut` to what their receiver holds.
pub const LENDING: &[&str] =
    &["as_mut", "as_deref_mut", "get_or_insert", "get_or_insert_with", "get_or_insert_default"];

/// Methods of an `Option`, a `Result` or an iterator, which hand its contents to a closure and give the result.
#[rustfmt::skip]
pub const MAPPING: &[&str] = &[
    "map", "and_then", "map_or", "map_or_else", "is_some_and", "is_none_or", "filter_map", "flat_map", "find_map",
];

/// Methods that give an item of their receiver. An iterator stands for its item.
pub const ITERATING: &[&str] =
    &["iter", "iter_mut", "into_iter", "values", "first", "last", "find", "next"];

/// Methods that give some of their receiver's items, or what it holds.
pub const SELECTING: &[&str] = &["filter", "difference", "rev", "copied", "ok"];

/// Methods that tell about their receiver, and give none of its values.
pub const ASKING: &[&str] = &[
    "is_some",
    "is_none",
    "is_empty",
    "contains",
    "contains_key",
    "starts_with",
    "ends_with",
    "any",
    "all",
    "keys",
    "into_keys",
];

/// Methods that put their arguments into their receiver.
#[rustfmt::skip]
pub const ADDING: &[&str] = &[
    "extend", "extend_from_slice", "append", "push", "push_back", "push_front", "push_str", "insert",
];

/// Methods that take a part out of their receiver, and another part each time.
pub const POPPING: &[&str] = &[
    "pop",
    "pop_front",
    "pop_back",
    "pop_first",
    "pop_last",
    "pop_if",
    "swap_remove",
    "split_off",
];

/// Methods that take one argument and a part out of their receiver. Doing so twice does no more.
pub const REMOVING: &[&str] = &["remove", "remove_entry", "take_if"];

/// Constructors and conversions that put their operand in a patch or an object.
pub const WRAPPERS: &[&str] =
    &["Some", "Merge", "Apply", "Strategic", "Json", "from_value", "to_value"];

/// More methods that neither refill their receiver nor change its resourceVersion.
#[rustfmt::skip]
pub const HARMLESS: &[&str] = &[
    "meta", "name_any", "name_unchecked", "namespace", "uid", "resource_version", "labels", "labels_mut",
    "annotations", "annotations_mut", "finalizers", "finalizers_mut", "owner_references", "owner_references_mut",
    "is_empty", "len", "iter", "contains", "contains_key", "get", "first", "last", "front", "back", "peek", "is_some", "is_none",
];

/// Methods of a `Result` that keep its error, or wrap it.
#[rustfmt::skip]
pub const KEEP_ERROR: &[&str] = &[
    "map", "map_err", "inspect", "context", "with_context", "wrap_err", "into_diagnostic", "inspect_err", "as_ref",
];

pub const LOGGING_MACROS: &[&str] = &[
    "print", "println", "eprint", "eprintln", "trace", "debug", "info", "warn", "error", "event",
    "log",
];

/// The other macros that only read their arguments.
pub const READING_MACROS: &[&str] = &["format", "assert", "assert_eq", "json"];

pub const PANICKING_MACROS: &[&str] = &["panic", "unreachable", "todo", "unimplemented"];

pub fn is_one_of(ident: &Ident, names: &[&str]) -> bool {
    names.iter().any(|name| ident == name)
}

/// The part of an object that a method of kube's `Resource`, `ResourceExt` or the like gives.
pub fn accessed(method: &str, arguments: usize) -> Option<Vec<&str>> {
    if arguments > 0 {
        return None;
    }
    Some(match method.trim_end_matches("_mut") {
        "meta" => vec!["metadata"],
        "name_any" | "name_unchecked" => vec!["metadata", "name"],
        part @ ("spec" | "status") => vec![part],
        field @ ("namespace" | "uid" | "resource_version" | "labels" | "annotations"
        | "finalizers" | "owner_references") => vec!["metadata", field],
        _ => return None,
    })
}

/// The field that a key stands for in JSON, a map or a list.
pub fn keyed(key: &Expr) -> String {
    match ungroup(key) {
        Expr::Lit(ExprLit { lit: Lit::Str(key), .. }) => field_for(&key.value()),
        Expr::Paren(it) => keyed(&it.expr),
        Expr::Reference(it) => keyed(&it.expr),
        Expr::MethodCall(it) if it.method == "into" || is_one_of(&it.method, SAME_OBJECT) => {
            keyed(&it.receiver)
        }
        Expr::Call(it) if compact(&it.func) == "String::from" && it.args.len() == 1 => {
            keyed(&it.args[0])
        }
        key @ (Expr::Path(_) | Expr::Field(_)) => {
            let name = compact(key);
            let is_constant =
                function_name(key).is_some_and(|it| !it.to_string().contains(char::is_lowercase));
            // A constant is taken to differ from any other key, unless it may lead to the version.
            let may_be_version = ["VERSION", "META", "RV"].iter().any(|it| name.contains(it));
            if is_constant && !may_be_version { name } else { format!("[{name}]") }
        }
        _ => ITEM.to_owned(),
    }
}

/// As Rust spells it: `podIPs` is `pod_ips`.
fn field_for(key: &str) -> String {
    if key == VERSION[1] {
        return format!("{key}, which the server ignores");
    }
    let mut field = String::new();
    for (letter, before) in key.chars().zip([' '].into_iter().chain(key.chars())) {
        if letter.is_uppercase() && before.is_lowercase() {
            field.push('_');
        }
        field.extend(letter.to_lowercase());
    }
    field
}

/// The variables that a string names, as `format!` reads it.
pub fn formatted_in(string: &Literal) -> Vec<Ident> {
    let is_name = |text: &&str| {
        text.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
            && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
    };
    let text = string.to_string();
    let names = text.split('{').skip(1).filter_map(|it| it.split(['}', ':']).next());
    names.filter(is_name).map(|name| Ident::new(name, string.span())).collect()
}

pub fn function_name(function: &Expr) -> Option<&Ident> {
    let Expr::Path(path) = ungroup(function) else { return None };
    Some(&path.path.segments.last()?.ident)
}

pub fn any_word(code: TokenStream, test: impl Fn(&str) -> bool) -> bool {
    tokens::any(
        code,
        &mut |token| matches!(token.at(0), Some(TokenTree::Ident(word)) if test(&word.to_string())),
    )
}

pub fn is_kubes_word(word: &str) -> bool {
    word.ends_with("Api")
        || word.split('_').any(|part| part == "api")
        || ["PostParams", "PatchParams", "post_params", "pp"].contains(&word)
}

pub fn untyped(pat: &Pat) -> &Pat {
    if let Pat::Type(typed) = pat { &typed.pat } else { pat }
}

pub fn unborrowed(expr: &Expr) -> &Expr {
    if let Expr::Reference(borrow) = expr { &borrow.expr } else { expr }
}

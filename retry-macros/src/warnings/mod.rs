//! Warns of a write whose object comes from outside the retried code, and is never refreshed in it.
//!
//! It has only the syntax to go by, and stays silent when in doubt.

use proc_macro2::{Group, Ident, Span, TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::ext::IdentExt;
use syn::parse::Parser;
use syn::spanned::Spanned;
use syn::visit::{self, Visit};
use syn::{Arm, Block, Expr, Item, Local, Macro, Pat, PatIdent, UnOp};

use crate::function::{Binding, Passing, written_name};
use crate::options::{Options, ungroup};
use crate::tokens;

/// kube's methods that send a whole object, and how many arguments each takes. The object is last.
const WRITES: [(&str, usize); 6] = [
    ("replace", 3),
    ("replace_status", 3),
    ("replace_scale", 3),
    ("replace_resize", 3),
    ("replace_ephemeral_containers", 3),
    ("replace_subresource", 4),
];

/// Methods and functions whose result is their operand in another form.
#[rustfmt::skip]
const SAME_OBJECT: &[&str] = &[
    "clone", "to_owned", "as_ref", "borrow", "deref", "unwrap_or_clone", "to_vec", "unwrap", "expect", "map_err",
];

/// More methods that leave the resourceVersion of their receiver as it is.
#[rustfmt::skip]
const KEEP_VERSION: &[&str] = &[
    "meta", "name_any", "name_unchecked", "namespace", "uid", "resource_version", "labels", "labels_mut",
    "annotations", "annotations_mut", "finalizers", "finalizers_mut", "owner_references", "owner_references_mut",
];

/// Macros that only read their arguments.
#[rustfmt::skip]
const READING_MACROS: &[&str] = &[
    "format", "println", "eprintln", "trace", "debug", "info", "warn", "error", "assert", "assert_eq", "json",
];

/// `bindings` is `None` for `retry!`, where any name that the code doesn't bind is from outside.
pub fn emit(options: &Options, code: &Group, bindings: Option<&[Binding]>) -> TokenStream {
    if options.allow_stale_write {
        return TokenStream::new();
    }
    // Stable Rust has no warnings for macros, but using a deprecated item draws one.
    let warn = |(name, span)| {
        let note = format!(
            "`{name}` comes from outside the retried code, so every attempt sends the same resourceVersion: \
             read the object inside the body, or add `allow_stale_write`"
        );
        let used = Ident::new("stale_write", span);
        quote!({ #[deprecated(note = #note)] fn stale_write() {} #used(); })
    };
    find(code, bindings).into_iter().map(warn).collect()
}

/// The name and the place of each stale object.
pub fn find(code: &Group, bindings: Option<&[Binding]>) -> Vec<(String, Span)> {
    if !code.to_string().contains("replace") {
        return Vec::new();
    }
    let Ok(stmts) = Block::parse_within.parse2(code.stream()) else { return Vec::new() };
    let mut scan = Scan { captures: bindings.is_none(), ..Scan::default() };
    for Binding { name, ty, passing, .. } in bindings.unwrap_or_default() {
        let origin =
            Origin::Outside { can_change: !matches!(passing, Passing::Fixed | Passing::Returned) };
        scan.bind(name, origin, ty.to_token_stream());
    }
    for stmt in &stmts {
        scan.visit_stmt(stmt);
    }
    scan.writes
        .iter()
        .filter_map(|(object, span)| Some((scan.stale_source(object)?, *span)))
        .collect()
}

#[derive(Default)]
struct Scan {
    captures: bool,
    variables: Vec<Variable>,
    /// Indexes of the variables in scope, the innermost last.
    scope: Vec<usize>,
    writes: Vec<(Place, Span)>,
    /// The places that the code may change.
    touched: Vec<Place>,
}

struct Variable {
    name: String,
    origin: Origin,
    /// Its type or initialiser.
    declaration: TokenStream,
}

enum Origin {
    Outside { can_change: bool },
    CopyOf(Place),
    Inside,
}

struct Place {
    variable: usize,
    fields: Vec<String>,
}

impl Scan {
    fn bind(&mut self, name: &Ident, origin: Origin, declaration: TokenStream) {
        self.scope.push(self.variables.len());
        self.variables.push(Variable { name: name.unraw().to_string(), origin, declaration });
    }

    fn resolve(&mut self, ident: &Ident) -> Option<usize> {
        let name = ident.unraw().to_string();
        let known =
            self.scope.iter().rev().copied().find(|&index| self.variables[index].name == name);
        if known.is_some() || !self.captures || name.starts_with(char::is_uppercase) {
            return known;
        }
        let captured =
            |it: &Variable| it.name == name && matches!(it.origin, Origin::Outside { .. });
        self.variables.iter().position(captured).or_else(|| {
            let origin = Origin::Outside { can_change: true };
            self.variables.push(Variable { name, origin, declaration: TokenStream::new() });
            Some(self.variables.len() - 1)
        })
    }

    /// The place that `expr` is, borrows or copies.
    fn place(&mut self, expr: &Expr) -> Option<Place> {
        match ungroup(expr) {
            Expr::Path(path) => {
                Some(Place { variable: self.resolve(path.path.get_ident()?)?, fields: Vec::new() })
            }
            Expr::Field(field) => {
                let mut place = self.place(&field.base)?;
                place.fields.push(field.member.to_token_stream().to_string());
                Some(place)
            }
            Expr::Index(it) => self.place(&it.expr),
            Expr::Paren(it) => self.place(&it.expr),
            Expr::Reference(it) => self.place(&it.expr),
            Expr::Try(it) => self.place(&it.expr),
            Expr::Unary(it) if matches!(it.op, UnOp::Deref(_)) => self.place(&it.expr),
            Expr::MethodCall(call) if is_one_of(&call.method, SAME_OBJECT) => {
                self.place(&call.receiver)
            }
            Expr::Call(call) if is_one_of(function_name(&call.func)?, SAME_OBJECT) => {
                self.place(call.args.first()?)
            }
            _ => None,
        }
    }

    fn touch(&mut self, expr: &Expr) {
        if let Expr::Tuple(targets) = expr {
            targets.elems.iter().for_each(|target| self.touch(target));
        }
        let place = self.place(expr);
        self.touched.extend(place);
    }

    fn call(&mut self, method: &Ident, api: &Expr, args: &[&Expr]) {
        let [.., params, object] = args else { return };
        let is_write = WRITES.iter().any(|(name, count)| method == name && args.len() == *count);
        if is_write && (self.tells_of_kube(api) || self.tells_of_kube(params)) {
            let place = self.place(object);
            let mut at = ungroup(object);
            if let Expr::Reference(borrow) = at {
                at = &borrow.expr;
            }
            self.writes.extend(place.map(|place| (place, at.span())));
        }
    }

    /// A bare variable may be a `&mut`, through which the callee refreshes the object.
    fn pass<'a>(&mut self, callee: &Ident, args: impl Iterator<Item = &'a Expr>) {
        if !is_one_of(callee, SAME_OBJECT) && !WRITES.iter().any(|(name, _)| callee == name) {
            args.filter(|arg| matches!(arg, Expr::Path(_) | Expr::Field(_)))
                .for_each(|arg| self.touch(arg));
        }
    }

    /// Whether the words of `expr`, or of its variable's declaration, are those of kube's calls.
    fn tells_of_kube(&mut self, expr: &Expr) -> bool {
        let variable = self.place(expr).filter(|place| place.fields.is_empty());
        let declaration = variable.map(|place| &self.variables[place.variable].declaration);
        tokens::any(quote!(#expr #declaration), &mut |token| {
            let Some(TokenTree::Ident(word)) = token.at(0) else { return false };
            let word = word.to_string();
            word.ends_with("Api")
                || word.split('_').any(|part| part == "api")
                || ["PostParams", "post_params", "pp"].contains(&&*word)
        })
    }

    /// The name of the outside place that `object` is a copy of, unless its version may be refreshed.
    fn stale_source(&self, object: &Place) -> Option<String> {
        let Variable { name, origin, .. } = &self.variables[object.variable];
        let version =
            || object.fields.iter().map(String::as_str).chain(["metadata", "resource_version"]);
        let refreshed = self.touched.iter().any(|touched| {
            touched.variable == object.variable
                && touched.fields.iter().zip(version()).all(|(a, b)| a == b)
        });
        match origin {
            Origin::Inside => None,
            Origin::Outside { can_change: true } | Origin::CopyOf(_) if refreshed => None,
            Origin::CopyOf(source) => {
                let fields = [&source.fields[..], &object.fields].concat();
                self.stale_source(&Place { variable: source.variable, fields })
            }
            Origin::Outside { .. } => {
                let root = written_name(&Ident::new(name, Span::call_site()));
                Some(object.fields.iter().fold(root, |path, field| path + "." + field))
            }
        }
    }

    fn scoped(&mut self, visit: impl FnOnce(&mut Self)) {
        let depth = self.scope.len();
        visit(self);
        self.scope.truncate(depth);
    }
}

impl Visit<'_> for Scan {
    fn visit_item(&mut self, _: &Item) {}

    fn visit_block(&mut self, block: &Block) {
        self.scoped(|scan| visit::visit_block(scan, block));
    }

    fn visit_arm(&mut self, arm: &Arm) {
        self.scoped(|scan| visit::visit_arm(scan, arm));
    }

    fn visit_pat_ident(&mut self, pat: &PatIdent) {
        self.bind(&pat.ident, Origin::Inside, TokenStream::new());
        visit::visit_pat_ident(self, pat);
    }

    fn visit_local(&mut self, local: &Local) {
        let Some(init) = &local.init else { return self.visit_pat(&local.pat) };
        self.visit_local_init(init);
        let pat = if let Pat::Type(typed) = &local.pat { &*typed.pat } else { &local.pat };
        if let Pat::Ident(PatIdent { ident, by_ref: None, .. }) = pat {
            let origin = self.place(&init.expr).map_or(Origin::Inside, Origin::CopyOf);
            self.bind(ident, origin, local.to_token_stream());
        } else {
            self.touch(&init.expr);
            self.visit_pat(pat);
        }
    }

    fn visit_expr(&mut self, expr: &Expr) {
        match expr {
            Expr::Assign(assign) => self.touch(&assign.left),
            Expr::Reference(borrow) if borrow.mutability.is_some() => self.touch(&borrow.expr),
            Expr::Match(it) => self.touch(&it.expr),
            Expr::Let(it) => {
                self.touch(&it.expr);
                self.visit_expr(&it.expr);
                return self.visit_pat(&it.pat);
            }
            Expr::MethodCall(call) => {
                self.call(&call.method, &call.receiver, &call.args.iter().collect::<Vec<_>>());
                if !is_one_of(&call.method, SAME_OBJECT) && !is_one_of(&call.method, KEEP_VERSION) {
                    self.touch(&call.receiver);
                }
                self.pass(&call.method, call.args.iter());
            }
            Expr::Call(call) => {
                if let (Some(name), [_, args @ ..]) =
                    (function_name(&call.func), &call.args.iter().collect::<Vec<_>>()[..])
                {
                    self.call(name, &call.func, args);
                    self.pass(name, call.args.iter());
                }
            }
            Expr::If(_) | Expr::While(_) | Expr::ForLoop(_) | Expr::Closure(_) => {
                return self.scoped(|scan| visit::visit_expr(scan, expr));
            }
            _ => {}
        }
        visit::visit_expr(self, expr);
    }

    fn visit_macro(&mut self, mac: &Macro) {
        if mac.path.segments.last().is_some_and(|last| is_one_of(&last.ident, READING_MACROS)) {
            return;
        }
        tokens::any(mac.tokens.clone(), &mut |token| {
            if let Some(TokenTree::Ident(name)) = token.at(0) {
                let variable = self.resolve(name);
                self.touched
                    .extend(variable.map(|variable| Place { variable, fields: Vec::new() }));
            }
            false
        });
    }
}

fn function_name(function: &Expr) -> Option<&Ident> {
    let Expr::Path(path) = ungroup(function) else { return None };
    Some(&path.path.segments.last()?.ident)
}

fn is_one_of(ident: &Ident, names: &[&str]) -> bool {
    names.iter().any(|name| ident == name)
}

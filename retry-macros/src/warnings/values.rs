//! Resolves names, and works out what an expression is made of.

use proc_macro2::{Delimiter, Ident, TokenStream, TokenTree};
use quote::ToTokens;
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::{Expr, Local, UnOp};

use super::syntax::{READS, SAME_OBJECT, WRAPPERS, function_name, is_one_of};
use super::trace::{Lasting, Origin, Place, VERSION, Value, Variable};
use crate::function::written_name;
use crate::options::ungroup;
use crate::tokens::is_punct;

#[derive(Default)]
pub struct Names {
    /// Whether a name that nothing binds is a captured local.
    pub captures: bool,
    pub variables: Vec<Variable>,
    /// Indexes of the variables in scope, the innermost last.
    pub scope: Vec<usize>,
    pub mentions: usize,
}

impl Names {
    pub fn bind(&mut self, name: &Ident, origin: Origin, declaration: Option<Box<dyn ToTokens>>) {
        self.scope.push(self.variables.len());
        let name = written_name(&name.unraw());
        self.variables.push(Variable { name, origin, declaration, source: None });
    }

    pub fn bind_local(&mut self, name: &Ident, value: Value, local: &Local) {
        let source = local.init.as_ref().and_then(|init| self.source(&init.expr));
        self.bind(name, Origin::Inside(value), Some(Box::new(local.clone())));
        self.variables.last_mut().expect("just bound").source = source;
    }

    /// The place that `expr` starts from: a method's receiver, or a function's first argument.
    fn source(&mut self, expr: &Expr) -> Option<Place> {
        self.place(expr).or_else(|| match ungroup(expr) {
            Expr::MethodCall(call) => self.source(&call.receiver),
            Expr::Call(call) => self.source(call.args.first()?),
            Expr::Await(it) => self.source(&it.base),
            expr => self.source(operand(expr)?),
        })
    }

    pub fn resolve(&mut self, ident: &Ident) -> Option<Place> {
        let name = written_name(&ident.unraw());
        let known =
            self.scope.iter().rev().copied().find(|&index| self.variables[index].name == name);
        let variable = known.or_else(|| {
            (self.captures && !name.starts_with(char::is_uppercase)).then_some(())?;
            let is_it =
                |it: &Variable| it.name == name && matches!(it.origin, Origin::Outside { .. });
            self.variables.iter().position(is_it).or_else(|| {
                let origin = Origin::Outside { lasting: Lasting::Captured, ty: None };
                self.variables.push(Variable { name, origin, declaration: None, source: None });
                Some(self.variables.len() - 1)
            })
        })?;
        Some(Place { variable, fields: Vec::new() })
    }

    /// The place that `expr` is, borrows or copies.
    pub fn place(&mut self, expr: &Expr) -> Option<Place> {
        match ungroup(expr) {
            Expr::Path(path) => self.resolve(path.path.get_ident()?),
            Expr::Field(it) => Some(self.place(&it.base)?.join(&[it.member.to_token_stream()])),
            Expr::Index(it) => self.place(&it.expr),
            Expr::MethodCall(call) if call.method == "resource_version" => {
                Some(self.place(&call.receiver)?.join(&VERSION))
            }
            Expr::MethodCall(call) if is_one_of(&call.method, &["meta", "meta_mut"]) => {
                Some(self.place(&call.receiver)?.join(&VERSION[..1]))
            }
            expr => self.place(operand(expr)?),
        }
    }

    pub fn value(&mut self, expr: &Expr) -> Value {
        let expr = ungroup(expr);
        if let (Some(place), false) = (self.place(expr), matches!(expr, Expr::Reference(_))) {
            self.mentions += 1;
            return Value::CopyOf(place, expr.span(), self.mentions);
        }
        match expr {
            Expr::Await(it) if matches!(&*it.base, Expr::MethodCall(call) if is_one_of(&call.method, READS)) => {
                Value::Read
            }
            Expr::Struct(it) => {
                let fields = it.fields.iter();
                let fields = fields
                    .map(|it| (it.member.to_token_stream().to_string(), self.value(&it.expr)));
                let fields = fields.collect();
                Value::Built(
                    fields,
                    it.rest.as_ref().map_or(Value::Unknown, |it| self.value(it)).into(),
                )
            }
            Expr::Macro(it) if it.mac.path.segments.last().is_some_and(|it| it.ident == "json") => {
                self.json(&it.mac.tokens.clone().into_iter().collect::<Vec<_>>())
            }
            Expr::Call(call)
                if function_name(&call.func).is_some_and(|it| is_one_of(it, WRAPPERS)) =>
            {
                call.args.first().map_or(Value::Unknown, |it| self.value(it))
            }
            expr => operand(expr).map_or(Value::Unknown, |it| self.value(it)),
        }
    }

    /// A value in `json!`. A JSON patch counts as the object whose version it tests or sets.
    fn json(&mut self, tokens: &[TokenTree]) -> Value {
        let built = |fields| Value::Built(fields, Value::Unknown.into());
        match tokens {
            [TokenTree::Group(object)] if object.delimiter() == Delimiter::Brace => {
                let fields = entries(object.stream()).map(|(key, value)| {
                    (key.replace("resourceVersion", VERSION[1]), self.json(&value))
                });
                built(fields.collect())
            }
            [TokenTree::Group(list)] if list.delimiter() == Delimiter::Bracket => {
                let version = list.stream().into_iter().find_map(|operation| {
                    let TokenTree::Group(operation) = operation else { return None };
                    let field = |name| Some(entries(operation.stream()).find(|it| it.0 == name)?.1);
                    let path = field("path")?.first()?.to_string();
                    field("value").filter(|_| path == "\"/metadata/resourceVersion\"")
                });
                let version = version.map_or(Value::Unknown, |it| self.json(&it));
                VERSION.iter().rfold(version, |inner, &key| built(vec![(key.to_owned(), inner)]))
            }
            _ => syn::parse2(tokens.iter().cloned().collect())
                .map_or(Value::Unknown, |it| self.value(&it)),
        }
    }
}

/// The expression that this one gives in another form.
fn operand(expr: &Expr) -> Option<&Expr> {
    match expr {
        Expr::Paren(it) => Some(&it.expr),
        Expr::Reference(it) => Some(&it.expr),
        Expr::Try(it) => Some(&it.expr),
        Expr::Unary(it) if matches!(it.op, UnOp::Deref(_)) => Some(&it.expr),
        Expr::MethodCall(call) if is_one_of(&call.method, SAME_OBJECT) => Some(&call.receiver),
        Expr::Call(call) if is_one_of(function_name(&call.func)?, SAME_OBJECT) => call.args.first(),
        _ => None,
    }
}

/// The `"key": value`s of an object in `json!`.
fn entries(object: TokenStream) -> impl Iterator<Item = (String, Vec<TokenTree>)> {
    let tokens: Vec<_> = object.into_iter().collect();
    let entries =
        tokens.split(|token| is_punct(Some(token), ',')).filter_map(|entry| match entry {
            [TokenTree::Literal(key), _, value @ ..] => {
                Some((key.to_string().trim_matches('"').to_owned(), value.to_vec()))
            }
            _ => None,
        });
    entries.collect::<Vec<_>>().into_iter()
}

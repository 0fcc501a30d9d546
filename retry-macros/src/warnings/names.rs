//! Resolves names, and finds the variable or field that an expression stands for.

use proc_macro2::Ident;
use quote::ToTokens;
use syn::ext::IdentExt;
use syn::{Expr, Local, UnOp};

use super::syntax::{LENDING, SAME_OBJECT, accessed, function_name, is_one_of, keyed};
use super::trace::{Lasting, Origin, Place, Variable};
use crate::function::written_name;
use crate::options::ungroup;

#[derive(Default)]
pub struct Names {
    /// Whether a name that nothing binds is a captured local.
    pub captures: bool,
    pub variables: Vec<Variable>,
    /// Indexes of the variables in scope, the innermost last.
    pub scope: Vec<usize>,
}

impl Names {
    pub fn bind(&mut self, name: &Ident, origin: Origin, declaration: Option<Box<dyn ToTokens>>) {
        self.scope.push(self.variables.len());
        let name = written_name(&name.unraw());
        self.variables.push(Variable { name, origin, declaration, source: None });
    }

    /// Notes that the last variable that was bound comes from `local`, whose initialiser starts from `source`.
    pub fn declare(&mut self, local: &Local, source: Option<Place>) {
        let variable = self.variables.last_mut().expect("just bound");
        variable.declaration = Some(Box::new(local.clone()));
        variable.source = source;
        let init = local.init.as_ref().map(|init| &*init.expr);
        if let (Origin::Inside { is_mut, .. }, Some(Expr::Reference(borrow))) =
            (&mut variable.origin, init)
        {
            *is_mut |= borrow.mutability.is_some();
        }
    }

    /// The place that `expr` starts from: a method's receiver, or a function's first argument.
    pub fn source(&mut self, expr: &Expr) -> Option<Place> {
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
            Expr::Index(it) => Some(self.place(&it.expr)?.join(&[keyed(&it.index)])),
            Expr::MethodCall(call) => {
                let method = call.method.to_string();
                let is_same = SAME_OBJECT.contains(&&*method) || LENDING.contains(&&*method);
                let part = if is_same { Vec::new() } else { accessed(&method, call.args.len())? };
                Some(self.place(&call.receiver)?.join(&part))
            }
            expr => self.place(operand(expr)?),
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
        Expr::Call(call) if is_one_of(function_name(&call.func)?, SAME_OBJECT) => call.args.first(),
        _ => None,
    }
}

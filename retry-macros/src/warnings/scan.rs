//! Walks the body once, in the order that it runs, and notes each step that a warning may ask about.

use proc_macro2::{Group, Ident, TokenTree};
use quote::ToTokens;
use syn::parse::Parser;
use syn::spanned::Spanned;
use syn::visit::{self, Visit};
use syn::{BinOp, Block, Expr, Item, Local, Macro, Pat, PatIdent, Stmt};

use super::syntax::{ENDING_MACROS, READING_MACROS, is_one_of, untyped};
use super::trace::{Act, Arm, Fate, Lasting, Origin, Place, Step, Trace, Value};
use super::values::Names;
use crate::function::{Binding, Passing};
use crate::options::ungroup;
use crate::tokens::{self, mentions};

/// `None` if the code doesn't parse, which the compiler will report.
pub fn scan(code: &Group, bindings: Option<&[Binding]>, attempt: Option<&Ident>) -> Option<Trace> {
    let stmts = Block::parse_within.parse2(code.stream()).ok()?;
    let names = Names { captures: bindings.is_none(), ..Names::default() };
    let mut scan = Scan { names, attempt, ..Scan::default() };
    for Binding { name, ty, passing, .. } in bindings.unwrap_or_default() {
        let lasting = match passing {
            Passing::Fixed | Passing::Returned => Lasting::Fixed,
            Passing::Exclusive | Passing::WrappedExclusive => Lasting::Borrowed,
            Passing::Owned | Passing::OwnedBorrow | Passing::OwnedAsRef | Passing::OwnedAsMut => {
                Lasting::PutBack
            }
        };
        let origin = Origin::Outside { lasting, ty: ty.clone().map(Box::new) };
        scan.names.bind(name, origin, Some(Box::new(ty.clone())));
    }
    scan.stmts(&stmts, Fate::Returned);
    Some(Trace { variables: scan.names.variables, steps: scan.steps })
}

#[derive(Default)]
pub struct Scan<'a> {
    pub names: Names,
    attempt: Option<&'a Ident>,
    pub steps: Vec<Step>,
    /// What the writes so far went through.
    pub clients: Vec<Place>,
    arms: Vec<Arm>,
    next_arm: usize,
    pub is_for_some_attempts: bool,
    /// Whether the expression at hand is the operand of `.await`.
    is_awaited: bool,
}

impl Scan<'_> {
    pub fn note(&mut self, act: Act) {
        self.steps.push(Step { act, arms: self.arms.clone() });
    }

    pub fn touch(&mut self, expr: &Expr) {
        if let Expr::Tuple(targets) = expr {
            targets.elems.iter().for_each(|target| self.touch(target));
        }
        if let Some(place) = self.names.place(expr) {
            self.note(Act::Touch(place, None));
        }
    }

    fn scoped(&mut self, visit: impl FnOnce(&mut Self)) {
        let (depth, was_for_some) = (self.names.scope.len(), self.is_for_some_attempts);
        visit(self);
        self.names.scope.truncate(depth);
        self.is_for_some_attempts = was_for_some;
    }

    /// Code that may not run.
    fn arm(&mut self, visit: impl FnOnce(&mut Self)) {
        self.arm_of(self.next_arm, visit);
    }

    /// Code that runs only if the other arms of `choice` don't.
    fn arm_of(&mut self, choice: usize, visit: impl FnOnce(&mut Self)) {
        self.enter_arm(choice);
        self.scoped(visit);
        self.arms.pop();
    }

    fn enter_arm(&mut self, choice: usize) {
        self.arms.push(Arm { number: self.next_arm, choice });
        self.next_arm += 1;
    }

    fn condition(&mut self, expr: &Expr) {
        let attempt = self.attempt.filter(|name| mentions(expr.to_token_stream(), name));
        self.is_for_some_attempts |= attempt.is_some();
        self.visit_expr(expr);
    }

    fn stmts(&mut self, stmts: &[Stmt], fate: Fate) {
        self.scoped(|scan| {
            for (index, stmt) in stmts.iter().enumerate() {
                match stmt {
                    Stmt::Expr(tail, None) if index + 1 == stmts.len() => scan.expr(tail, fate),
                    stmt => scan.visit_stmt(stmt),
                }
            }
        });
    }

    pub fn expr(&mut self, expr: &Expr, fate: Fate) {
        let is_awaited = std::mem::take(&mut self.is_awaited);
        match ungroup(expr) {
            Expr::Paren(it) => self.expr(&it.expr, fate),
            Expr::Try(it) => self.expr(&it.expr, Fate::Raised),
            Expr::Await(it) => {
                self.is_awaited = true;
                self.expr(&it.base, fate);
                self.awaited(&it.base, fate);
            }
            Expr::MethodCall(call) => self.method_call(call, fate, is_awaited),
            Expr::Call(call) => self.call(call, fate, is_awaited),
            Expr::Assign(it) => self.assign(&it.left, &it.right),
            Expr::Reference(it) => {
                self.visit_expr(&it.expr);
                it.mutability.inspect(|_| self.touch(&it.expr));
            }
            // What is changed is the field, and not all that `meta_mut()` lends.
            Expr::Field(it) => match &*it.base {
                Expr::MethodCall(call) if call.method == "meta_mut" => {
                    self.visit_expr(&call.receiver);
                }
                base => self.visit_expr(base),
            },
            Expr::Let(it) => {
                self.touch(&it.expr);
                self.visit_expr(&it.expr);
                self.visit_pat(&it.pat);
            }
            expr => self.control(expr, fate),
        }
    }

    fn control(&mut self, expr: &Expr, fate: Fate) {
        match expr {
            Expr::Block(it) => self.stmts(&it.block.stmts, fate),
            Expr::If(it) => self.scoped(|scan| {
                let depth = scan.names.scope.len();
                scan.condition(&it.cond);
                let choice = scan.next_arm;
                scan.arm_of(choice, |scan| scan.stmts(&it.then_branch.stmts, fate));
                scan.names.scope.truncate(depth);
                if let Some((_, otherwise)) = &it.else_branch {
                    scan.arm_of(choice, |scan| scan.expr(otherwise, fate));
                }
            }),
            Expr::Match(it) => self.scoped(|scan| {
                scan.touch(&it.expr);
                scan.condition(&it.expr);
                let choice = scan.next_arm;
                for arm in &it.arms {
                    scan.arm_of(choice, |scan| {
                        scan.visit_pat(&arm.pat);
                        scan.expr(&arm.body, fate);
                    });
                }
            }),
            Expr::Binary(it) if matches!(it.op, BinOp::And(_) | BinOp::Or(_)) => {
                self.visit_expr(&it.left);
                // What a `let` on the right binds stays in scope.
                self.enter_arm(self.next_arm);
                self.visit_expr(&it.right);
                self.arms.pop();
            }
            Expr::Return(it) => {
                it.expr.iter().for_each(|value| self.expr(value, Fate::Returned));
                self.note(Act::Exit { ends_attempt: true });
            }
            Expr::Break(_) | Expr::Continue(_) => {
                visit::visit_expr(self, expr);
                self.note(Act::Exit { ends_attempt: false });
            }
            Expr::ForLoop(it) => {
                self.visit_expr(&it.expr);
                self.arm(|scan| {
                    scan.visit_pat(&it.pat);
                    scan.visit_block(&it.body);
                });
            }
            Expr::While(_) | Expr::Loop(_) | Expr::Closure(_) | Expr::Async(_) => {
                self.arm(|scan| visit::visit_expr(scan, expr));
            }
            _ => visit::visit_expr(self, expr),
        }
    }

    fn assign(&mut self, left: &Expr, right: &Expr) {
        if let Expr::Infer(it) = left {
            return self.expr(right, Fate::Ignored(it.span()));
        }
        let (value, since) = (self.names.value(right), self.steps.len());
        self.visit_expr(right);
        self.pour(since, left);
        self.visit_expr(left);
        match self.names.place(left) {
            Some(place) => self.note(Act::Touch(place, Some(value))),
            None => self.touch(left),
        }
    }
}

impl Visit<'_> for Scan<'_> {
    fn visit_item(&mut self, _: &Item) {}

    fn visit_expr(&mut self, expr: &Expr) {
        self.expr(expr, Fate::Unknown);
    }

    fn visit_block(&mut self, block: &Block) {
        self.stmts(&block.stmts, Fate::Unknown);
    }

    fn visit_pat_ident(&mut self, pat: &PatIdent) {
        self.names.bind(&pat.ident, Origin::Inside(Value::Unknown), None);
        visit::visit_pat_ident(self, pat);
    }

    fn visit_local(&mut self, local: &Local) {
        let Some(init) = &local.init else { return self.visit_pat(&local.pat) };
        let (pat, value) = (untyped(&local.pat), self.names.value(&init.expr));
        let fate = if let Pat::Wild(it) = pat { Fate::Ignored(it.span()) } else { Fate::Unknown };
        self.expr(&init.expr, fate);
        init.diverge.iter().for_each(|(_, it)| self.arm(|scan| scan.visit_expr(it)));

        let is_some =
            |it: &syn::PatTupleStruct| it.path.is_ident("Some") && matches!(value, Value::Read);
        let whole = match pat {
            Pat::TupleStruct(it) if is_some(it) => it.elems.first(),
            pat => Some(pat),
        };
        if let Some(Pat::Ident(PatIdent { ident, by_ref: None, .. })) = whole {
            self.names.bind_local(ident, value, local);
        } else {
            self.touch(&init.expr);
            self.visit_pat(pat);
        }
    }

    fn visit_macro(&mut self, mac: &Macro) {
        let is_in = |names| mac.path.segments.last().is_some_and(|it| is_one_of(&it.ident, names));
        if is_in(READING_MACROS) {
            return;
        }
        tokens::any(mac.tokens.clone(), &mut |token| {
            if let Some(TokenTree::Ident(name)) = token.at(0) {
                self.names.resolve(name).into_iter().for_each(|it| self.note(Act::Touch(it, None)));
            }
            false
        });
        self.note(Act::Exit { ends_attempt: is_in(ENDING_MACROS) });
    }
}

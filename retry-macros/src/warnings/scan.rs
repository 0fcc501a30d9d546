//! Walks the body once, in the order that it runs, and notes each step that a warning may ask about.

use proc_macro2::{Group, Ident, Span};
use quote::ToTokens;
use syn::parse::Parser;
use syn::spanned::Spanned;
use syn::visit::{self, Visit};
use syn::{
    BinOp, Block, Expr, ExprBinary, ExprIf, ExprLit, ExprMatch, Item, Lit, Local, Macro, Pat,
    PatIdent, Stmt, UnOp,
};

use super::handlers::{Handler, fate_in};
use super::names::Names;
use super::syntax::{keyed, untyped};
use super::trace::{Act, Arm, Change, Fate, Lasting, Origin, Place, Step, Trace, Value, is_item};
use crate::function::{Binding, Passing};
use crate::options::ungroup;
use crate::tokens::{compact, has_word, mentions};

/// `None` if the code doesn't parse, which the compiler will report.
pub fn scan(code: &Group, bindings: Option<&[Binding]>, attempt: Option<&Ident>) -> Option<Trace> {
    let stmts = Block::parse_within.parse2(code.stream()).ok()?;
    let names = Names { captures: bindings.is_none(), ..Names::default() };
    let (attempts, has_cfg) = (Vec::from_iter(attempt.cloned()), has_word(code.stream(), "cfg"));
    let mut scan = Scan { names, attempts, has_cfg, ..Scan::default() };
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
    for step in &mut scan.steps {
        if let Act::Write(write) = &mut step.act {
            if let Fate::Held(index) = write.fate {
                write.fate = scan.held[index].fate();
            }
        }
    }
    Some(Trace { variables: scan.names.variables, steps: scan.steps, ..Trace::default() })
}

#[derive(Default)]
#[expect(clippy::struct_excessive_bools, reason = "each is a separate fact about the code at hand")]
pub struct Scan {
    pub names: Names,
    /// The attempt's number, and the variables that are worked out from it.
    attempts: Vec<Ident>,
    has_cfg: bool,
    pub steps: Vec<Step>,
    /// What the writes so far went through.
    pub clients: Vec<Place>,
    pub arms: Vec<Arm>,
    next_arm: usize,
    pub is_for_some_attempts: bool,
    /// Whether the expression at hand is the operand of `.await`.
    is_awaited: bool,
    pub may_repeat: bool,
    pub mentions: usize,
    pub held: Vec<Held>,
    /// The values of the parts of an expression that has no rule of its own.
    operands: Vec<Value>,
}

/// An expression that has been scanned, and its value.
pub type Operand<'a> = (&'a Expr, Value);

/// A variable that may hold a write's result.
pub struct Held {
    /// `None` until it is bound.
    pub variable: Option<usize>,
    span: Span,
    pub uses: Vec<Fate>,
}

impl Held {
    /// The error is lost only if every use loses it.
    fn fate(&self) -> Fate {
        let mut lost = Fate::Logged(self.span);
        for fate in &self.uses {
            match fate {
                Fate::Unknown | Fate::Raised | Fate::Returned | Fate::Held(_) => {
                    return Fate::Unknown;
                }
                Fate::Ignored(_) | Fate::Logged(_) => {}
                Fate::Replaced(_) | Fate::Tested(_) => lost = Fate::Tested(self.span),
            }
        }
        lost
    }
}

impl Scan {
    pub fn note(&mut self, act: Act) {
        self.steps.push(Step { act, arms: self.arms.clone() });
    }

    /// Notes that other code may change `expr`.
    pub fn touch(&mut self, expr: &Expr) {
        if let Expr::Tuple(targets) = expr {
            targets.elems.iter().for_each(|target| self.touch(target));
        }
        self.change(expr, Change::Unknown(Value::Unknown));
    }

    pub fn change(&mut self, expr: &Expr, change: Change) {
        self.change_part(expr, &[], change);
    }

    pub fn change_part(&mut self, expr: &Expr, part: &[&str], change: Change) {
        let Some(place) = self.names.place(expr).map(|whole| whole.join(part)) else {
            // It goes somewhere into what the expression starts from.
            if let (Change::To(value) | Change::Adds(value), Some(whole)) =
                (change, self.names.source(expr))
            {
                self.note(Act::Touch(whole, Change::Unknown(value)));
            }
            return;
        };
        let change = match change {
            // The other items stay.
            Change::To(value) if place.fields.iter().any(|it| is_item(it)) => Change::Adds(value),
            change => change,
        };
        self.note(Act::Touch(place, change));
    }

    fn scoped(&mut self, visit: impl FnOnce(&mut Self) -> Value) -> Value {
        let depth = self.names.scope.len();
        let outer = (self.is_for_some_attempts, self.may_repeat);
        let value = visit(self);
        self.names.scope.truncate(depth);
        (self.is_for_some_attempts, self.may_repeat) = outer;
        value
    }

    /// Code that may not run.
    pub fn arm(&mut self, visit: impl FnOnce(&mut Self) -> Value) -> Value {
        self.arm_of(self.next_arm, visit)
    }

    /// Code that runs only if the other arms of `choice` don't.
    fn arm_of(&mut self, choice: usize, visit: impl FnOnce(&mut Self) -> Value) -> Value {
        self.enter_arm(choice);
        let value = self.scoped(visit);
        self.arms.pop();
        value
    }

    fn enter_arm(&mut self, choice: usize) {
        self.arms.push(Arm { number: self.next_arm, choice });
        self.next_arm += 1;
    }

    pub fn condition(&mut self, expr: &Expr) {
        self.decides(expr);
        self.expr(expr, Fate::Unknown);
    }

    /// Notes that `expr` picks the branch.
    fn decides(&mut self, expr: &Expr) {
        self.is_for_some_attempts |= self.follows_attempt(expr);
    }

    fn follows_attempt(&self, expr: &Expr) -> bool {
        self.attempts.iter().any(|name| mentions(expr.to_token_stream(), name))
    }

    /// An `if` or a `match`. If it may end some attempts, what follows is only for the others.
    fn choice(&mut self, decider: &Expr, visit: impl FnOnce(&mut Self) -> Value) -> Value {
        let since = self.steps.len();
        let value = self.scoped(|scan| {
            scan.decides(decider);
            visit(scan)
        });
        if self.steps[since..].iter().any(|it| matches!(it.act, Act::Exit { ends_attempt: true })) {
            self.decides(decider);
        }
        value
    }

    fn stmts(&mut self, stmts: &[Stmt], fate: Fate) -> Value {
        self.scoped(|scan| {
            let mut value = Value::either([]);
            for (index, stmt) in stmts.iter().enumerate() {
                let is_last = index + 1 == stmts.len();
                let depth = scan.arms.len();
                if scan.has_cfg && compact(stmt).starts_with("#[cfg(") {
                    scan.enter_arm(scan.next_arm);
                }
                match stmt {
                    Stmt::Expr(tail, None) if is_last => value = scan.expr(tail, fate),
                    Stmt::Macro(tail) if is_last && tail.semi_token.is_none() => {
                        value = scan.macro_call(&tail.mac);
                    }
                    Stmt::Expr(expr, Some(_)) => _ = scan.expr(expr, Fate::Ignored(expr.span())),
                    Stmt::Expr(expr, None) => _ = scan.expr(expr, Fate::Unknown),
                    stmt => scan.visit_stmt(stmt),
                }
                scan.arms.truncate(depth);
            }
            value
        })
    }

    pub fn expr(&mut self, expr: &Expr, fate: Fate) -> Value {
        let is_awaited = std::mem::take(&mut self.is_awaited);
        match ungroup(expr) {
            Expr::Path(it) => match it.path.get_ident() {
                Some(name) => self.mention(name, fate),
                None => Value::Unknown,
            },
            Expr::Paren(it) => self.expr(&it.expr, fate),
            Expr::Unary(it) if matches!(it.op, UnOp::Deref(_)) => {
                self.expr(&it.expr, Fate::Unknown)
            }
            Expr::Try(it) => self.expr(&it.expr, Fate::Raised),
            Expr::Await(it) => {
                self.is_awaited = true;
                let value = self.expr(&it.base, fate);
                self.awaited(&it.base, value.clone(), fate);
                // Any other answer is from elsewhere, whatever was asked.
                let is_object =
                    matches!(value, Value::Read(_) | Value::Listed(_) | Value::Reply(_));
                if is_object { value } else { Value::Unknown }
            }
            Expr::MethodCall(call) => self.method_call(call, fate, is_awaited),
            Expr::Call(call) => self.call(call, fate, is_awaited),
            Expr::Macro(it) => self.macro_call(&it.mac),
            Expr::Array(it) => self.array(it),
            Expr::Struct(it) => self.literal(it),
            Expr::Tuple(it) => Value::tuple(it.elems.iter().map(|it| self.expr(it, Fate::Unknown))),
            Expr::Assign(it) => self.assign(&it.left, &it.right),
            Expr::Binary(it) => self.binary(it),
            Expr::Reference(it) => {
                let value = self.expr(&it.expr, fate);
                it.mutability.inspect(|_| self.touch(&it.expr));
                value
            }
            Expr::Field(it) => {
                let whole = match &*it.base {
                    // What is changed is the field, and not all that `meta_mut()` lends.
                    Expr::MethodCall(call) if call.method == "meta_mut" => {
                        self.expr(&call.receiver, Fate::Unknown).field("metadata")
                    }
                    base => self.expr(base, Fate::Unknown),
                };
                whole.field(&it.member.to_token_stream().to_string())
            }
            Expr::Index(it) => {
                let whole = self.expr(&it.expr, Fate::Unknown);
                self.expr(&it.index, Fate::Unknown);
                whole.field(&keyed(&it.index))
            }
            Expr::Let(it) => {
                self.touch(&it.expr);
                let value = self.expr(&it.expr, fate);
                self.bind(&it.pat, value);
                Value::Unknown
            }
            expr => self.control(expr, fate),
        }
    }

    fn control(&mut self, expr: &Expr, fate: Fate) -> Value {
        match expr {
            Expr::Block(it) => self.stmts(&it.block.stmts, fate),
            Expr::If(it) => self.choice(&it.cond, |scan| scan.branches(it, fate)),
            Expr::Match(it) => self.choice(&it.expr, |scan| scan.cases(it, fate)),
            Expr::Return(it) => {
                it.expr.iter().for_each(|value| _ = self.expr(value, Fate::Returned));
                self.note(Act::Exit { ends_attempt: true });
                Value::either([])
            }
            Expr::Break(_) | Expr::Continue(_) => {
                self.parts(expr);
                self.note(Act::Exit { ends_attempt: false });
                Value::either([])
            }
            Expr::ForLoop(it) => {
                let items = self.expr(&it.expr, Fate::Unknown);
                let item = self.item_of(items);
                self.arm(|scan| {
                    scan.may_repeat |= matches!(*it.expr, Expr::Range(_))
                        && !has_word(it.expr.to_token_stream(), "len");
                    scan.bind(&it.pat, item);
                    scan.stmts(&it.body.stmts, Fate::Unknown)
                })
            }
            Expr::While(_) | Expr::Loop(_) | Expr::Closure(_) | Expr::Async(_) => {
                self.arm(|scan| {
                    scan.may_repeat |= match expr {
                        Expr::While(it) => !matches!(*it.cond, Expr::Let(_)),
                        expr => matches!(expr, Expr::Loop(_)),
                    };
                    scan.parts(expr);
                    Value::Unknown
                })
            }
            _ => self.parts(expr),
        }
    }

    /// Scans each part of an expression that has no rule of its own.
    pub fn parts(&mut self, expr: &Expr) -> Value {
        let outer = std::mem::take(&mut self.operands);
        visit::visit_expr(self, expr);
        Value::MadeFrom(std::mem::replace(&mut self.operands, outer).into())
    }

    /// Whether it may be a write's. This saves reading the arms of most branches twice.
    fn may_be_result(&self, expr: &Expr) -> bool {
        let is_held =
            |step: &Step| matches!(&step.act, Act::Write(it) if matches!(it.fate, Fate::Held(_)));
        self.steps.iter().any(is_held) || has_word(expr.to_token_stream(), "await")
    }

    fn branches(&mut self, it: &ExprIf, fate: Fate) -> Value {
        let depth = self.names.scope.len();
        let otherwise = it.else_branch.as_ref().map(|(_, otherwise)| otherwise);
        let tested = match &*it.cond {
            Expr::Let(test) if self.may_be_result(&test.expr) => {
                let then = Handler { pat: Some(&test.pat), code: it.then_branch.to_token_stream() };
                let otherwise = Handler { pat: None, code: otherwise.to_token_stream() };
                fate_in([then, otherwise], it.if_token.span)
            }
            _ => Fate::Unknown,
        };
        self.expr(&it.cond, tested);
        let choice = self.next_arm;
        let then = self.arm_of(choice, |scan| scan.stmts(&it.then_branch.stmts, fate));
        self.names.scope.truncate(depth);
        let otherwise = otherwise.map(|it| self.arm_of(choice, |scan| scan.expr(it, fate)));
        Value::either([then].into_iter().chain(otherwise))
    }

    fn cases(&mut self, it: &ExprMatch, fate: Fate) -> Value {
        let handlers = it
            .arms
            .iter()
            .map(|arm| Handler { pat: Some(&arm.pat), code: arm.body.to_token_stream() });
        self.touch(&it.expr);
        let is_tested = self.may_be_result(&it.expr);
        let tested = if is_tested { fate_in(handlers, it.match_token.span) } else { Fate::Unknown };
        let matched = self.expr(&it.expr, tested);
        let choice = self.next_arm;
        let values = it.arms.iter().map(|arm| {
            self.arm_of(choice, |scan| {
                scan.bind(&arm.pat, matched.clone());
                scan.expr(&arm.body, fate)
            })
        });
        Value::either(values)
    }

    fn binary(&mut self, ExprBinary { left, op, right, .. }: &ExprBinary) -> Value {
        let first = self.expr(left, Fate::Unknown);
        let may_skip = matches!(op, BinOp::And(_) | BinOp::Or(_));
        // What a `let` on the right binds stays in scope.
        if may_skip {
            self.enter_arm(self.next_arm);
        }
        let mut value = Value::MadeFrom([first, self.expr(right, Fate::Unknown)].into());
        if may_skip {
            self.arms.pop();
        }
        if matches!(op, BinOp::Eq(_) | BinOp::Ne(_)) {
            return Value::Unknown;
        }
        let assigns = matches!(op, BinOp::AddAssign(_) | BinOp::SubAssign(_));
        if (assigns || matches!(op, BinOp::Add(_) | BinOp::Sub(_)))
            && matches!(**right, Expr::Lit(ExprLit { lit: Lit::Int(_), .. }))
        {
            value = Value::Counted(value.into());
        }
        if assigns {
            self.change(left, Change::To(value.clone()));
        }
        value
    }

    fn assign(&mut self, left: &Expr, right: &Expr) -> Value {
        if let Expr::Infer(it) = left {
            return self.expr(right, Fate::Ignored(it.span()));
        }
        let since = self.steps.len();
        let value = self.expr(right, Fate::Unknown);
        self.pour(since, left);
        self.expr(left, Fate::Unknown);
        match left {
            Expr::Tuple(_) => self.touch(left),
            _ => self.change(left, Change::To(value)),
        }
        Value::Unknown
    }

    /// What becomes of an error in the initialiser.
    fn fate_in_let(&mut self, local: &Local, otherwise: Option<&Expr>) -> Fate {
        match (untyped(&local.pat), otherwise) {
            (Pat::Wild(it), _) => Fate::Ignored(it.span()),
            (Pat::Ident(it), _) => {
                self.held.push(Held { variable: None, span: it.ident.span(), uses: Vec::new() });
                Fate::Held(self.held.len() - 1)
            }
            (Pat::TupleStruct(it), Some(otherwise)) if it.path.is_ident("Ok") => {
                let otherwise = Handler { pat: None, code: otherwise.to_token_stream() };
                fate_in([otherwise], local.let_token.span)
            }
            _ => Fate::Unknown,
        }
    }
}

impl Visit<'_> for Scan {
    fn visit_item(&mut self, _: &Item) {}

    fn visit_expr(&mut self, expr: &Expr) {
        let value = self.expr(expr, Fate::Unknown);
        self.operands.push(value);
    }

    fn visit_block(&mut self, block: &Block) {
        self.stmts(&block.stmts, Fate::Unknown);
    }

    fn visit_pat_ident(&mut self, pat: &PatIdent) {
        self.names.bind(&pat.ident, Origin::Inside { value: Value::Unknown, is_mut: true }, None);
        visit::visit_pat_ident(self, pat);
    }

    fn visit_local(&mut self, local: &Local) {
        let Some(init) = &local.init else { return self.bind(&local.pat, Value::either([])) };
        let otherwise = init.diverge.as_ref().map(|(_, otherwise)| &**otherwise);
        let fate = self.fate_in_let(local, otherwise);
        let value = self.expr(&init.expr, fate);
        otherwise.inspect(|it| _ = self.arm(|scan| scan.expr(it, Fate::Unknown)));

        if !matches!(untyped(&local.pat), Pat::Ident(PatIdent { by_ref: None, .. })) {
            self.touch(&init.expr);
        }
        let (source, first) = (self.names.source(&init.expr), self.names.variables.len());
        self.bind(&local.pat, value);
        if self.names.variables.len() == first + 1 {
            self.names.declare(local, source);
        }
        if let (Pat::Ident(it), true) = (untyped(&local.pat), self.follows_attempt(&init.expr)) {
            if !has_word(init.expr.to_token_stream(), "await") {
                self.attempts.push(it.ident.clone());
            }
        }
        if let Fate::Held(index) = fate {
            self.held[index].variable = Some(first);
        }
    }

    fn visit_macro(&mut self, mac: &Macro) {
        self.macro_call(mac);
    }
}

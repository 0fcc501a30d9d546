//! The part of the scan that knows what a call does, going by its name.

use proc_macro2::Ident;
use syn::{Expr, ExprCall, ExprMethodCall};

use super::drains::takes;
use super::handlers::drops_its_argument;
use super::scan::{Operand, Scan};
use super::syntax::{
    ADDING, ASKING, HARMLESS, ITERATING, KEEP_ERROR, LENDING, MAPPING, SAME_OBJECT, SELECTING,
    WRAPPERS, WRITES, accessed, function_name, is_one_of, keyed, unborrowed,
};
use super::trace::{Act, Change, Fate, ITEM, Takes, Value};
use crate::options::{text_of, ungroup};

impl Scan {
    pub fn method_call(&mut self, call: &ExprMethodCall, fate: Fate, is_awaited: bool) -> Value {
        let ExprMethodCall { receiver, method, .. } = call;
        let receiver = (&**receiver, self.expr(receiver, fate_of_receiver(call, fate)));
        if let (true, Some(source), 1) = (method == "append", call.args.first(), call.args.len()) {
            if self.is_lent(source) && self.drain(source, method.span(), Takes::All) {
                self.pour(self.steps.len() - 1, receiver.0);
                let added = self.expr(unborrowed(source), Fate::Unknown);
                self.change(receiver.0, Change::Adds(added));
                return Value::Unknown;
            }
        }
        let since = self.steps.len();
        let args: Vec<_> =
            call.args.iter().map(|it| (it, self.argument(it, method, &receiver.1))).collect();
        if is_one_of(method, ADDING) {
            self.pour(since, receiver.0);
        }
        let reply = self.write(method, &receiver, &args, fate, is_awaited);
        self.other_write(call, &args, is_awaited);
        let takes = takes(call, fate).filter(|_| !is_awaited);
        if !takes.is_some_and(|takes| self.drain(receiver.0, method.span(), takes)) {
            self.change_by(method, receiver.0, &args);
            self.pass(method, &args);
        }
        let answer = reply.or_else(|| self.read(method, &receiver, &args, is_awaited));
        answer.unwrap_or_else(|| result_of(method, receiver, &args))
    }

    pub fn call(&mut self, call: &ExprCall, fate: Fate, is_awaited: bool) -> Value {
        let Some(name) = function_name(&call.func) else {
            return self.parts(&Expr::Call(call.clone()));
        };
        let path = text_of(&call.func);
        match call.args.iter().collect::<Vec<_>>()[..] {
            [taken]
                if name == "take"
                    && (path.contains("mem::") || path.contains("Option::"))
                    && self.drain(taken, name.span(), Takes::All) =>
            {
                return self.expr(unborrowed(taken), Fate::Unknown);
            }
            [dropped @ Expr::Path(_)]
                if name == "drop" && (path.contains("mem::") || path == "drop") =>
            {
                if let Some(place) = self.names.place(dropped) {
                    self.note(Act::Drop(place, name.span()));
                }
                return Value::Unknown;
            }
            _ => {}
        }
        let args: Vec<_> = call.args.iter().map(|it| (it, self.expr(it, Fate::Unknown))).collect();
        if let [(_, api), rest @ ..] = &args[..] {
            self.write(name, &(&call.func, api.clone()), rest, fate, is_awaited);
        }
        self.pass(name, &args);
        match (&*name.to_string(), &args[..]) {
            ("default" | "new", []) => Value::Empty,
            ("new", [(_, held)])
                if ["Arc::new", "Rc::new", "Box::new"].iter().any(|it| path.ends_with(it)) =>
            {
                held.clone()
            }
            ("from" | "from_iter", [(Expr::Array(_), entries)]) => entries.clone(),
            ("Merge" | "Strategic", [(_, body)]) => Value::Merge(body.clone().into()),
            (_, [(_, first), ..]) if is_one_of(name, WRAPPERS) || is_one_of(name, SAME_OBJECT) => {
                first.clone()
            }
            _ => all_of(&args),
        }
    }

    /// A closure that `map` or the like calls is given the receiver, and stands for its result.
    fn argument(&mut self, argument: &Expr, method: &Ident, receiver: &Value) -> Value {
        let is_called = is_one_of(method, MAPPING) || method == "unwrap_or_else";
        match ungroup(argument) {
            Expr::Closure(closure) if is_called => self.arm(|scan| {
                let given = if is_one_of(method, MAPPING) { receiver } else { &Value::Unknown };
                closure.inputs.iter().for_each(|input| scan.bind(input, given.clone()));
                scan.expr(&closure.body, Fate::Unknown)
            }),
            argument => self.expr(argument, Fate::Unknown),
        }
    }

    /// Notes what the method may do to its receiver.
    fn change_by(&mut self, method: &Ident, receiver: &Expr, args: &[Operand<'_>]) {
        let (name, given) = (method.to_string(), all_of(args));
        match (&*name, args) {
            ("clear", []) => self.change(receiver, Change::To(Value::Empty)),
            ("clone_from", [(_, value)]) => self.change(receiver, Change::To(value.clone())),
            ("insert", [(key, _), (_, value)]) => {
                self.change_part(receiver, &[&keyed(key)], Change::To(value.clone()));
            }
            _ if is_one_of(method, ADDING) => self.change(receiver, Change::Adds(given)),
            _ if is_one_of(method, SAME_OBJECT) || is_one_of(method, HARMLESS) => {}
            _ => {
                let part = accessed(&name, args.len()).unwrap_or_default();
                self.change_part(receiver, &part, Change::Unknown(given));
            }
        }
        if let (Some(field), [(_, value)]) = (name.strip_prefix("set_"), args) {
            let part = accessed(field, 0).unwrap_or_else(|| vec![field]);
            self.change_part(receiver, &part, Change::To(value.clone()));
        }
    }

    /// The callee may change a `&mut`, which a bare variable may be too.
    fn pass(&mut self, callee: &Ident, args: &[Operand<'_>]) {
        let is_write = WRITES.iter().any(|(name, _)| callee == name);
        if is_one_of(callee, SAME_OBJECT) || is_one_of(callee, WRAPPERS) || is_write {
            return;
        }
        for (arg, _) in args {
            let is_lent = matches!(arg, Expr::Reference(it) if it.mutability.is_some());
            if is_lent || matches!(arg, Expr::Path(_) | Expr::Field(_)) {
                self.change(arg, Change::Unknown(all_of(args)));
            }
        }
    }
}

fn fate_of_receiver(call: &ExprMethodCall, fate: Fate) -> Fate {
    let (span, drops) = (call.method.span(), || call.args.first().is_some_and(drops_its_argument));
    match &*call.method.to_string() {
        "ok" => Fate::Ignored(span),
        "map_err" if drops() => Fate::Replaced(span),
        "or" if call.args.first().is_some_and(|it| text_of(it).starts_with("Err")) => {
            Fate::Replaced(span)
        }
        "unwrap_or" | "unwrap_or_default" => Fate::Logged(span),
        "unwrap_or_else" | "map_or_else" if drops() => Fate::Logged(span),
        "is_ok" | "is_err" | "is_ok_and" | "map_or" => Fate::Tested(span),
        "unwrap" | "expect" => Fate::Raised,
        _ if is_one_of(&call.method, KEEP_ERROR) => fate,
        _ => Fate::Unknown,
    }
}

fn result_of(method: &Ident, (written, receiver): Operand<'_>, args: &[Operand<'_>]) -> Value {
    let is_same = |method: &Ident| {
        [SAME_OBJECT, LENDING, SELECTING].iter().any(|names| is_one_of(method, names))
    };
    let values = || args.iter().map(|(_, value)| value.clone());
    let name = method.to_string();
    if let Some(path) = accessed(&name, args.len()) {
        return path.into_iter().fold(receiver, Value::field);
    }
    match (&*name, args) {
        ("into_request_partial", []) => receiver.nested(&["metadata"]),
        ("unwrap_or" | "unwrap_or_else", _) => Value::either(values().chain([receiver])),
        // Or it is a read, which is yet to be awaited.
        ("get", [(key, _)]) => Value::either([receiver.field(&keyed(key)), Value::Unknown]),
        ("remove", [(key, _)]) => receiver.field(&keyed(key)),
        ("take", []) => receiver,
        ("collect", []) => {
            Value::Built([(ITEM.to_owned(), receiver)].into(), Value::Unknown.into())
        }
        ("zip", [(_, other)]) => Value::tuple([receiver, other.clone()]),
        ("enumerate", []) => Value::tuple([Value::Unknown, receiver]),
        ("into", []) if matches!(written, Expr::Array(_)) => receiver,
        ("map", [(function, _)]) if function_name(function).is_some_and(is_same) => receiver,
        (_, [.., (Expr::Closure(_), _)]) if is_one_of(method, MAPPING) => Value::either(values()),
        _ if is_same(method) => receiver,
        _ if is_one_of(method, ITERATING) || method == "drain" => receiver.field(ITEM),
        _ if is_one_of(method, ASKING) => Value::Unknown,
        _ => Value::MadeFrom(values().chain([receiver]).collect()),
    }
}

fn all_of(args: &[Operand<'_>]) -> Value {
    Value::MadeFrom(args.iter().map(|(_, value)| value.clone()).collect())
}

//! `policy!` and the runtime's parser take the same text, and refuse it in the same words.

use std::panic::{RefUnwindSafe, catch_unwind};

use fastrand::Rng;
use retry_runtime::{__private as runtime, Class, Policy};

use super::fuzz::setting;
use crate::options::{Options, Setting, Source, Usage};

const NUMBERS: &[&str] = &[
    "0",
    "1",
    "2",
    "7",
    "-1",
    "0.5",
    "1.0",
    "1.5",
    "1e2",
    "1e999",
    "1_000",
    "4294967295",
    "4294967296",
    "true",
];

const DURATIONS: &[&str] = &[
    "10ms",
    "10 ms",
    "1.5s",
    "1m 30s",
    "24h",
    "25h",
    "1M",
    "0",
    "0s",
    "10",
    "",
    "-1s",
    "1,5s",
    "10MS",
    "1µs",
    "0.0000000001s",
    "18446744073709551615s 1000000000ns",
    "584542046090y 7months 18days 10h 1000000000ns",
];

const CLASSES: &[&str] = &[
    "conflict",
    "field_manager_conflict",
    "already_exists",
    "patch_rejected",
    "not_found",
    "forbidden",
    "webhook_unavailable",
    "throttled",
    "unavailable",
    "server_error",
    "connection",
    "other",
    "notfound",
];

fn option(name: &str, rng: &mut Rng) -> String {
    let mut pick = |from: &[&'static str]| from[rng.usize(..from.len())];
    let value = match (name, pick(&["word", "", "", ""])) {
        ("steps", "word") => "unlimited".to_owned(),
        ("base", "word") => "adaptive".to_owned(),
        ("jitter", "word") => "full".to_owned(),
        ("base" | "cap" | "timeout", _) => format!("{:?}", pick(DURATIONS)),
        ("on", _) => format!("[{}, {}]", pick(CLASSES), pick(CLASSES)),
        _ => pick(NUMBERS).to_owned(),
    };
    format!("{name} = {value}")
}

/// What the macro's expansion would evaluate to, or each message that it could give.
fn by_macro(text: &str) -> Result<String, Vec<String>> {
    fn set<T: Copy + RefUnwindSafe>(
        setting: Option<&Setting<T>>,
        literal: fn(Policy, T) -> Policy,
        keyword: fn(Policy) -> Policy,
    ) -> Box<dyn Fn(Policy) -> Policy + RefUnwindSafe + '_> {
        match setting.map(|setting| &setting.source) {
            Some(&Source::Literal(value)) => Box::new(move |policy| literal(policy, value)),
            Some(Source::Keyword) => Box::new(keyword),
            Some(Source::Constant(_)) | None => Box::new(|policy| policy),
        }
    }

    let (options, errors) = Options::parse(text.parse().unwrap(), Usage::Policy);
    let mut messages: Vec<_> = errors.iter().map(ToString::to_string).collect();
    let mut policy = Policy::DEFAULT;
    for set in [
        set(options.steps.as_ref(), Policy::steps, runtime::unlimited_steps),
        set(options.base.as_ref(), Policy::base, runtime::adaptive_base),
        set(options.factor.as_ref(), Policy::factor, |it| it),
        set(options.cap.as_ref(), Policy::cap, |it| it),
        set(options.jitter.as_ref(), Policy::jitter, runtime::full_jitter),
        set(options.timeout.as_ref(), Policy::timeout, |it| it),
    ] {
        match catch_unwind(|| set(policy)) {
            Ok(changed) => policy = changed,
            Err(panic) => messages.push((*panic.downcast::<&str>().unwrap()).to_owned()),
        }
    }
    let Some(on) = options.on else {
        return messages.is_empty().then(|| policy.to_string()).ok_or(messages);
    };
    let on = CLASSES.iter().filter(|class| on.iter().any(|it| it == class)).copied();
    let on = on.collect::<Vec<_>>().join(", ");
    let printed = policy.on(&[] as &[Class]).to_string().replace("[]", &format!("[{on}]"));
    messages.is_empty().then_some(printed).ok_or(messages)
}

#[test]
fn the_macro_and_the_parser_agree() {
    let rng = &mut Rng::with_seed(setting("FUZZ_SEED", 409));
    let (mut taken, mut refused) = (0, 0);
    for _ in 0..setting("FUZZ_ROUNDS", 3000) {
        let mut names = ["steps", "base", "factor", "cap", "jitter", "timeout", "on", "timout"];
        rng.shuffle(&mut names);
        let options: Vec<_> =
            names[..rng.usize(..4)].iter().map(|name| option(name, rng)).collect();
        let text = options.join(", ");
        match (by_macro(&text), text.parse::<Policy>()) {
            (Ok(expanded), Ok(parsed)) if expanded == parsed.to_string() => taken += 1,
            (Err(messages), Err(error)) if messages.contains(&error.to_string()) => refused += 1,
            differing => panic!("{text}: {differing:#?}"),
        }
    }
    assert!(taken > 500 && refused > 500, "{taken} taken, {refused} refused");
}

use std::time::Duration;

use proc_macro2::TokenStream;
use quote::quote;
use retry_runtime::Policy;

use crate::describe::{docs, paragraph, total_wait};
use crate::options::{Options, Usage};

fn parse(tokens: TokenStream) -> Options {
    let (options, errors) = Options::parse(tokens, Usage::Retry);
    assert!(errors.is_empty(), "{errors:?}");
    options
}

#[test]
fn the_paragraph_says_how_often_and_how_long() {
    let unbounded = " A wait that the server asks for comes on top, with no `timeout` to bound it.";
    let bounded =
        r#" A wait that the server asks for comes on top, as far as `timeout = "2min"` allows."#;
    let cases = [
        (quote!(), "on conflict: up to 5 attempts, waiting at most 44 ms in all", unbounded),
        (
            quote!(steps = 4, factor = 5),
            "on conflict: up to 4 attempts, waiting at most 341 ms in all",
            unbounded,
        ),
        (quote!(steps = 1), "on conflict: 1 attempt, waiting at most 0 ms in all", ""),
        (
            quote!(base = "333ms"),
            "on conflict: up to 5 attempts, waiting at most 1.47 s in all",
            unbounded,
        ),
        (
            quote!(steps = unlimited, timeout = "2min", on = [webhook_unavailable, connection]),
            "on `webhook_unavailable` or connection: any number of attempts, waiting at most 2 min in all",
            bounded,
        ),
        (
            quote!(steps = Self::STEPS, base = "1s", on = [], when = busy),
            "on the errors that `when` picks: up to `Self::STEPS` attempts, with `base = \"1s\"`",
            "",
        ),
        (
            quote!(steps = unlimited, until = stop),
            "on conflict: any number of attempts. Stops waiting when `stop` is ready",
            "",
        ),
        (
            quote!(steps = 1, also_on = [conflict, not_found]),
            "on conflict or `not_found`: 1 attempt, waiting at most 0 ms in all",
            "",
        ),
        (
            quote!(policy = policy, also_on = [already_exists]),
            "on its classes or `already_exists` by the policy `policy`",
            "",
        ),
        (quote!(policy = platform::TEAM), "by the policy [`platform::TEAM`]", ""),
        (
            quote!(policy = self.policy, steps = 3),
            "by the policy `self.policy`, with `steps = 3`",
            "",
        ),
    ];
    for (options, expected, on_top) in cases {
        assert_eq!(paragraph(&parse(options)), format!("Retries {expected}.{on_top}"));
    }
}

#[test]
fn the_paragraph_names_the_waits_that_its_total_leaves_out() {
    let on_top = "A wait that the server asks for comes on top";
    let cases = [
        (quote!(on = [throttled]), format!(" {on_top}, with no `timeout` to bound it.")),
        (quote!(timeout = "10s"), format!(" {on_top}, as far as `timeout = \"10s\"` allows.")),
        (quote!(steps = 1, key = name), " Each attempt also waits for its turn on a `key`.".into()),
        // No reply is read, so no wait can be asked for.
        (quote!(on = [], when = busy), String::new()),
    ];
    for (options, expected) in cases {
        assert_eq!(paragraph(&parse(options)).split_once(" in all.").unwrap().1, expected);
    }
}

#[test]
fn the_total_in_the_docs_is_the_runtimes() {
    let rng = &mut fastrand::Rng::with_seed(409);
    for _ in 0..2000 {
        let (mut options, mut policy) = (TokenStream::new(), Policy::DEFAULT);
        let [base, cap, timeout] = [(); 3].map(|()| rng.u64(..86_400_000) >> rng.u32(..27));
        let text = |millis| format!("{millis}ms");
        let (steps, factor, jitter) = (rng.u32(1..=65), 1.0 + 3.0 * rng.f64(), rng.f64());
        let settings: [(_, &dyn Fn(Policy) -> Policy); 6] = [
            (format!("steps = {steps}"), &|it| it.steps(steps)),
            (format!("base = {:?}", text(base)), &|it| it.base(Duration::from_millis(base))),
            (format!("factor = {factor:?}"), &|it| it.factor(factor)),
            (format!("cap = {:?}", text(cap)), &|it| it.cap(Duration::from_millis(cap))),
            (format!("jitter = {jitter:?}"), &|it| it.jitter(jitter)),
            (format!("timeout = {:?}", text(timeout)), &|it| {
                it.timeout(Duration::from_millis(timeout))
            }),
        ];
        for (option, set) in settings.into_iter().filter(|_| rng.bool()) {
            options.extend(format!("{option},").parse::<TokenStream>().unwrap());
            policy = set(policy);
        }
        let documented = total_wait(&parse(options.clone())).unwrap();
        assert!((documented - policy.max_total_wait().as_secs_f64()).abs() < 1e-6, "{options}");
    }
}

#[test]
fn a_waiver_gives_its_reason() {
    let docs = docs(&parse(quote!(waive = "the store is slow"))).to_string();
    assert!(docs.contains("Exempt from the crate's retry rules: the store is slow"), "{docs}");
}

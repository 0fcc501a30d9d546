use std::time::Duration;

use crate::options::{Options, Source, Usage};

fn parse(options: &str) -> (Options, Vec<String>) {
    let (options, errors) = Options::parse(options.parse().unwrap(), Usage::Retry);
    (options, errors.iter().map(ToString::to_string).collect())
}

#[test]
fn a_duration_may_be_spelled_many_ways() {
    let spellings = [
        " 1500ms ",
        "1500 msec",
        "1500millis",
        "1.5 s",
        "1s500ms",
        "1 second 500ms",
        "1500000µs",
        "0.025m",
    ];
    for text in spellings {
        let (options, errors) = parse(&format!("base = {text:?}"));
        let source = options.base.map(|base| base.source);
        assert!(
            matches!(source, Some(Source::Literal(it)) if it == Duration::from_millis(1500)),
            "{text}: {errors:?}"
        );
    }
}

#[test]
fn each_slip_gets_one_message_that_holds_the_fix() {
    let cases = [
        ("base = 10 ms", "with its unit, in quotes"),
        ("base = 1.5s", "with its unit, in quotes"),
        ("timeout = 1m 30s", "with its unit, in quotes"),
        ("base = \"\"", "with its unit, in quotes"),
        ("base = \"1.5\"", "with its unit, in quotes"),
        ("base = \"10MS\"", "can't read \"10MS\""),
        ("base = \"1,5s\"", "can't read \"1,5s\""),
        ("base = \"00:30\"", "can't read \"00:30\""),
        ("base = \"24h 1ns\"", "the limit for `base` is 24 hours"),
        ("base = \"99999999999999999999s\"", "up to 24 hours"),
        ("base = \"18446744073709551615s 1000000000ns\"", "up to 24 hours"),
        ("base = wait", "`policy = Policy::DEFAULT.base(wait)`"),
        ("cap = self.limit", "`policy = Policy::DEFAULT.cap(self.limit)`"),
        ("steps: 5", "as in `steps = 5`"),
        ("steps(5)", "as in `steps = 5`"),
        ("steps = \"5\"", "as in `steps = 5`"),
        ("steps = 2.5", "a whole number"),
        ("steps = 5000000000", "`steps = unlimited`"),
        ("steps = 5 base = \"1s\"", "expected a `,`"),
        ("steps = 5; base = \"1s\"", "expected a `,`"),
        ("Steps = 5", "unknown option `Steps`"),
        ("step = 5", "did you mean `steps`?"),
        ("timout = \"1s\"", "did you mean `timeout`?"),
        ("wehn = f", "did you mean `when`?"),
        ("attempts = n", "did you mean `attempt`?"),
        ("retries = 5", "the options are `steps`, `base`"),
        ("on = [notfound]", "did you mean `not_found`?"),
        ("allow = [stale_writes]", "did you mean `stale_write`?"),
        ("allow = stale_write", "as in `allow = [stale_write]`"),
        ("when = |e| { let x = ; }", "expected an expression"),
        ("when = , steps = 2", "`when` takes a function or a closure"),
        ("5", "expected an option"),
        ("factor = 2x", "as in `factor = 2`"),
        ("factor = 1e999", "as in `factor = 2`"),
        ("jitter = 10%", "as in `jitter = 0.1`"),
        ("jitter = \"full\"", "a number or `full`"),
        ("jitter = true", "a number or `full`"),
        ("on = conflict", "as in `on = [conflict, already_exists]`"),
        ("on = [Class::Conflict]", "unknown class `Class::Conflict`"),
        ("on = [409]", "unknown class `409`"),
        ("crate = \"platform\"", "with no quotes"),
        ("attempt", "as in `attempt = attempt`"),
        ("steps = unlimited, timeout = 5", "with its unit"),
    ];
    for (options, fix) in cases {
        let (_, errors) = parse(options);
        assert!(matches!(&errors[..], [only] if only.contains(fix)), "{options}: {errors:?}");
    }
}

#[test]
fn one_mistake_does_not_hide_the_next_nor_the_sound_options() {
    let (options, errors) = parse("wen = |a, b| a, attempt = n, base = 10");
    assert_eq!((errors.len(), options.attempt.unwrap().to_string()), (2, "n".to_owned()));
}

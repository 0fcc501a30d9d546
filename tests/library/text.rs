//! Policies from flags, variables and files.

use std::time::Duration;

use fastrand::Rng;
use retry_runtime::{Class, Policy, Rules, policy};

use crate::flaky::ms;

const WANTED: Policy =
    policy!(steps = 7, base = "1500ms", jitter = full, on = [conflict, not_found]);

fn message(text: &str) -> String {
    text.parse::<Policy>().unwrap_err().to_string()
}

#[test]
fn text_may_be_typed_many_ways() {
    for text in [
        r#"steps = 7, base = "1500ms", jitter = full, on = [conflict, not_found]"#,
        "steps = 7\rbase = 1.5s\rjitter = full\ron = [conflict, not_found]",
        "steps=7,base=1.5s,jitter=full,on=[not_found,conflict,],",
        "  steps = '7' ,\tbase = 1500 ms , jitter = \"full\", on = ['conflict', \"not_found\"]\n",
        "steps = 7\r\nbase = 1s 500ms,\r\njitter = full\r\non = [\r\n  conflict,\r\n  not_found\r\n]\r\n",
        "'steps = 7, base = \"1.5 s\", jitter = full, on = [conflict, not_found]'",
        "\u{feff}steps\u{a0}=\u{a0}7, base = 1.5s, jitter = full, on = [conflict, not_found]",
        "steps=7,on=conflict,not_found,base=1.5s,jitter=full",
        "on = 'conflict, not_found'\nsteps = 7\nbase = 1.5s\njitter = full",
        "on=conflict,also_on=not_found,steps=7,base=1.5s,jitter=full",
        "on=conflict, not_found, Backoff, factor=1, steps=7, base=1.5s, jitter=full",
        r#" {"steps": 7, "base": "1.5s", "jitter": "full", "on": ["conflict", "not_found"]} "#,
        r#"'{"steps": 7, "base": "1.5s", "jitter": "full", "also_on": "not_found"}'"#,
        "factor = 1.0, steps = 7, policy = Policy::BACKOFF, base = 1.5s, jitter = full, on = [conflict, not_found]",
    ] {
        assert_eq!(text.parse::<Policy>().unwrap().to_string(), WANTED.to_string(), "{text}");
    }
    assert_eq!("".parse::<Policy>().unwrap().to_string(), policy!().to_string());
}

#[test]
fn a_file_may_hold_the_text_or_a_map() {
    #[derive(Debug, serde::Serialize, serde::Deserialize)]
    struct Config {
        retry: Policy,
    }
    let yaml = |text: &str| serde_saphyr::from_str::<Config>(text).map_err(|it| it.to_string());
    let toml = |text: &str| toml::from_str::<Config>(text).map_err(|it| it.to_string());
    let json = |text: &str| serde_json::from_str::<Config>(text).map_err(|it| it.to_string());
    for config in [
        yaml(
            "retry:\n  steps: 7\n  base: 1.5s\n  jitter: full\n  on:\n  - conflict\n  - not_found\n",
        ),
        yaml(
            "retry: |\n  steps = 7\n  base = 1.5s\n  jitter = full\n  on = [conflict, not_found]\n",
        ),
        toml(
            "[retry]\nsteps = 7\nbase = '1.5s'\nfactor = 1.0\njitter = 'full'\non = ['conflict', 'not_found']",
        ),
        json(
            r#"{"retry": {"steps": "7", "base": "1500 ms", "jitter": "full", "on": ["conflict", "not_found"]}}"#,
        ),
        toml(&toml::to_string(&Config { retry: WANTED }).unwrap()),
    ] {
        assert_eq!(config.unwrap().retry.to_string(), WANTED.to_string());
    }
    for (config, expected) in [
        (yaml("retry: {steps: 0}"), "`steps` must be at least 1"),
        (yaml("retry: {base: 10}"), "with its unit"),
        (yaml("retry:\n  timeout:"), "`timeout` takes"),
        (toml("retry.factor = inf"), "`factor` takes a number"),
        (toml("retry.step = 3"), "did you mean `steps`?"),
        (json(r#"{"retry": {"steps": 2, "steps": 3}}"#), "given twice"),
        (json(r#"{"retry": {"true": ["conflict"]}}"#), "YAML 1.1"),
        (json(r#"{"retry": 5}"#), "expected a retry policy"),
    ] {
        let message = config.unwrap_err();
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
fn a_preset_may_stand_alone_in_any_case() {
    for text in
        ["contended", " CONTENDED\n", "'Contended'", "Policy::CONTENDED", "policy=contended"]
    {
        assert_eq!(text.parse::<Policy>().unwrap().to_string(), Policy::CONTENDED.to_string());
    }
}

#[test]
fn text_and_files_build_on_a_policy() {
    const TEAM: Policy =
        policy!(steps = 7, cap = "1s", timeout = "9s", on = [not_found], observe = |_| {});
    #[derive(serde::Deserialize)]
    struct Config {
        #[serde(deserialize_with = "on_team")]
        retry: Policy,
    }
    fn on_team<'de, D: serde::Deserializer<'de>>(input: D) -> Result<Policy, D::Error> {
        serde::de::DeserializeSeed::deserialize(TEAM, input)
    }

    let contended = Policy::CONTENDED.observe(|_| {});
    for (text, yaml, expected) in [
        ("steps=8", "retry: {steps: 8}", TEAM.steps(8)),
        (r#"{"steps": 8}"#, "retry: steps=8", TEAM.steps(8)),
        ("", "retry:", TEAM),
        ("null", "retry: ~", TEAM),
        ("{}", "retry: {}", TEAM),
        ("on=conflict", "retry: {'on': conflict}", TEAM.on(&[Class::Conflict])),
        ("also_on=conflict", "retry: {also_on: [conflict]}", TEAM.also_on(&[Class::Conflict])),
        ("steps=unlimited", "retry: {steps: unlimited}", TEAM.steps(u32::MAX)),
        (
            "base=adaptive",
            "retry: {base: adaptive}",
            policy!(policy = TEAM, base = adaptive, cap = "1s"),
        ),
        ("contended", "retry: contended", contended),
        ("default", "retry: default", Policy::DEFAULT.observe(|_| {})),
        (
            &Policy::DEFAULT.to_string(),
            &format!("retry: '{}'", Policy::DEFAULT),
            policy!(cap = "1s", timeout = "9s", observe = |_| {}),
        ),
        (
            "contended, timeout=10s, on=conflict",
            r#"retry: '{"policy": "contended", "timeout": "10s", "on": ["conflict"]}'"#,
            contended.timeout(ms(10_000)),
        ),
        ("steps=3, contended", "retry: {steps: 3, policy: contended}", contended.steps(3)),
    ] {
        let from_file = serde_saphyr::from_str::<Config>(yaml).unwrap().retry;
        for read in [TEAM.with_options(text).unwrap(), from_file] {
            assert_eq!(format!("{read:?}"), format!("{expected:?}"), "{text}");
        }
    }
    let null: Policy = serde_json::from_str("null").unwrap();
    assert_eq!(null.to_string(), Policy::DEFAULT.to_string());
}

#[test]
fn each_slip_gets_a_message_that_holds_the_fix() {
    for (text, fix) in [
        (
            "retries = 3",
            "the options are `steps`, `base`, `factor`, `cap`, `jitter`, `timeout`, `on`, `also_on`, `policy`",
        ),
        ("steps: 5", "as in `steps = 5`"),
        ("steps = 5 base = 1s", "expected a `,`"),
        ("steps = 5; base = 1s", "expected a `,`"),
        ("base = 1,5s", "unknown option `5s`"),
        ("on =", "as in `on = [conflict, already_exists]`"),
        ("on = ','", "as in `on = [conflict, already_exists]`"),
        ("on = [conflict", "as in `on = [conflict, already_exists]`"),
        ("on = conflict, notfound", "did you mean `not_found`?"),
        ("on = conflict, steps: 5", "as in `steps = 5`"),
        ("timeout=0", "write \"0s\""),
        ("cap = '0'", "write \"0s\""),
        ("timeout = 1 30s", "a unit"),
        ("steps: 8", "write `=`"),
        ("contended timeout=10s", "expected a `,` after `contended`"),
        ("also-on=not_found", "did you mean `also_on`?"),
        ("contented", "did you mean `CONTENDED`?"),
        ("fast", "`policy`, `DEFAULT`, `BACKOFF`, `CONTENDED`"),
        ("backoff, contended", "`policy` is given twice"),
        ("{steps: 5}", "must be a JSON object"),
        (r#"{"steps": 5} base=1s"#, "must be a JSON object"),
        (r#"{"steps": 5, "steps": 6}"#, "given twice"),
        ("when = busy", "only be set in code"),
        ("policy = fast", "`DEFAULT`, `BACKOFF`, `CONTENDED`"),
        ("steps = unlimited", "needs a `timeout`"),
        ("factor = NaN", "takes a number"),
    ] {
        assert!(message(text).contains(fix), "{text}: {}", message(text));
    }
}

#[test]
fn debug_is_readable() {
    assert_eq!(
        format!("{:?}", Policy::DEFAULT.observe(|_| {})),
        r#"Policy(steps = 5, base = "10ms", factor = 1, jitter = 0.1, on = [conflict], observe = …)"#
    );
    assert_eq!(
        Policy::CONTENDED.to_string(),
        r#"steps = unlimited, base = adaptive, factor = 1.25, cap = "2s", jitter = full, timeout = "1m", on = [conflict]"#
    );
}

fn any_policy(rng: &mut Rng) -> Policy {
    let mut policy = [Policy::DEFAULT, Policy::CONTENDED][rng.usize(..2)];
    for _ in 0..rng.u8(..6) {
        let time =
            [Duration::from_nanos(rng.u64(..) >> rng.u32(..64)), Duration::MAX, ms(86_400_000)];
        let time = time[rng.usize(..3)];
        policy = match rng.u8(..7) {
            0 => policy.steps((u32::MAX >> rng.u32(..32)).max(1)),
            1 => policy.base(time),
            2 => policy.cap(time),
            3 => policy.timeout(time),
            4 => policy.factor([1.0 + rng.f64(), f64::MAX][rng.usize(..2)]),
            5 => policy.jitter(rng.f64().powi(rng.i32(0..40))),
            _ => policy.on(&[Class::Connection, Class::Throttled][..rng.usize(..3)]),
        };
    }
    policy
}

#[test]
fn what_is_printed_parses_back_and_any_edit_gives_a_policy_or_a_message() {
    let alphabet: Vec<_> = "=,\n \"'[]()-_.e0199µé\u{feff}smhM".chars().collect();
    let rng = &mut Rng::with_seed(409);
    let (mut taken, mut refused) = (0, 0);
    for _ in 0..4000 {
        let policy = any_policy(rng);
        let back: Policy = policy.to_string().parse().unwrap();
        assert_eq!(
            (back.to_string(), back.max_total_wait()),
            (policy.to_string(), policy.max_total_wait())
        );

        let mut text: Vec<_> = policy.to_string().chars().collect();
        for _ in 0..rng.u8(1..4) {
            let (at, length) = (rng.usize(..text.len()), rng.usize(..2));
            text.splice(at..at + length, rng.choice(&alphabet).copied().filter(|_| rng.bool()));
        }
        match String::from_iter(text).parse::<Policy>() {
            Ok(_) => taken += 1,
            Err(error) => refused += usize::from(error.to_string().contains('`')),
        }
    }
    assert!(taken > 200 && taken + refused == 4000, "{taken} taken, {refused} refused");
}

#[test]
fn rules_check_a_policy_at_run_time() {
    let rules = Rules::new().max_steps(7).max_total_wait(ms(66)).only_on(&[Class::Conflict]);
    let broken = |text: &str| rules.check(&text.parse().unwrap()).err().map(|it| it.to_string());
    assert_eq!(broken("steps = 7"), None);
    for (text, value, rule) in [
        ("steps = 8", "`steps = 8`", "`max_steps`: it may make at most 7 attempts"),
        (
            "policy = CONTENDED",
            "`steps = unlimited`",
            "`max_steps`: it may make at most 7 attempts",
        ),
        (
            "base = 1s",
            "waits of up to 4.4s in all",
            "`max_total_wait`: it may wait at most 66ms in all",
        ),
        ("on = [forbidden]", "`on = [forbidden]`", "`only_on`: it may retry only [conflict]"),
    ] {
        assert_eq!(
            broken(text).unwrap(),
            format!("with {value}, the policy breaks the rule {rule}")
        );
    }
    assert_eq!(Rules::new().check(&Policy::CONTENDED), Ok(()));
}

#[test]
fn the_errors_of_start_up_fit_in_a_users_own_type() {
    #[derive(Debug, thiserror::Error)]
    enum StartUp {
        #[error(transparent)]
        Flag(#[from] retry_runtime::PolicyError),
        #[error(transparent)]
        Rule(#[from] retry_runtime::BrokenRule),
        #[error(transparent)]
        Observer(#[from] retry_runtime::AlreadySet),
    }

    fn start(flag: &str) -> Result<(), StartUp> {
        Rules::new().max_steps(3).check(&flag.parse()?)?;
        Ok(retry_runtime::set_observer(|_| {})?)
    }

    assert!(matches!(start("steps = 0"), Err(StartUp::Flag(_))));
    assert!(matches!(start("steps = 4"), Err(StartUp::Rule(_))));
}

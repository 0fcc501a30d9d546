use super::*;
use fastrand::Rng;

fn any_duration(rng: &mut Rng) -> Duration {
    match rng.u8(..8) {
        0 => Duration::ZERO,
        1 => Duration::MAX,
        _ => Duration::from_nanos(rng.u64(..) >> rng.u32(10..64)),
    }
}

fn any_attempt(rng: &mut Rng) -> u32 {
    (rng.u32(..u32::MAX) >> rng.u32(..32)).max(1)
}

/// Checks `property` on 2,000 seeded schedules, extremes among them.
fn for_all(property: impl Fn(Schedule, &mut Rng)) {
    let rng = &mut Rng::with_seed(409);
    for _ in 0..2000 {
        let schedule = Schedule {
            base: if rng.u8(..4) == 0 { Base::Adaptive } else { Base::Fixed(any_duration(rng)) },
            factor: [1.0, 1.000_001, 1.0 + rng.f64(), 2.0, 10.0, f64::MAX][rng.usize(..6)],
            cap: any_duration(rng),
            jitter: [Jitter::Full, Jitter::Share(0.0), Jitter::Share(rng.f64())][rng.usize(..3)],
        };
        property(schedule, rng);
    }
}

#[test]
fn a_wait_never_passes_a_day_nor_the_cap_and_its_jitter() {
    for_all(|schedule, rng| {
        let wait = schedule.wait(any_attempt(rng), any_duration(rng), rng.f64());
        let share = match schedule.jitter {
            Jitter::Share(share) => share,
            Jitter::Full => 0.0,
        };
        let limit = schedule.cap.min(LONGEST_WAIT).mul_f64(1.0 + share) + Duration::from_nanos(1);
        assert!(wait <= limit.min(LONGEST_WAIT), "{schedule:?} gave {wait:?}");
    });
}

#[test]
fn waits_never_shrink_with_the_attempt_its_time_or_the_draw() {
    for_all(|schedule, rng| {
        let (attempt, took, draw) = (any_attempt(rng), any_duration(rng), rng.f64());
        let wait = schedule.wait(attempt, took, draw);
        assert!(wait <= schedule.wait(attempt + 1, took, draw), "{schedule:?}");
        assert!(wait <= schedule.wait(attempt, took.saturating_mul(2), draw), "{schedule:?}");
        assert!(wait <= schedule.wait(attempt, took, 1.0), "{schedule:?}");
    });
}

#[test]
fn each_wait_is_the_last_times_the_factor_until_the_cap() {
    for_all(|schedule, _| {
        let schedule = Schedule { jitter: Jitter::Share(0.0), ..schedule };
        let Base::Fixed(base) = schedule.base else { return };
        let cap = schedule.cap.min(LONGEST_WAIT).as_secs_f64();
        let mut expected = base.as_secs_f64().min(cap);
        for attempt in 1..40 {
            let wait = schedule.wait(attempt, Duration::ZERO, 0.5).as_secs_f64();
            assert!((wait - expected).abs() < 2e-9, "{schedule:?}: {wait} for {expected}");
            expected = (expected * schedule.factor).min(cap);
        }
    });
}

#[test]
fn the_total_bounds_every_run_and_a_short_run_can_reach_it() {
    for_all(|schedule, rng| {
        let waits = rng.u32(..300);
        let drawn: Duration =
            (1..=waits).map(|n| schedule.wait(n, any_duration(rng), rng.f64())).sum();
        let worst: Duration = (1..=waits).map(|n| schedule.wait(n, Duration::MAX, 1.0)).sum();
        let bound = schedule.max_total(waits);
        assert!(drawn <= worst && worst <= bound, "{schedule:?}, {waits} waits");
        assert!(waits > 64 || worst == bound, "{schedule:?}, {waits} waits");
    });
}

#[test]
fn jitter_spans_its_whole_range() {
    let ms = Duration::from_millis;
    let ends = |jitter| {
        let schedule = Schedule { base: Base::Fixed(ms(500)), factor: 1.0, cap: ms(100), jitter };
        [0.0, 1.0].map(|draw| schedule.wait(1, Duration::ZERO, draw))
    };
    assert_eq!(ends(Jitter::Share(0.25)), [ms(100), ms(125)]);
    assert_eq!(ends(Jitter::Full), [ms(0), ms(100)]);
}

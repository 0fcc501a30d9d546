//! Quantities, which the server stores in one form: `1024Mi` as `1Gi`, and `0.5` as `500m`.

use serde_json::Value;

const BINARY: [&str; 7] = ["", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];
const DECIMAL: [&str; 10] = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"];

/// Amounts are in billionths, the least that a quantity holds.
const ONE: i128 = 1_000_000_000;

#[derive(PartialEq)]
enum Notation {
    Binary,
    Decimal,
    Exponent,
}

/// For comparing one with another.
pub(in crate::server) fn amount(quantity: &Value) -> Option<i128> {
    Some(parse(quantity.as_str()?)?.0)
}

/// `None` if it is no quantity.
pub(super) fn canonical(quantity: &Value) -> Option<String> {
    let text = quantity.as_str().map_or_else(|| quantity.to_string(), |it| it.trim().to_owned());
    let (amount, notation) = parse(&text)?;
    let reduced = |mut digits: i128, base: i128, most: usize| {
        let mut steps = 0;
        while digits % base == 0 && steps < most {
            (digits, steps) = (digits / base, steps + 1);
        }
        (digits, steps)
    };
    if amount == 0 {
        return Some("0".to_owned());
    }
    if notation == Notation::Binary && amount % ONE == 0 && amount.abs() >= 1024 * ONE {
        let (digits, steps) = reduced(amount / ONE, 1024, BINARY.len() - 1);
        return Some(format!("{digits}{}", BINARY[steps]));
    }
    let (digits, steps) = reduced(amount, 1000, DECIMAL.len() - 1);
    Some(match i32::try_from(steps).ok()? * 3 - 9 {
        exponent if notation == Notation::Exponent && exponent != 0 => {
            format!("{digits}e{exponent}")
        }
        _ => format!("{digits}{}", DECIMAL[steps]),
    })
}

fn parse(text: &str) -> Option<(i128, Notation)> {
    let (number, suffix) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    let digits: i128 = format!("{whole}{fraction}").parse().ok()?;
    let place = |list: &[&str]| u8::try_from(list.iter().position(|it| *it == suffix)?).ok();
    let (notation, factor, exponent) = match (place(&DECIMAL), place(&BINARY)) {
        (Some(place), _) => (Notation::Decimal, 1, i32::from(place) * 3 - 9),
        (None, Some(place)) => (Notation::Binary, 1024_i128.pow(place.into()), 0),
        (None, None) => (Notation::Exponent, 1, suffix.strip_prefix(['e', 'E'])?.parse().ok()?),
    };
    let shift = exponent.checked_add(9 - i32::try_from(fraction.len()).ok()?)?;
    let (digits, scale) = (digits.checked_mul(factor)?, 10_i128.checked_pow(shift.unsigned_abs())?);
    let rounded_up = || digits / scale + (digits % scale).signum();
    Some((if shift < 0 { rounded_up() } else { digits.checked_mul(scale)? }, notation))
}

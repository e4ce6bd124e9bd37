//! Comparison and arithmetic on the text of JSON numbers, so that long identifiers and prices stay exact.

use std::cmp::Ordering;
use std::fmt;

/// A number as `0.DIGITS` times ten to the `magnitude`, with no zero at either end of its digits.
struct Scientific {
    negative: bool,
    magnitude: i64,
    digits: String,
}

impl Scientific {
    fn read(number: &str) -> Self {
        let unsigned = number.trim_start_matches('-');
        let (mantissa, exponent) = unsigned.split_once(['e', 'E']).unwrap_or((unsigned, "0"));
        let exponent = exponent.parse().unwrap_or(if exponent.starts_with('-') { i64::MIN } else { i64::MAX });
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        let all = [whole, fraction].concat();
        let significant = all.trim_start_matches('0');
        let count = |digits: &str| i64::try_from(digits.len()).unwrap_or(i64::MAX);
        let magnitude = exponent.saturating_add(count(significant) - count(fraction));
        Self {
            negative: number.starts_with('-') && !significant.is_empty(),
            magnitude: if significant.is_empty() { i64::MIN } else { magnitude },
            digits: significant.trim_end_matches('0').into(),
        }
    }
}

pub fn compare(left: &str, right: &str) -> Ordering {
    // Rounding never swaps two numbers, so floats settle all but their ties.
    let rounded = float(left).partial_cmp(&float(right)).unwrap_or(Ordering::Equal);
    if rounded.is_ne() || left == right {
        return rounded;
    }
    let (left, right) = (Scientific::read(left), Scientific::read(right));
    let by_size = (left.magnitude, left.digits).cmp(&(right.magnitude, right.digits));
    right.negative.cmp(&left.negative).then(if left.negative { by_size.reverse() } else { by_size })
}

/// `units` divided by ten to the `scale`: exact up to 38 digits.
#[derive(Clone, Copy, Default)]
struct Fixed {
    units: i128,
    scale: u32,
}

impl Fixed {
    fn read(number: &str) -> Option<Self> {
        let Scientific { negative, magnitude, digits } = Scientific::read(number);
        if digits.is_empty() {
            return Some(Self::default());
        }
        let units = digits.parse::<i128>().ok()? * if negative { -1 } else { 1 };
        let exponent = magnitude.checked_sub(i64::try_from(digits.len()).ok()?)?;
        let places = u32::try_from(exponent.unsigned_abs()).ok()?;
        let factor = 10_i128.checked_pow(places)?;
        Some(if exponent < 0 {
            Self { units, scale: places }
        } else {
            Self { units: units.checked_mul(factor)?, scale: 0 }
        })
    }

    fn add(self, other: Self) -> Option<Self> {
        let scale = self.scale.max(other.scale);
        let widened = |number: Self| number.units.checked_mul(10_i128.checked_pow(scale - number.scale)?);
        Some(Self { units: widened(self)?.checked_add(widened(other)?)?, scale })
    }
}

impl fmt::Display for Fixed {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let places = self.scale as usize;
        let digits = format!("{:0width$}", self.units.unsigned_abs(), width = places + 1);
        let (whole, fraction) = digits.split_at(digits.len() - places);
        let sign = if self.units < 0 { "-" } else { "" };
        match fraction.trim_end_matches('0') {
            "" => write!(formatter, "{sign}{whole}"),
            fraction => write!(formatter, "{sign}{whole}.{fraction}"),
        }
    }
}

fn float(number: &str) -> f64 {
    number.parse().unwrap_or(f64::NAN)
}

/// JSON has no infinity, so a result out of range is null.
fn from_float(number: f64) -> String {
    serde_json::Value::from(number).to_string()
}

pub fn sum<'a>(numbers: impl Iterator<Item = &'a str> + Clone) -> String {
    let exact = numbers.clone().try_fold(Fixed::default(), |total, number| total.add(Fixed::read(number)?));
    exact.map_or_else(|| from_float(numbers.map(float).sum()), |total| total.to_string())
}

/// A quotient may have no exact decimal, so this one is a float.
pub fn average<'a>(numbers: impl Iterator<Item = &'a str> + Clone) -> String {
    let count: f64 = numbers.clone().map(|_| 1.0).sum();
    from_float(float(&sum(numbers)) / count)
}

pub fn floor(number: &str) -> String {
    to_whole(number, 0).unwrap_or_else(|| from_float(float(number).floor()))
}

pub fn ceil(number: &str) -> String {
    to_whole(number, 1).unwrap_or_else(|| from_float(float(number).ceil()))
}

/// Rounds down, then adds `carry` where that dropped a fraction.
fn to_whole(number: &str, carry: i128) -> Option<String> {
    if !number.contains(['.', 'e', 'E']) {
        return Some(number.into());
    }
    let Fixed { units, scale } = Fixed::read(number)?;
    let one = 10_i128.checked_pow(scale)?;
    Some((units.div_euclid(one) + if units % one == 0 { 0 } else { carry }).to_string())
}

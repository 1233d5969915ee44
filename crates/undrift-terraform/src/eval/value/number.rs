//! Exact fractions. Terraform computes with 512 bits, where `0.1 * 3` prints as `0.3` and
//! `ceil(10 * 0.7)` is 7; 64-bit floats would give other answers. What does not fit is unknown.

use std::cmp::Ordering;

use super::{Outcome, Unknown};

/// In lowest terms, with a positive denominator.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Number {
    numerator: i128,
    denominator: i128,
}

impl Number {
    pub(crate) fn parse(text: &str) -> Outcome<Self> {
        let invalid = || Unknown::invalid("a string is not a number");
        let unsigned = text.strip_prefix(['-', '+']).unwrap_or(text);
        if matches!(unsigned, "inf" | "Inf") {
            return Err(out_of_range());
        }
        let (mantissa, exponent) = unsigned.split_once(['e', 'E']).unwrap_or((unsigned, "0"));
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        let digits = format!("{whole}{fraction}");
        if digits.is_empty() || !digits.bytes().all(|byte| byte.is_ascii_digit()) {
            return Err(invalid());
        }
        let exponent = i64::from(exponent.parse::<i32>().map_err(|_| invalid())?);
        let exponent = exponent - fraction.len() as i64;
        let magnitude: i128 = digits.parse().map_err(|_| out_of_range())?;
        let number = Self::from(if text.starts_with('-') { -magnitude } else { magnitude });
        number.multiply(Self::from(10).power(exponent.into())?)
    }

    pub(crate) fn from_f64(value: f64) -> Outcome<Self> {
        if value.is_finite() { Self::parse(&value.to_string()) } else { Err(out_of_range()) }
    }

    fn fraction(numerator: Option<i128>, denominator: Option<i128>) -> Outcome<Self> {
        // Leaving out `i128::MIN` makes negation safe everywhere else.
        let usable =
            |part: Option<i128>| part.filter(|&it| it != i128::MIN).ok_or_else(out_of_range);
        let (numerator, denominator) = (usable(numerator)?, usable(denominator)?);
        if denominator == 0 {
            return Err(Unknown::because("a number is divided by zero"));
        }
        let (mut a, mut b) = (numerator.abs(), denominator.abs());
        while b != 0 {
            (a, b) = (b, a % b);
        }
        let divisor = a * denominator.signum();
        Ok(Self { numerator: numerator / divisor, denominator: denominator / divisor })
    }

    pub(crate) fn add(self, other: Self) -> Outcome<Self> {
        let left = self.numerator.checked_mul(other.denominator);
        let right = other.numerator.checked_mul(self.denominator);
        let sum = left.zip(right).and_then(|(left, right)| left.checked_add(right));
        Self::fraction(sum, self.denominator.checked_mul(other.denominator))
    }

    pub(crate) fn multiply(self, other: Self) -> Outcome<Self> {
        Self::fraction(
            self.numerator.checked_mul(other.numerator),
            self.denominator.checked_mul(other.denominator),
        )
    }

    pub(crate) fn divide(self, other: Self) -> Outcome<Self> {
        self.multiply(Self::fraction(Some(other.denominator), Some(other.numerator))?)
    }

    /// Takes the sign of `self`.
    pub(crate) fn remainder(self, other: Self) -> Outcome<Self> {
        let quotient = self.divide(other)?;
        self.add(other.multiply((quotient.numerator / quotient.denominator).into())?.negate())
    }

    fn power(self, exponent: i128) -> Outcome<Self> {
        let times = u32::try_from(exponent.unsigned_abs()).map_err(|_| out_of_range())?;
        let (up, down) = (self.numerator.checked_pow(times), self.denominator.checked_pow(times));
        if exponent < 0 { Self::fraction(down, up) } else { Self::fraction(up, down) }
    }

    pub(crate) fn negate(self) -> Self {
        Self { numerator: -self.numerator, ..self }
    }

    pub(crate) fn floor(self) -> Self {
        self.numerator.div_euclid(self.denominator).into()
    }

    pub(crate) fn sign(self) -> i128 {
        self.numerator.signum()
    }

    pub(crate) fn integer(self) -> Outcome<i128> {
        match self.denominator {
            1 => Ok(self.numerator),
            _ => Err(Unknown::invalid("a whole number is needed")),
        }
    }

    pub(crate) fn to_f64(self) -> f64 {
        let exact = self.decimal().ok().and_then(|text| text.parse().ok());
        exact.unwrap_or(self.numerator as f64 / self.denominator as f64)
    }

    /// As Terraform prints it. That of a fraction such as a third runs to 150 digits: unknown.
    pub(crate) fn decimal(self) -> Outcome<String> {
        if self.denominator == 1 {
            return Ok(self.numerator.to_string());
        }
        let (magnitude, sign) = (self.numerator.abs(), if self.numerator < 0 { "-" } else { "" });
        let mut text = format!("{sign}{}.", magnitude / self.denominator);
        let mut rest = magnitude % self.denominator;
        for _ in 0..i128::BITS {
            rest = rest.checked_mul(10).ok_or_else(out_of_range)?;
            text.push(char::from(b'0' + (rest / self.denominator) as u8));
            rest %= self.denominator;
            if rest == 0 {
                return Ok(text);
            }
        }
        Err(Unknown::because("a fraction has no exact decimal form"))
    }
}

impl From<i128> for Number {
    fn from(numerator: i128) -> Self {
        Self { numerator, denominator: 1 }
    }
}

/// Compares as continued fractions, which cannot overflow.
impl Ord for Number {
    fn cmp(&self, other: &Self) -> Ordering {
        let split = |n: &Self| (n.floor().numerator, n.numerator.rem_euclid(n.denominator));
        let ((whole, rest), (other_whole, other_rest)) = (split(self), split(other));
        whole.cmp(&other_whole).then_with(|| {
            if rest == 0 || other_rest == 0 {
                return rest.cmp(&other_rest);
            }
            let inverse = Self { numerator: self.denominator, denominator: rest };
            Self { numerator: other.denominator, denominator: other_rest }.cmp(&inverse)
        })
    }
}

impl PartialOrd for Number {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

fn out_of_range() -> Unknown {
    Unknown::because("a number needs more than 38 digits")
}

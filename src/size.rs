//! A size in bytes, as people write it.

use std::str::FromStr;

use crate::error::Error;
use crate::message::OptionName;

/// Bytes, for [`KernelBuilder::memory`](crate::KernelBuilder::memory). The units k, M, G and T are powers of 1000, as in
/// this crate's messages, and Ki, Mi, Gi and Ti are powers of 1024. Case does not matter, and a B may follow.
///
/// ```
/// use susan_kernel::Size;
///
/// assert_eq!("1.5G".parse(), Ok(Size(1_500_000_000)));
/// assert_eq!("2 MiB".parse(), Ok(Size(2 << 20)));
/// assert!("lots".parse::<Size>().is_err() && "0".parse::<Size>().is_err());
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Size(pub u64);

impl FromStr for Size {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let lower = text.trim().to_lowercase();
        let number = lower.strip_suffix('b').unwrap_or(&lower);
        let in_unit = |(power, unit): (i32, char)| {
            let binary = number.strip_suffix('i').and_then(|rest| rest.strip_suffix(unit));
            let decimal = || Some((number.strip_suffix(unit)?, 1000f64.powi(power)));
            binary.map(|number| (number, 1024f64.powi(power))).or_else(decimal)
        };
        let (number, unit) = (1..).zip("kmgt".chars()).find_map(in_unit).unwrap_or((number, 1.0));
        match number.trim().parse::<f64>().map(|number| number * unit) {
            Ok(bytes) if bytes >= 1.0 && bytes.is_finite() => Ok(Self(bytes.round() as u64)),
            _ => Err(Error::option(OptionName::Memory, format!("{text:?} is not a size; give one such as 500M or 2G"))),
        }
    }
}

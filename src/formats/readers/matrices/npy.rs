//! NumPy arrays of shape (m, n, n) or (n, n).

use ndarray::{Array2, Array3};
use ndarray_npy::npy::header::Header;
use ndarray_npy::{ReadDataError, ReadableElement};

use crate::formats::error::{Result, quoted};
use crate::formats::limits::MAX_NPY_HEADER_BYTES;
use crate::formats::source::Entry;

/// A header of plain numbers has two brackets. The parser's time grows exponentially with their depth.
const MOST_BRACKETS: usize = 6;

type Decode = fn(&[u8], &Header, usize) -> Result<Vec<f64>, ReadDataError>;

pub(in crate::formats) struct Stack {
    bytes: Vec<u8>,
    header: Header,
    /// Where the entries begin, and the bytes of each.
    start: usize,
    entry_bytes: usize,
    decode: Decode,
    count: usize,
    side: usize,
}

fn decode<T: ReadableElement>(
    bytes: &[u8],
    header: &Header,
    count: usize,
    widen: fn(T) -> f64,
) -> Result<Vec<f64>, ReadDataError> {
    Ok(T::read_to_end_exact_vec(bytes, &header.type_descriptor, count)?.into_iter().map(widen).collect())
}

fn decoder(dtype: &str) -> Option<(usize, Decode)> {
    macro_rules! entries {
        ($kind:ty, $widen:expr) => {
            Some((size_of::<$kind>(), |bytes, header, count| decode::<$kind>(bytes, header, count, $widen)))
        };
    }
    match dtype.trim_start_matches(['<', '>', '|']) {
        "f8" => entries!(f64, f64::from),
        "f4" => entries!(f32, f64::from),
        "i8" => entries!(i64, |value| value as f64),
        "i4" => entries!(i32, f64::from),
        "i2" => entries!(i16, f64::from),
        "i1" => entries!(i8, f64::from),
        "u8" => entries!(u64, |value| value as f64),
        "u4" => entries!(u32, f64::from),
        "u2" => entries!(u16, f64::from),
        "u1" => entries!(u8, f64::from),
        "b1" => entries!(bool, f64::from),
        _ => None,
    }
}

/// The header, and where it ends.
fn header(bytes: &[u8]) -> Result<(Header, usize), String> {
    let end = match *bytes {
        [0x93, b'N', b'U', b'M', b'P', b'Y', 1, _, a, b, ..] => 10 + usize::from(u16::from_le_bytes([a, b])),
        [0x93, b'N', b'U', b'M', b'P', b'Y', _, _, a, b, c, d, ..] => {
            (u32::from_le_bytes([a, b, c, d]) as usize).saturating_add(12)
        }
        _ => return Err("it does not begin like one".into()),
    };
    if end > MAX_NPY_HEADER_BYTES {
        return Err(format!("its header is past the limit of {MAX_NPY_HEADER_BYTES} bytes"));
    }
    let mut head = bytes.get(..end).ok_or("its header is cut short")?;
    if head.iter().filter(|byte| b"([{".contains(byte)).count() > MOST_BRACKETS {
        return Err("it holds records".into());
    }
    Header::from_reader(&mut head).map(|header| (header, end)).map_err(|_| "its header is damaged".into())
}

impl Stack {
    pub fn read(file: &Entry) -> Result<Self> {
        let bytes = file.bytes()?;
        let (header, start) = header(&bytes)
            .map_err(|cause| file.error(format!("is no .npy file of numbers: {cause}. Write it with numpy.save")))?;
        let dtype = header.type_descriptor.as_string().map_or("records", String::as_str);
        let (entry_bytes, decode) = decoder(dtype).ok_or_else(|| {
            file.error(format!("has entries of type {}; save one array with .astype(float)", quoted(dtype)))
        })?;
        let (count, side) = match header.shape[..] {
            [rows @ (1..), columns] if rows == columns => (1, rows),
            [count, rows @ (1..), columns] if rows == columns => (count, rows),
            ref shape => {
                let remedy = match shape {
                    [rows, columns, _] if rows == columns => "move the last axis first with numpy.moveaxis(a, -1, 0)",
                    _ => "save square matrices",
                };
                return Err(file.error(format!("has the shape {shape:?}, not (m, n, n) or (n, n); {remedy}")));
            }
        };
        let (needed, held) =
            ([count, side, side].into_iter().try_fold(entry_bytes, usize::checked_mul), bytes.len() - start);
        if needed != Some(held) {
            let shape = &header.shape;
            return Err(
                file.error(format!("has {held} bytes of data, which do not make the shape {shape:?}; save it again"))
            );
        }
        Ok(Self { bytes, header, start, entry_bytes, decode, count, side })
    }

    pub fn len(&self) -> usize {
        self.count
    }

    /// Whether the array is one matrix, with no axis to stack on.
    pub fn is_single(&self) -> bool {
        self.header.shape.len() == 2
    }

    /// What decoding one matrix takes: its entries gathered, as they are stored, and as f64.
    pub fn matrix_bytes(&self) -> usize {
        let gathered = if self.header.layout.is_fortran() { 2 * self.entry_bytes } else { 0 };
        // Entries of eight bytes are widened in place.
        (self.side * self.side).saturating_mul(gathered + self.entry_bytes % size_of::<f64>() + size_of::<f64>())
    }

    pub fn whole(&self) -> Result<Array3<f64>, String> {
        let mut all = Array3::zeros((self.count, self.side, self.side));
        for (index, mut matrix) in all.outer_iter_mut().enumerate() {
            matrix.assign(&self.matrix(index)?);
        }
        Ok(all)
    }

    pub fn matrix(&self, index: usize) -> Result<Array2<f64>, String> {
        let (data, entries) = (&self.bytes[self.start..], self.side * self.side);
        let by_columns = self.header.layout.is_fortran();
        let values = if by_columns {
            let own: Vec<u8> =
                data.chunks(self.entry_bytes).skip(index).step_by(self.count).flatten().copied().collect();
            (self.decode)(&own, &self.header, entries)
        } else {
            (self.decode)(
                &data[index * entries * self.entry_bytes..][..entries * self.entry_bytes],
                &self.header,
                entries,
            )
        };
        let values = values.map_err(|error| format!("matrix {index} cannot be read ({error}); save it again"))?;
        let matrix = Array2::from_shape_vec((self.side, self.side), values).expect("the length was checked");
        Ok(if by_columns { matrix.reversed_axes() } else { matrix })
    }
}

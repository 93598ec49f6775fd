//! The few vector operations that the packed route needs, for each instruction set and precision.

use std::marker::PhantomData;
use std::ops::{Add, Div, Mul, Neg};

use bytemuck::{Pod, Zeroable, cast_slice, cast_slice_mut};
use rayon::prelude::*;

use super::flat::SMALLEST_MASK;
use crate::config::InstructionSet;
use crate::memory::{Shortage, ask_for_huge_pages, clear_and_reserve};
use crate::prepare::Precision;

pub(crate) trait Real:
    Pod
    + Send
    + Sync
    + PartialOrd
    + Into<f64>
    + Add<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
    + Neg<Output = Self>
{
    const PRECISION: Precision;
    /// A smaller mask is taken for zero.
    const SMALLEST_MASK: f64;

    fn of(value: f64) -> Self;
    fn fused(self, factor: Self, addend: Self) -> Self;

    /// Zero below [`Self::SMALLEST_MASK`], since subnormal numbers are slow.
    #[inline(always)]
    fn of_similarity(value: f64) -> Self {
        Self::of(if value.abs() < Self::SMALLEST_MASK { 0.0 } else { value })
    }
}

macro_rules! real {
    ($real:ty, $precision:ident, $smallest:expr) => {
        impl Real for $real {
            const PRECISION: Precision = Precision::$precision;
            const SMALLEST_MASK: f64 = $smallest;

            #[inline(always)]
            fn of(value: f64) -> Self {
                value as Self
            }

            /// Fused only where every processor of the target has the instruction.
            #[inline(always)]
            fn fused(self, factor: Self, addend: Self) -> Self {
                if cfg!(target_arch = "aarch64") { self.mul_add(factor, addend) } else { self * factor + addend }
            }
        }
    };
}

// Its reciprocal, times an iterate, must stay inside f32.
real!(f32, Single, 1e-30);
real!(f64, Double, SMALLEST_MASK);

pub(crate) trait Vectors: Copy + Send + Sync {
    type Real: Real;
    type Vector: Pod + Send + Sync;
    const LANES: usize = size_of::<Self::Vector>() / size_of::<Self::Real>();

    /// Runs `work`, and whatever is inlined into it, with this instruction set enabled.
    fn enable<T>(self, work: impl FnOnce() -> T) -> T;
    fn splat(self, value: Self::Real) -> Self::Vector;
    fn mul(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    fn mul_add(self, a: Self::Vector, b: Self::Vector, c: Self::Vector) -> Self::Vector;

    /// Transposes the square block whose rows are every `from_stride`th vector of `from`.
    #[inline(always)]
    fn transpose(self, from: &[Self::Vector], from_stride: usize, to: &mut [Self::Vector], to_stride: usize) {
        for row in 0..Self::LANES {
            let values: &[Self::Real] = cast_slice(std::slice::from_ref(&from[row * from_stride]));
            for (column, &value) in values.iter().enumerate() {
                cast_slice_mut(std::slice::from_mut(&mut to[column * to_stride]))[row] = value;
            }
        }
    }
}

/// Arrays that the compiler maps to the target's baseline vectors: NEON on Arm, SSE2 on x86.
#[derive(Clone, Copy)]
pub(crate) struct Portable<R, const N: usize>(pub PhantomData<R>);

impl<R: Real, const N: usize> Vectors for Portable<R, N> {
    type Real = R;
    type Vector = [R; N];

    #[inline(never)]
    fn enable<T>(self, work: impl FnOnce() -> T) -> T {
        work()
    }

    #[inline(always)]
    fn splat(self, value: R) -> [R; N] {
        [value; N]
    }

    #[inline(always)]
    fn mul(self, a: [R; N], b: [R; N]) -> [R; N] {
        std::array::from_fn(|lane| a[lane] * b[lane])
    }

    #[inline(always)]
    fn mul_add(self, a: [R; N], b: [R; N], c: [R; N]) -> [R; N] {
        std::array::from_fn(|lane| a[lane].fused(b[lane], c[lane]))
    }
}

#[cfg(target_arch = "x86_64")]
pub(crate) mod x86 {
    use std::arch::x86_64::*;

    use pulp::Simd;
    use pulp::x86::{V3, V4};

    use super::{PhantomData, Vectors};

    /// AVX2 (`V3`) or AVX-512 (`V4`). A value proves that the processor has it.
    #[derive(Clone, Copy)]
    pub(crate) struct Avx<S, R>(pub S, pub PhantomData<R>);

    macro_rules! avx {
        ($simd:ty, $real:ty, $vector:ident, $splat:ident, $mul:ident, $mul_add:ident, $block:ident) => {
            impl Vectors for Avx<$simd, $real> {
                type Real = $real;
                type Vector = <$simd as Simd>::$vector;

                #[inline(always)]
                fn enable<T>(self, work: impl FnOnce() -> T) -> T {
                    self.0.vectorize(work)
                }

                #[inline(always)]
                fn splat(self, value: $real) -> Self::Vector {
                    self.0.$splat(value)
                }

                #[inline(always)]
                fn mul(self, a: Self::Vector, b: Self::Vector) -> Self::Vector {
                    self.0.$mul(a, b)
                }

                #[inline(always)]
                fn mul_add(self, a: Self::Vector, b: Self::Vector, c: Self::Vector) -> Self::Vector {
                    self.0.$mul_add(a, b, c)
                }

                #[inline(always)]
                fn transpose(
                    self,
                    from: &[Self::Vector],
                    from_stride: usize,
                    to: &mut [Self::Vector],
                    to_stride: usize,
                ) {
                    const SIDE: usize = 32 / size_of::<$real>();
                    let last = Self::LANES - 1;
                    assert!(from_stride.max(to_stride) <= u32::MAX as usize);
                    assert!(last * from_stride < from.len() && last * to_stride < to.len());
                    let (from_stride, to_stride) = (from_stride * Self::LANES, to_stride * Self::LANES);
                    let (from, to) = (from.as_ptr().cast::<$real>(), to.as_mut_ptr().cast::<$real>());
                    for row in 0..Self::LANES / SIDE {
                        for column in 0..Self::LANES / SIDE {
                            // SAFETY: `self` proves AVX, and the assertions put all LANES rows of both
                            // blocks inside their slices. Checking each access instead doubles the cost.
                            unsafe {
                                let from = from.add(SIDE * (row * from_stride + column));
                                $block(from, from_stride, to.add(SIDE * (column * to_stride + row)), to_stride);
                            }
                        }
                    }
                }
            }
        };
    }

    avx!(V3, f32, f32s, splat_f32s, mul_f32s, mul_add_f32s, transpose_8x8);
    avx!(V3, f64, f64s, splat_f64s, mul_f64s, mul_add_f64s, transpose_4x4);
    avx!(V4, f32, f32s, splat_f32s, mul_f32s, mul_add_f32s, transpose_8x8);
    avx!(V4, f64, f64s, splat_f64s, mul_f64s, mul_add_f64s, transpose_4x4);

    /// Loading half rows into the two halves of a register leaves only in-lane shuffles to do.
    ///
    /// # Safety
    /// The processor has AVX, and both pointers address 8 rows of 8 values at their strides.
    #[inline(always)]
    unsafe fn transpose_8x8(from: *const f32, from_stride: usize, to: *mut f32, to_stride: usize) {
        for half in [0, 4] {
            // SAFETY: every access is to one of those rows.
            unsafe {
                macro_rules! rows {
                    ($row:literal) => {
                        _mm256_loadu2_m128(
                            from.add(($row + 4) * from_stride + half),
                            from.add($row * from_stride + half),
                        )
                    };
                }
                let (a, b, c, d) = (rows!(0), rows!(1), rows!(2), rows!(3));
                let (ab_low, ab_high) = (_mm256_unpacklo_ps(a, b), _mm256_unpackhi_ps(a, b));
                let (cd_low, cd_high) = (_mm256_unpacklo_ps(c, d), _mm256_unpackhi_ps(c, d));
                _mm256_storeu_ps(to.add(half * to_stride), _mm256_shuffle_ps::<0x44>(ab_low, cd_low));
                _mm256_storeu_ps(to.add((half + 1) * to_stride), _mm256_shuffle_ps::<0xee>(ab_low, cd_low));
                _mm256_storeu_ps(to.add((half + 2) * to_stride), _mm256_shuffle_ps::<0x44>(ab_high, cd_high));
                _mm256_storeu_ps(to.add((half + 3) * to_stride), _mm256_shuffle_ps::<0xee>(ab_high, cd_high));
            }
        }
    }

    /// # Safety
    /// The processor has AVX, and both pointers address 4 rows of 4 values at their strides.
    #[inline(always)]
    unsafe fn transpose_4x4(from: *const f64, from_stride: usize, to: *mut f64, to_stride: usize) {
        for half in [0, 2] {
            // SAFETY: every access is to one of those rows.
            unsafe {
                let a = _mm256_loadu2_m128d(from.add(2 * from_stride + half), from.add(half));
                let b = _mm256_loadu2_m128d(from.add(3 * from_stride + half), from.add(from_stride + half));
                _mm256_storeu_pd(to.add(half * to_stride), _mm256_unpacklo_pd(a, b));
                _mm256_storeu_pd(to.add((half + 1) * to_stride), _mm256_unpackhi_pd(a, b));
            }
        }
    }
}

/// Work that is generic over the vector operations.
pub(crate) trait WithVectors {
    type Output;

    fn run<S: Vectors>(self, vectors: S) -> Self::Output;
}

pub(crate) fn dispatch<W: WithVectors>(set: InstructionSet, precision: Precision, work: W) -> W::Output {
    macro_rules! by_precision {
        ($single:expr, $double:expr) => {
            match precision {
                Precision::Single => work.run($single),
                Precision::Double => work.run($double),
            }
        };
    }
    #[cfg(target_arch = "x86_64")]
    match (set, pulp::Arch::new()) {
        (InstructionSet::Best, pulp::Arch::V4(simd)) => {
            return by_precision!(x86::Avx(simd, PhantomData::<f32>), x86::Avx(simd, PhantomData::<f64>));
        }
        (InstructionSet::Best, pulp::Arch::V3(simd)) => {
            return by_precision!(x86::Avx(simd, PhantomData::<f32>), x86::Avx(simd, PhantomData::<f64>));
        }
        _ => {}
    }
    match set {
        #[cfg(debug_assertions)]
        InstructionSet::PortableWide => {
            by_precision!(Portable::<f32, 16>(PhantomData), Portable::<f64, 8>(PhantomData))
        }
        _ => by_precision!(Portable::<f32, 4>(PhantomData), Portable::<f64, 2>(PhantomData)),
    }
}

/// The lanes of a vector under [`dispatch`].
pub(crate) fn lanes(set: InstructionSet, precision: Precision) -> usize {
    struct Lanes;

    impl WithVectors for Lanes {
        type Output = usize;

        fn run<S: Vectors>(self, _: S) -> usize {
            S::LANES
        }
    }

    dispatch(set, precision, Lanes)
}

pub(crate) fn instruction_set_name(set: InstructionSet) -> &'static str {
    match (set, pulp::Arch::new()) {
        #[cfg(target_arch = "x86_64")]
        (InstructionSet::Best, pulp::Arch::V4(_)) => "AVX-512",
        #[cfg(target_arch = "x86_64")]
        (InstructionSet::Best, pulp::Arch::V3(_)) => "AVX2",
        (InstructionSet::Best, _) if cfg!(target_arch = "aarch64") => "NEON",
        _ => "portable",
    }
}

#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C, align(64))]
struct CacheLine([u8; 64]);

/// From 64 MB on, the first touch of a buffer's pages takes so long that all threads share it.
const SHARED_LINES: usize = 1 << 20;

/// Scratch memory that serves as vectors of any width. It grows and is never cleared.
#[derive(Debug, Default)]
pub(crate) struct Buffer(Vec<CacheLine>);

impl Buffer {
    #[inline]
    pub fn take<V: Pod>(&mut self, count: usize) -> &mut [V] {
        let lines = (count * size_of::<V>()).div_ceil(64);
        if self.0.len() < lines {
            self.0.resize(lines, Zeroable::zeroed());
        }
        &mut cast_slice_mut(&mut self.0[..lines])[..count]
    }

    /// For a buffer that grows with the product of two graphs' sizes.
    #[inline]
    pub fn try_take<V: Pod>(&mut self, count: usize) -> Result<&mut [V], Shortage> {
        let lines = (count * size_of::<V>()).div_ceil(64);
        if self.0.len() < lines {
            clear_and_reserve(&mut self.0, lines)?;
            // Advice comes too late for pages that are touched, so reserve first and fill afterwards.
            ask_for_huge_pages(self.0.spare_capacity_mut());
            if lines >= SHARED_LINES {
                self.0.par_extend(rayon::iter::repeat_n(CacheLine::zeroed(), lines));
            }
        }
        Ok(self.take(count))
    }
}

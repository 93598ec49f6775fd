//! A kernel matrix as a picture.

use base64::Engine;
use maud::{Html, html};
use ndarray::Array2;

use super::Sample;
use super::text::{number, shortened};

/// The palette's last colour is for NaN.
const MISSING: u8 = 255;
/// The picture's side and margins in SVG units.
const SIDE: f64 = 420.0;
const LEFT: f64 = 104.0;
const TOP: f64 = 26.0;
/// The width that a character of a label may take.
const CHARACTER: f64 = 7.0;

/// Kernel values between two samples. The colours span the 1st to the 99th percentile, because a few graphs with
/// extreme values would otherwise leave all others one colour.
#[derive(Clone, Debug)]
pub struct HeatMap<'a> {
    rows: &'a Sample,
    columns: &'a Sample,
    shades: Array2<u8>,
    span: (f64, f64),
}

impl<'a> HeatMap<'a> {
    /// `entry` gives the value for a place in each sample.
    pub fn new(rows: &'a Sample, columns: &'a Sample, entry: impl FnMut((usize, usize)) -> f64) -> Self {
        let values = Array2::from_shape_fn((rows.graphs.len(), columns.graphs.len()), entry);
        let mut known: Vec<f64> = values.iter().copied().filter(|value| value.is_finite()).collect();
        known.sort_unstable_by(f64::total_cmp);
        let inside = |cut: usize| known.get(cut).copied().zip(known.iter().rev().nth(cut).copied());
        let (low, high) = inside(known.len() / 100).filter(|(low, high)| low < high).or(inside(0)).unwrap_or_default();
        let shade = |value: f64| match (value - low) / (high - low) {
            _ if !value.is_finite() => MISSING,
            share => (share.clamp(0.0, 1.0) * f64::from(MISSING - 1)).round() as u8,
        };
        Self { rows, columns, shades: values.mapv(shade), span: (low, high) }
    }

    /// The coloured cells alone, enlarged to at least 512 pixels a side.
    pub fn png(&self) -> Vec<u8> {
        let (rows, columns) = self.shades.dim();
        self.encode(512usize.div_ceil(rows.max(columns).max(1)))
    }

    /// With the classes, the scale and a caption.
    pub fn svg(&self) -> String {
        self.markup().into_string()
    }

    fn encode(&self, zoom: usize) -> Vec<u8> {
        let (rows, columns) = self.shades.dim();
        let shade = |(y, x): (usize, usize)| self.shades.get((y / zoom, x / zoom)).copied().unwrap_or(MISSING);
        let pixels = Array2::from_shape_fn((rows.max(1) * zoom, columns.max(1) * zoom), shade);
        let colours =
            (0..MISSING).flat_map(|shade| colorous::VIRIDIS.eval_rational(shade.into(), MISSING.into()).into_array());
        let mut bytes = Vec::new();
        let mut encoder = png::Encoder::new(&mut bytes, pixels.ncols() as u32, pixels.nrows() as u32);
        encoder.set_color(png::ColorType::Indexed);
        encoder.set_palette(colours.chain([200; 3]).collect::<Vec<u8>>());
        let written = encoder
            .write_header()
            .and_then(|mut writer| writer.write_image_data(pixels.as_slice().unwrap_or_default()));
        written.expect("the pixels have the header's size, and go to memory");
        bytes
    }

    pub(super) fn markup(&self) -> Html {
        let image = format!("data:image/png;base64,{}", base64::prelude::BASE64_STANDARD.encode(self.encode(1)));
        let caption = match self.rows == self.columns {
            true => self.rows.caption(),
            false => format!("rows: {}; columns: {}", self.rows.caption(), self.columns.caption()),
        };
        let (low, high) = self.span;
        // Enough digits to tell the ends apart.
        let digits = (2.0 - ((high - low) / high.abs().max(low.abs())).log10()).clamp(2.0, 15.0) as usize;
        let end = |value: f64| {
            if digits > 2 && (0.1..10.0).contains(&value) { format!("{value:.digits$}") } else { number(value) }
        };
        let (width, height, scale) = (LEFT + SIDE + 16.0, TOP + SIDE + 74.0, TOP + SIDE + 12.0);
        html! {
            svg.heat-map xmlns="http://www.w3.org/2000/svg" viewBox={ "0 0 " (width) " " (height) } width=(width)
                role="img" font-family="system-ui, sans-serif" font-size="12" {
                title { "Kernel values: " (caption) }
                rect width=(width) height=(height) fill="white" {}
                image x=(LEFT) y=(TOP) width=(SIDE) height=(SIDE) preserveAspectRatio="none"
                    style="image-rendering: pixelated" href=(image) {}
                @for (name, from, to) in bands(self.rows) {
                    @if from > 0.0 { path d={ "M" (LEFT) " " (TOP + from) "h" (SIDE) } stroke="white" {} }
                    @if to - from >= 11.0 {
                        text x=(LEFT - 6.0) y=(TOP + (from + to) / 2.0 + 4.0) text-anchor="end" {
                            (shortened(name, ((LEFT - 6.0) / CHARACTER) as usize))
                        }
                    }
                }
                @for (name, from, to) in bands(self.columns) {
                    @if from > 0.0 { path d={ "M" (LEFT + from) " " (TOP) "v" (SIDE) } stroke="white" {} }
                    text x=(LEFT + (from + to) / 2.0) y=(TOP - 8.0) text-anchor="middle" {
                        (shortened(name, ((to - from - 6.0) / CHARACTER) as usize))
                    }
                }
                @for step in 0..60 {
                    rect x=(LEFT + SIDE * step as f64 / 60.0) y=(scale) width=(SIDE / 60.0) height="10"
                        shape-rendering="crispEdges" fill=(format!("#{:x}", colorous::VIRIDIS.eval_rational(step, 60))) {}
                }
                text x=(LEFT) y=(scale + 26.0) { "≤ " (end(low)) }
                text x=(LEFT + SIDE) y=(scale + 26.0) text-anchor="end" { "≥ " (end(high)) }
                text x=(LEFT + SIDE) y=(scale + 50.0) text-anchor="end" fill="#555" { (caption) }
            }
        }
    }
}

/// Each group with its ends along the picture's side.
fn bands(sample: &Sample) -> impl Iterator<Item = (&str, f64, f64)> {
    let along = |place: usize| (SIDE * place as f64 / sample.graphs.len() as f64 * 10.0).round() / 10.0;
    sample.groups.iter().map(move |(name, places)| (name.as_str(), along(places.start), along(places.end)))
}

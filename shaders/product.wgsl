// The banded product Z ← mask(T) ∘ Σ_f A_f Z B_fᵀ, in blocks of 4 × 4 entries.
//
// A quad is four neighbouring vertices. `left_product` forms Y = (A Z)ᵀ and `right_product` finishes the product,
// so both add up whole vec4 rows and transpose in registers. Blocks outside the band are never
// written and never read. The file that includes this one says where the cells live, by defining
// `load` and `store`.

// Invocations in a workgroup, and the width of the first of the two levels that sum over them.
override LANES: u32 = 64;
override FAN: u32 = 8;
override FANS: u32 = LANES / FAN;
// 0: none, 1: linear, 2: Gaussian.
override FEATURE_KERNEL: u32 = 0;
override SHAPED: bool = false;
override PER_VISIT: bool = false;
override UNEQUAL_ENDS: bool = false;

struct Params {
    first_task: u32,
    step: u32,
    bandwidth: u32,
    // How far apart two coarse keys can be and still be in band.
    reach: u32,
    inverse_width: f32,
    dimensions: u32,
    // Always 3. See `loops_run_to_the_end`.
    three: u32,
    blocks_per_task: u32,
}

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> row_graphs: array<vec4<u32>>;
@group(0) @binding(2) var<storage, read> column_graphs: array<vec4<u32>>;
@group(0) @binding(3) var<storage, read> by_gap: array<f32>;
// (row graph, column graph, first result, steps)
@group(0) @binding(4) var<storage, read> tasks: array<vec4<u32>>;
@group(0) @binding(5) var<storage, read_write> results: array<f32>;

var<workgroup> partial_sums: array<vec4<f32>, LANES>;
var<workgroup> fan_sums: array<vec4<f32>, FANS>;

const ROW = 0u;
const COLUMN = 1u;

// The words of a quad, each with a value for its four vertices.
const GROUP_LOW = 0u;
const GROUP_HIGH = 1u;
const POSITION = 2u;
const COARSE_KEY = 3u;
const MASS = 4u;
const STOP = 5u;
const START_WEIGHT = 6u;
// Then two for each dimension: the value rounded to f32, and what rounding left.
const FEATURES = 7u;

const SHORT_ROW = 32u;
const ABSENT = 0xffffffffu;

struct Graph {
    quads: u32,
    layers: u32,
    quads_at: u32,
    // For each layer: its name, then the first and last link of every vertex, two words a quad.
    layers_at: u32,
}

struct Pair {
    a: Graph,
    b: Graph,
    // Z has a row of b.quads cells for each vertex of a. Y has one of a.quads for each layer and vertex of b.
    z_at: u32,
    y_at: u32,
}

fn word(side: u32, at: u32) -> vec4<u32> {
    if side == ROW {
        return row_graphs[at];
    }
    return column_graphs[at];
}

fn open_graph(side: u32, at: u32) -> Graph {
    let header = word(side, at);
    return Graph(header.x, header.y, at + 1u, header.z);
}

fn open_pair(task: vec4<u32>, z_at: u32) -> Pair {
    let a = open_graph(ROW, task.x);
    let b = open_graph(COLUMN, task.y);
    return Pair(a, b, z_at, z_at + 4u * a.quads * b.quads);
}

fn quad_at(graph: Graph, quad: u32) -> u32 {
    return graph.quads_at + quad * (FEATURES + 2u * params.dimensions);
}

fn layer_at(graph: Graph, layer: u32) -> u32 {
    return graph.layers_at + layer * (1u + 2u * graph.quads);
}

fn reals(side: u32, at: u32) -> vec4<f32> {
    return bitcast<vec4<f32>>(word(side, at));
}

// The layer of a that has the name of this layer of b.
fn same_layer(pair: Pair, layer: u32) -> u32 {
    let name = word(COLUMN, layer_at(pair.b, layer)).xy;
    for (var own = 0u; own < pair.a.layers; own++) {
        if all(word(ROW, layer_at(pair.a, own)).xy == name) {
            return own;
        }
    }
    return ABSENT;
}

// The coarse keys that can be in band with a quad.
fn band_of(side: u32, at: u32) -> vec2<u32> {
    let keys = word(side, at + COARSE_KEY);
    return vec2(keys.x - min(keys.x, params.reach), keys.w + params.reach);
}

fn in_band(a_at: u32, b_at: u32) -> bool {
    let keys = word(ROW, a_at + COARSE_KEY);
    let band = band_of(COLUMN, b_at);
    return keys.x <= band.y && band.x <= keys.w;
}

// In a block, m[r] is the row of a's vertex r, across b's four vertices.
fn outer(a: vec4<f32>, b: vec4<f32>) -> mat4x4<f32> {
    return mat4x4(a.x * b, a.y * b, a.z * b, a.w * b);
}

fn times(m: mat4x4<f32>, n: mat4x4<f32>) -> mat4x4<f32> {
    return mat4x4(m[0] * n[0], m[1] * n[1], m[2] * n[2], m[3] * n[3]);
}

fn magnitudes(m: mat4x4<f32>) -> mat4x4<f32> {
    return mat4x4(abs(m[0]), abs(m[1]), abs(m[2]), abs(m[3]));
}

fn differences(a: vec4<f32>, b: vec4<f32>) -> mat4x4<f32> {
    return mat4x4(a.x - b, a.y - b, a.z - b, a.w - b);
}

// Σ m[r][c] · a's field[r] · b's field[c]
fn weigh(m: mat4x4<f32>, a_at: u32, b_at: u32, field: u32) -> f32 {
    return dot(m * reals(ROW, a_at + field), reals(COLUMN, b_at + field));
}

fn attribute_row(low: u32, high: u32, position: u32, b_at: u32) -> vec4<f32> {
    let positions = word(COLUMN, b_at + POSITION);
    let gap = max(positions, vec4(position)) - min(positions, vec4(position));
    let differ = (word(COLUMN, b_at + GROUP_LOW) ^ vec4(low)) | (word(COLUMN, b_at + GROUP_HIGH) ^ vec4(high));
    let outside = vec4(params.bandwidth + 1u);
    let capped = select(outside, min(gap, outside), differ == vec4(0u));
    if SHAPED {
        return vec4(by_gap[capped.x], by_gap[capped.y], by_gap[capped.z], by_gap[capped.w]);
    }
    return vec4<f32>(outside - capped) * params.inverse_width;
}

fn similarity(a_at: u32, b_at: u32) -> mat4x4<f32> {
    let low = word(ROW, a_at + GROUP_LOW);
    let high = word(ROW, a_at + GROUP_HIGH);
    let position = word(ROW, a_at + POSITION);
    let t = mat4x4(
        attribute_row(low.x, high.x, position.x, b_at),
        attribute_row(low.y, high.y, position.y, b_at),
        attribute_row(low.z, high.z, position.z, b_at),
        attribute_row(low.w, high.w, position.w, b_at),
    );
    if FEATURE_KERNEL == 0u {
        return t;
    }
    var sum = mat4x4<f32>();
    for (var at = FEATURES; at < FEATURES + 2u * params.dimensions; at += 2u) {
        let x = reals(ROW, a_at + at);
        let y = reals(COLUMN, b_at + at);
        if FEATURE_KERNEL == 1u {
            sum += outer(x, y);
        } else {
            let apart = differences(x, y) + differences(reals(ROW, a_at + at + 1u), reals(COLUMN, b_at + at + 1u));
            sum += times(apart, apart);
        }
    }
    if FEATURE_KERNEL == 2u {
        let far = vec4(80.0);
        sum = mat4x4(exp(-min(sum[0], far)), exp(-min(sum[1], far)), exp(-min(sum[2], far)), exp(-min(sum[3], far)));
    }
    return times(t, sum);
}

// Σ weight · cell(first + source · stride) over the links whose source has a coarse key in `band`.
// A link is (source, weight, the source's coarse key). Two levels keep a hub's rounding small.
fn row_sum(side: u32, first_link: u32, end: u32, first: u32, stride: u32, band: vec2<u32>) -> vec4<f32> {
    var total = vec4<f32>();
    for (var part = first_link; part < end; part += SHORT_ROW) {
        var sum = vec4<f32>();
        for (var at = part; at < min(part + SHORT_ROW, end); at++) {
            let link = word(side, at);
            if side == COLUMN || (band.x <= link.z && link.z <= band.y) {
                sum += bitcast<f32>(link.y) * load(first + link.x * stride);
            }
        }
        total += sum;
    }
    return total;
}

// The sums of a quad's four rows, transposed.
fn quad_sums(side: u32, layer: u32, quad: u32, first: u32, stride: u32, band: vec2<u32>) -> mat4x4<f32> {
    let starts = word(side, layer + 1u + 2u * quad);
    let ends = word(side, layer + 2u + 2u * quad);
    return transpose(mat4x4(
        row_sum(side, starts.x, ends.x, first, stride, band),
        row_sum(side, starts.y, ends.y, first, stride, band),
        row_sum(side, starts.z, ends.z, first, stride, band),
        row_sum(side, starts.w, ends.w, first, stride, band),
    ));
}

fn store_block(first: u32, stride: u32, m: mat4x4<f32>) {
    store(first, m[0]);
    store(first + stride, m[1]);
    store(first + 2u * stride, m[2]);
    store(first + 3u * stride, m[3]);
}

// Writes a block of Z₀ and returns its share of (odd, even, with_start).
fn start_block(pair: Pair, block: u32) -> vec3<f32> {
    let i = block / pair.b.quads;
    let j = block % pair.b.quads;
    let a_at = quad_at(pair.a, i);
    let b_at = quad_at(pair.b, j);
    if !in_band(a_at, b_at) {
        return vec3<f32>();
    }
    let t = similarity(a_at, b_at);
    let stops = outer(reals(ROW, a_at + STOP), reals(COLUMN, b_at + STOP));
    store_block(pair.z_at + 4u * i * pair.b.quads + j, pair.b.quads, times(t, stops));
    // t² / |mask|
    var share = magnitudes(t);
    if !PER_VISIT {
        share = magnitudes(mat4x4(sign(t[0]), sign(t[1]), sign(t[2]), sign(t[3])));
    }
    return vec3(0.0, weigh(times(share, times(stops, stops)), a_at, b_at, MASS), 0.0);
}

// The first pass. Neighbouring invocations read neighbouring cells of Z.
fn left_block(pair: Pair, block: u32) {
    let i = block / pair.b.quads;
    let j = block % pair.b.quads;
    let band = band_of(COLUMN, quad_at(pair.b, j));
    for (var layer = 0u; layer < pair.b.layers; layer++) {
        let own = same_layer(pair, layer);
        if own != ABSENT {
            let sums = quad_sums(ROW, layer_at(pair.a, own), i, pair.z_at + j, pair.b.quads, band);
            store_block(pair.y_at + 4u * (layer * pair.b.quads + j) * pair.a.quads + i, pair.a.quads, sums);
        }
    }
}

// The second pass. It replaces a block of Z and returns its share of (odd, even, with_start).
fn right_block(pair: Pair, block: u32) -> vec3<f32> {
    let i = block % pair.a.quads;
    let j = block / pair.a.quads;
    let a_at = quad_at(pair.a, i);
    let b_at = quad_at(pair.b, j);
    if !in_band(a_at, b_at) {
        return vec3<f32>();
    }
    var v = mat4x4<f32>();
    for (var layer = 0u; layer < pair.b.layers; layer++) {
        if same_layer(pair, layer) != ABSENT {
            let first = pair.y_at + 4u * layer * pair.b.quads * pair.a.quads + i;
            v += quad_sums(COLUMN, layer_at(pair.b, layer), j, first, pair.a.quads, vec2<u32>());
        }
    }
    let t = similarity(a_at, b_at);
    let once = times(t, v);
    var next = once;
    if !PER_VISIT {
        next = times(t, once);
    }
    let stride = pair.b.quads;
    let first = pair.z_at + 4u * i * stride + j;
    let old = mat4x4(load(first), load(first + stride), load(first + 2u * stride), load(first + 3u * stride));
    store_block(first, stride, next);
    var with_start = 0.0;
    if UNEQUAL_ENDS {
        with_start = weigh(once, a_at, b_at, START_WEIGHT);
    }
    // A negative mask must not make the squared norm cancel.
    let squares = magnitudes(times(v, next));
    return vec3(weigh(times(v, old), a_at, b_at, MASS), weigh(squares, a_at, b_at, MASS), with_start);
}

// 1, unless the driver has begun to end loops early, as Mesa 22's lavapipe does for good after
// 65,535 iterations. Summed over the workgroup, this is the pair's done marker.
fn loops_run_to_the_end() -> f32 {
    var count = 0u;
    for (var turn = 0u; turn < params.three; turn++) {
        count = 3u * count + 1u;
    }
    return f32(count == 13u);
}

// Needs a barrier after the partial sums are written.
fn sum_fans(lane: u32) {
    if lane < FANS {
        var sum = vec4<f32>();
        for (var at = lane; at < LANES; at += FANS) {
            sum += partial_sums[at];
        }
        fan_sums[lane] = sum;
    }
}

// Needs a barrier after `sum_fans`.
fn sum_all() -> vec4<f32> {
    var sum = vec4<f32>();
    for (var at = 0u; at < FANS; at++) {
        sum += fan_sums[at];
    }
    return sum;
}

// Step 0 has no odd scalar; the done marker takes its place.
fn record(first_result: u32, step: u32, sum: vec4<f32>) {
    let at = first_result + step * select(2u, 3u, UNEQUAL_ENDS);
    if step > 0u {
        results[at] = sum.x;
    }
    results[at + 1u] = sum.y;
    if UNEQUAL_ENDS {
        results[at + 2u] = sum.z;
    }
}

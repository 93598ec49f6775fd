// T for a block, and the pieces that the host's `vertex_kernel` and `edge_kernel` are written with. Those compare
// the four members of one item with the member c of another.

// The block's T.
var<private> t: Block;

// (1 / (δ + 1), the weight of the walks of length 0 if they compare vertices)
const SETTINGS = 0u;

fn differ(a_low: vec4<u32>, a_high: vec4<u32>, b_low: u32, b_high: u32) -> vec4<bool> {
    return ((a_low ^ vec4(b_low)) | (a_high ^ vec4(b_high))) != vec4(0u);
}

fn band_column(own: Own, c: u32) -> Quad {
    let a = own.a.item.at.x;
    let b = own.b.item.at.x;
    let position = vec4(words[b + POSITION][c]);
    let apart = differ(words[a + GROUP_LOW], words[a + GROUP_HIGH], words[b + GROUP_LOW][c], words[b + GROUP_HIGH][c]);
    if !HAS_WIDTH {
        return select(Quad(1.0), Quad(), apart | (words[a + POSITION] != position));
    }
    let gap = max(words[a + POSITION], position) - min(words[a + POSITION], position);
    // The first word has δ + 1.
    let outside = vec4(words[0].x);
    let capped = select(min(gap, outside), outside, apart);
    if SHAPED {
        let at = GAPS_AT + capped;
        return Quad(reals[at.x].x, reals[at.y].x, reals[at.z].x, reals[at.w].x);
    }
    return Quad(outside - capped) * reals[SETTINGS].x;
}

fn similarity_column(own: Own, c: u32) -> Quad {
    return band_column(own, c) * vertex_kernel(own.a.item, own.b.item, c);
}

fn similarity(own: Own) -> Block {
    var all = Block();
    for (var c = 0u; c < 4u; c++) {
        // Moving the columns along spares an index that is not constant, which would put them in memory.
        all = Block(all[1], all[2], all[3], similarity_column(own, c));
    }
    return all;
}

// The factor that a walk picks up at an inner vertex.
fn masked(m: Block) -> Block {
    if PER_VISIT {
        return times(t, m);
    }
    return times(t, times(t, m));
}

// A Gaussian's feature is a whole number of small steps and a remainder. The first parts subtract exactly, which no
// reordering of sums can spoil.
fn difference(a_steps: vec4<u32>, a_rest: Quad, b_steps: u32, b_rest: real) -> Quad {
    return Quad(bitcast<vec4<i32>>(a_steps - vec4(b_steps))) + (a_rest - b_rest);
}

// 2⁻ᵏ for k below 127.
fn halved(k: vec4<u32>) -> Quad {
    return Quad(bitcast<vec4<f32>>((vec4(127u) - k) << vec4(23u)));
}

// WGSL's own exp has no f64, and may be off by many ulps.
fn exp_of_negative(x: Quad) -> Quad {
    const FARTHEST = select(80.0, 700.0, DOUBLE);
    let capped = min(x, Quad(FARTHEST));
    let k = vec4<u32>(vec4<f32>(capped) * 1.442695 + 0.5);
    let r = Quad(k) * 0.6931471805599453 - capped;
    var sum = Quad(1.0 / 5040.0);
    if DOUBLE {
        let late = 1.0 / 39916800.0 + r * (1.0 / 479001600.0 + r * (1.0 / 6227020800.0));
        sum += r * (1.0 / 40320.0 + r * (1.0 / 362880.0 + r * (1.0 / 3628800.0 + r * late)));
    }
    sum = 1.0 / 24.0 + r * (1.0 / 120.0 + r * (1.0 / 720.0 + r * sum));
    sum = 1.0 + r * (1.0 + r * (0.5 + r * (1.0 / 6.0 + r * sum)));
    var power = halved(k / 8u) * halved(k / 8u);
    power *= power;
    return select(sum * halved(k % 8u) * (power * power), Quad(), x > capped);
}

// The inner product of two lists' histograms. Each is a range of words (label, label, its share's place), by label.
fn overlap(a: Place, a_range: vec2<u32>, b: Place, b_range: vec2<u32>) -> real {
    var sum = real();
    var at = vec2(a_range.x, b_range.x);
    while at.x < a_range.y && at.y < b_range.y {
        let ours = words[a.x + at.x];
        let theirs = words[b.x + at.y];
        let is_same = all(ours.xy == theirs.xy);
        if is_same {
            sum += reals[a.y + ours.z].x * reals[b.y + theirs.z].x;
        }
        let is_before = ours.y < theirs.y || (ours.y == theirs.y && ours.x < theirs.x);
        at += vec2(u32(is_before || is_same), u32(!is_before));
    }
    return sum;
}

fn overlaps(a: Place, firsts: vec4<u32>, ends: vec4<u32>, b: Place, b_range: vec2<u32>) -> Quad {
    var all = Quad();
    for (var r = 0u; r < 4u; r++) {
        all = Quad(all.yzw, overlap(a, vec2(firsts[r], ends[r]), b, b_range));
    }
    return all;
}

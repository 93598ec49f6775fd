// What every shader is given. The host puts `real`, which is f32 or f64, and the constants of a variant in front.

// Four numbers, and sixteen.
alias Quad = vec4<real>;
alias Block = mat4x4<real>;

struct Params {
    // The dispatch's first entry in `workgroups`.
    first: u32,
    step: u32,
    // Always 3. See `mark_done`.
    three: u32,
}

struct Markers {
    done: atomic<u32>,
    cut_short: atomic<u32>,
}

@group(0) @binding(0) var<uniform> params: Params;
// Two words say what each workgroup does.
@group(0) @binding(1) var<storage, read> workgroups: array<array<vec4<u32>, 2>>;
@group(0) @binding(2) var<storage, read> words: array<vec4<u32>>;
@group(0) @binding(3) var<storage, read> reals: array<Quad>;
@group(0) @binding(4) var<storage, read_write> results: array<real>;
@group(0) @binding(5) var<storage, read_write> markers: Markers;
@group(0) @binding(6) var<storage, read_write> scratch: array<Quad>;

// Every invocation ends here, so that the host notices a dispatch that was killed. It also notices a driver that ends
// loops early, as Mesa 22's lavapipe does for good after 65,535 turns.
fn mark_done(lane: u32) {
    var count = 0u;
    for (var turn = 0u; turn < params.three; turn++) {
        count = 3u * count + 1u;
    }
    if count != 13u {
        atomicStore(&markers.cut_short, 1u);
    }
    if lane == 0u {
        atomicAdd(&markers.done, 1u);
    }
}

// In a block, m[c] belongs to the column graph's vertex c and runs over four vertices of the row graph.
fn outer(a: Quad, b: Quad) -> Block {
    return Block(a * b.x, a * b.y, a * b.z, a * b.w);
}

fn times(m: Block, n: Block) -> Block {
    return Block(m[0] * n[0], m[1] * n[1], m[2] * n[2], m[3] * n[3]);
}

fn store_results(first: u32, four: Quad) {
    for (var at = 0u; at < 4u; at++) {
        results[first + at] = four[at];
    }
}

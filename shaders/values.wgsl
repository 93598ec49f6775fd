// The program for values: powers of W, or Lanczos's recurrence. It returns the scalars of `series/scalars.rs`.
//
// The iterate x is kept so that Z = T ∘ x, which needs no division by T. Step k sums ⟨x, Wx⟩, ‖x‖² and ⟨p, x⟩ for the
// x that it starts from, so Lanczos's recurrence waits for one sum a step.

const CURRENT = 0u;
const PRODUCT = 1u;
const EARLIER = 2u;

fn products(tile: Tile) -> u32 {
    return tile.steps;
}

fn is_turned(tile: Tile, step: u32) -> bool {
    return false;
}

fn in_band(m: Block) -> Block {
    let zero = Quad();
    return Block(
        select(m[0], zero, t[0] == zero),
        select(m[1], zero, t[1] == zero),
        select(m[2], zero, t[2] == zero),
        select(m[3], zero, t[3] == zero),
    );
}

fn begin(tile: Tile, own: Own) {
    keep(CURRENT, in_band(stops(own)));
    if LANCZOS {
        keep(EARLIER, Block());
    }
}

fn iterate() -> Block {
    return times(t, kept(CURRENT));
}

// Σ m ∘ n, weighted by the column graph's mass.
fn inner(m: Block, n: Block, own: Own) -> real {
    return dot(Quad(dot(m[0], n[0]), dot(m[1], n[1]), dot(m[2], n[2]), dot(m[3], n[3])), own.b.mass);
}

// The shares of x, given W x.
fn measure(own: Own, product: Block) {
    let x = kept(CURRENT);
    var weighted = times(Block(own.a.mass, own.a.mass, own.a.mass, own.a.mass), x);
    var signed_x = x;
    if PER_VISIT {
        weighted = times(t, weighted);
    }
    if PER_VISIT && GENERAL {
        // A negative T must not make the squared norm cancel.
        signed_x = times(Block(sign(t[0]), sign(t[1]), sign(t[2]), sign(t[3])), x);
    }
    shares[0] = Quad(inner(weighted, product, own), inner(weighted, signed_x, own), 0.0, 0.0);
    if UNEQUAL_ENDS {
        shares[0].z = dot(weighted * (own.b.mass * own.b.start), own.a.start);
    }
}

fn absorb(tile: Tile, own: Own, step: u32, v: Block) {
    var product = times(t, v);
    if PER_VISIT {
        product = in_band(v);
    }
    measure(own, product);
    keep(select(CURRENT, PRODUCT, LANCZOS), product);
}

// 1/√square, or 0 for a vector that has vanished. Vulkan promises only f32's digits for roots and quotients in f64.
fn normaliser(square: real) -> real {
    if square <= SMALLEST {
        return real();
    }
    var root = inverseSqrt(square);
    root *= 1.5 - 0.5 * (square * root) * root;
    return root * (1.5 - 0.5 * (square * root) * root);
}

fn update(total: Quad) {
    let shrink = normaliser(total.y);
    let x = kept(CURRENT) * shrink;
    keep(CURRENT, kept(PRODUCT) * shrink - x * (total.x * shrink * shrink) - kept(EARLIER) * (total.y * shrink));
    keep(EARLIER, x);
}

fn conclude(tile: Tile, own: Own) {
    measure(own, Block());
}

fn record_quad(tile: Tile, run: Run, sum: Quad) {}

// Each scalar has a row of all the job's pairs: ‖x‖², ⟨p, x⟩ if it is needed, and then the next step's ⟨x, Wx⟩.
fn record(tile: Tile, pair: u32, step: u32, round: u32, sum: Quad) {
    const SCALARS = select(2u, 3u, UNEQUAL_ENDS);
    let at = tile.first_result + (step - 1u) * SCALARS * tile.result_stride + pair;
    results[at] = sum.y;
    if UNEQUAL_ENDS {
        results[at + tile.result_stride] = sum.z;
    }
    if step <= tile.steps {
        var shrink = real(1.0);
        if LANCZOS {
            shrink = normaliser(sum.y);
        }
        results[at + (SCALARS - 1u) * tile.result_stride] = sum.x * shrink * shrink;
    }
}

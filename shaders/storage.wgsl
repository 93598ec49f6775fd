// A tile that is too large for workgroup memory lies in `scratch`, and many workgroups share it. Where
// resident.wgsl has a barrier, the host starts another dispatch. A tile's cells are Z, the left product, the
// shares, T, and then the planes that the program keeps.

// The first cell of this invocation's block in T, and the distance from one of its columns to the next.
var<private> first_kept: u32;
var<private> kept_apart: u32;

fn load(at: u32) -> Quad {
    return scratch[at];
}

fn load_entry(at: u32, r: u32) -> real {
    return scratch[at][r];
}

fn store(at: u32, value: Quad) {
    scratch[at] = value;
}

fn link_word(at: u32) -> vec4<u32> {
    return words[at];
}

fn link_rows(at: u32, stride: u32) -> vec4<u32> {
    return words[at] * stride;
}

fn link_real(at: u32) -> Quad {
    return reals[at];
}

fn load_block(at: u32) -> Block {
    return Block(load(at), load(at + kept_apart), load(at + 2u * kept_apart), load(at + 3u * kept_apart));
}

fn keep(plane: u32, m: Block) {
    store_rows(first_kept + 4u * (1u + plane) * kept_apart, kept_apart, m);
}

fn kept(plane: u32) -> Block {
    return load_block(first_kept + 4u * (1u + plane) * kept_apart);
}

struct Invocation {
    tile: Tile,
    index: u32,
    // Whether it has a block, in a tile that has not yet taken all its steps.
    is_due: bool,
}

fn open(group: u32, lane: u32) -> Invocation {
    let entry = workgroups[params.first + group];
    let tile = open_tile(entry, true);
    let index = entry[1].z + lane;
    kept_apart = block_count(tile);
    first_kept = tile.shares_at + ROUNDS * kept_apart + index;
    read_edge_numbers();
    return Invocation(tile, index, index < kept_apart && params.step <= products(tile));
}

// Loads T, and says whether the block counts. A T of 0 can still have a derivative.
fn is_in_band() -> bool {
    t = load_block(first_kept);
    return VERTEX_SLOPES || any(abs(t[0]) + abs(t[1]) + abs(t[2]) + abs(t[3]) != Quad());
}

fn store_shares(tile: Tile, own: Own, adds: bool) {
    for (var round = 0u; round < ROUNDS; round++) {
        let at = tile.shares_at + round * kept_apart + share_cell(tile, own);
        var share = shares[round];
        if adds {
            share += load(at);
        }
        store(at, share);
    }
}

@compute @workgroup_size(LANES)
fn first_iterate(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) lane: u32) {
    let at = open(group.x, lane);
    if at.is_due {
        let own = open_block(at.tile, at.index);
        t = similarity(own);
        store_rows(first_kept, kept_apart, t);
        begin(at.tile, own);
        publish(at.tile, own, iterate());
        if TERMS {
            store_shares(at.tile, own, false);
        }
    }
    mark_done(lane);
}

@compute @workgroup_size(LANES)
fn left_pass(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) lane: u32) {
    let at = open(group.x, lane);
    if at.index < at.tile.all_quads * at.tile.b.quads && params.step <= products(at.tile) {
        let left = open_left_block(at.tile, at.index);
        store_left_product(at.tile, left, left_product(at.tile, left, is_turned(at.tile, params.step)));
    }
    mark_done(lane);
}

@compute @workgroup_size(LANES)
fn right_pass(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) lane: u32) {
    let at = open(group.x, lane);
    if at.is_due {
        let own = open_block(at.tile, at.index);
        if is_in_band() {
            absorb(at.tile, own, params.step, right_product(at.tile, own, is_turned(at.tile, params.step)));
            if !(BY_LINKS || LANCZOS) {
                publish(at.tile, own, iterate());
            }
        }
        if SUMS_EACH_STEP || TERMS {
            store_shares(at.tile, own, TERMS);
        }
    }
    mark_done(lane);
}

// Only where the right pass cannot publish: it needs the sums first, or others still read Z.
@compute @workgroup_size(LANES)
fn next_iterate(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) lane: u32) {
    let at = open(group.x, lane);
    if at.is_due && is_in_band() {
        let own = open_block(at.tile, at.index);
        if LANCZOS {
            update(load(at.tile.shares_at + total_cell(at.tile, own)));
        }
        publish(at.tile, own, iterate());
    }
    mark_done(lane);
}

// This and the last sums come as step 0.
@compute @workgroup_size(LANES)
fn last_shares(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) lane: u32) {
    let at = open(group.x, lane);
    if at.is_due {
        let own = open_block(at.tile, at.index);
        if is_in_band() {
            conclude(at.tile, own);
        }
        store_shares(at.tile, own, TERMS);
    }
    mark_done(lane);
}

@compute @workgroup_size(LANES)
fn column_sums(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) lane: u32) {
    let at = open(group.x, lane);
    for (var round = 0u; at.is_due && round < ROUNDS; round++) {
        sum_over_columns(at.tile, quad_run(at.tile, at.index), at.tile.shares_at + round * kept_apart);
    }
    mark_done(lane);
}

@compute @workgroup_size(LANES)
fn pair_sums(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) lane: u32) {
    let at = open(group.x, lane);
    let step = select(params.step, at.tile.steps + 1u, params.step == 0u);
    for (var round = 0u; at.is_due && round < ROUNDS; round++) {
        sum_over_rows(at.tile, pair_run(at.tile, at.index), at.tile.shares_at + round * kept_apart, step, round);
    }
    mark_done(lane);
}

// A workgroup runs a whole program on one tile. Each invocation keeps its block in registers. The links are copied to
// workgroup memory, beside one plane that holds Z and the left product in turn.

var<workgroup> cells: array<Quad, CELLS>;
var<workgroup> link_words: array<vec4<u32>, SLOTS * SLOT_SIZE.x>;
var<workgroup> link_reals: array<Quad, SLOTS * SLOT_SIZE.y>;

var<private> planes: array<Block, 4>;

fn load(at: u32) -> Quad {
    return cells[at];
}

fn load_entry(at: u32, r: u32) -> real {
    return cells[at][r];
}

fn store(at: u32, value: Quad) {
    cells[at] = value;
}

fn link_word(at: u32) -> vec4<u32> {
    return link_words[at];
}

// The stride was multiplied in when the links were copied.
fn link_rows(at: u32, stride: u32) -> vec4<u32> {
    return link_words[at];
}

fn link_real(at: u32) -> Quad {
    return link_reals[at];
}

fn keep(plane: u32, m: Block) {
    planes[plane] = m;
}

fn kept(plane: u32) -> Block {
    return planes[plane];
}

fn copy_links(strip: Strip, to: Place, stride: u32, lane: u32) {
    for (var at = lane; at < strip.slots * SLOT_SIZE.x; at += LANES) {
        link_words[to.x + at] = words[strip.links.x + at] * select(stride, 1u, BY_LINKS);
    }
    for (var at = lane; at < strip.slots * SLOT_SIZE.y; at += LANES) {
        link_reals[to.y + at] = reals[strip.links.y + at];
    }
}

@compute @workgroup_size(LANES)
fn solve(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) lane: u32) {
    // From read-only memory at the workgroup's own index, so the loops that hold the barriers are uniform.
    var tile = open_tile(workgroups[params.first + group.x], false);
    copy_links(tile.a, Place(), stride(tile.b), lane);
    copy_links(tile.b, tile.a.slots * SLOT_SIZE, stride(tile.a), lane);
    tile.a.links = Place();
    tile.b.links = tile.a.slots * SLOT_SIZE;
    read_edge_numbers();

    let has_block = lane < block_count(tile);
    let own = open_block(tile, select(0u, lane, has_block));
    let left = open_left_block(tile, select(0u, lane, has_block));
    let of_quad = quad_run(tile, lane);
    let of_pair = pair_run(tile, lane);
    let share = tile.shares_at + share_cell(tile, own);
    if has_block {
        t = similarity(own);
        begin(tile, own);
    }
    for (var step = 1u; step <= products(tile); step++) {
        let turned = is_turned(tile, step);
        if has_block {
            publish(tile, own, iterate());
        }
        // Z and the links are whole, and nobody still reads the shares.
        workgroupBarrier();
        if !BY_LINKS {
            var y = Block();
            if has_block {
                y = left_product(tile, left, turned);
            }
            // Nobody still reads Z.
            workgroupBarrier();
            if has_block {
                store_left_product(tile, left, y);
            }
            workgroupBarrier();
        }
        if has_block {
            absorb(tile, own, step, right_product(tile, own, turned));
            if SUMS_EACH_STEP {
                store(share, shares[0]);
            }
        }
        // The shares are whole, and nobody still reads the plane.
        workgroupBarrier();
        if SUMS_EACH_STEP {
            sum_over_columns(tile, of_quad, tile.shares_at);
            workgroupBarrier();
            sum_over_rows(tile, of_pair, tile.shares_at, step, 0u);
        }
        if LANCZOS {
            workgroupBarrier();
            if has_block {
                update(load(tile.shares_at + total_cell(tile, own)));
            }
        }
    }
    if has_block {
        conclude(tile, own);
    }
    for (var round = 0u; round < ROUNDS; round++) {
        // Nobody still reads the last sums.
        workgroupBarrier();
        if has_block {
            store(share, shares[round]);
        }
        workgroupBarrier();
        sum_over_columns(tile, of_quad, tile.shares_at);
        workgroupBarrier();
        sum_over_rows(tile, of_pair, tile.shares_at, tile.steps + 1u, round);
    }
    mark_done(lane);
}

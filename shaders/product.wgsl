// The product A Z Bᵀ of a tile. The route says where cells and links live, by `load`, `store`, `link_word`,
// `link_rows` and `link_real`.
//
// It usually takes two passes. Each adds up whole rows of cells, with the same links for neighbouring
// invocations, and transposes in registers. Under BY_LINKS, which an edge kernel or BANDED needs, each pair of links is
// taken by itself.

fn slots_of(side: Side, turned: bool) -> vec2<u32> {
    return select(side.head.xy, side.turned, turned);
}

fn slot_item(strip: Strip, slot: u32) -> Item {
    return Item(strip.links + slot * SLOT_SIZE, strip.base);
}

// For each of a quad's vertices, Σ weight · cell(first + target · stride) over its links.
fn short_row_sums(strip: Strip, slots: vec2<u32>, first: u32, stride: u32) -> Block {
    var sum = Block();
    for (var slot = slots.x; slot < slots.y; slot++) {
        let at = slot_item(strip, slot).at;
        let rows = first + link_rows(at.x, stride);
        let weights = link_real(at.y);
        sum[0] += weights.x * load(rows.x);
        sum[1] += weights.y * load(rows.y);
        sum[2] += weights.z * load(rows.z);
        sum[3] += weights.w * load(rows.w);
    }
    return sum;
}

// Rows with more than SHORT_ROW links are summed in two levels, which keeps a hub's rounding small.
fn row_sums(strip: Strip, slots: vec2<u32>, first: u32, stride: u32) -> Block {
    if !HUBS {
        return short_row_sums(strip, slots, first, stride);
    }
    var sum = Block();
    for (var slot = slots.x; slot < slots.y; slot += SHORT_ROW) {
        sum += short_row_sums(strip, vec2(slot, min(slot + SHORT_ROW, slots.y)), first, stride);
    }
    return sum;
}

fn store_rows(first: u32, apart: u32, m: Block) {
    store(first, m[0]);
    store(first + apart, m[1]);
    store(first + 2u * apart, m[2]);
    store(first + 3u * apart, m[3]);
}

// Makes a block part of Z. Vertex r of quad i has the row r · quads + i, or 4i + r under BY_LINKS.
fn publish(tile: Tile, own: Own, z: Block) {
    if BY_LINKS {
        store_rows(tile.z_at + 4u * own.b.quad * stride(tile.a) + own.a.quad, stride(tile.a), z);
    } else {
        store_rows(tile.z_at + own.a.quad * stride(tile.b) + own.b.quad, tile.a.quads * stride(tile.b), transpose(z));
    }
}

fn left_product(tile: Tile, left: Own, turned: bool) -> Block {
    return transpose(row_sums(tile.a, slots_of(left.a, turned), tile.z_at + left.b.quad, stride(tile.b)));
}

fn store_left_product(tile: Tile, left: Own, y: Block) {
    store_rows(tile.y_at + left.b.quad * stride(tile.a) + left.a.quad, tile.b.quads * stride(tile.a), y);
}

// The entries of Z that the links of a's slot and link c of b's lead to, times the weight of b's.
fn reached(tile: Tile, a: Item, b: Item, c: u32) -> Quad {
    let rows = link_word(a.at.x);
    let column = link_word(b.at.x)[c];
    let quads = rows / 4u - shift(tile, column / 4u);
    let is_outside = vec4(BANDED) & (quads >= vec4(tile.a.quads));
    let at = tile.z_at + column * stride(tile.a) + select(quads, vec4(0u), is_outside);
    let r = rows % 4u;
    let z = Quad(load_entry(at.x, r.x), load_entry(at.y, r.y), load_entry(at.z, r.z), load_entry(at.w, r.w));
    return select(z, Quad(), is_outside) * link_real(b.at.y)[c];
}

fn product_by_links(tile: Tile, own: Own, turned: bool) -> Block {
    let ours = slots_of(own.a, turned);
    let theirs = slots_of(own.b, turned);
    var total = Block();
    for (var slot = ours.x; slot < ours.y; slot++) {
        let a = slot_item(tile.a, slot);
        var sum = Block();
        for (var other = theirs.x; other < theirs.y; other++) {
            let b = slot_item(tile.b, other);
            sum[0] += edge_kernel(a, b, 0u) * reached(tile, a, b, 0u);
            sum[1] += edge_kernel(a, b, 1u) * reached(tile, a, b, 1u);
            sum[2] += edge_kernel(a, b, 2u) * reached(tile, a, b, 2u);
            sum[3] += edge_kernel(a, b, 3u) * reached(tile, a, b, 3u);
        }
        let weights = link_real(a.at.y);
        total += times(Block(weights, weights, weights, weights), sum);
    }
    return total;
}

// The block of the whole product, without T.
fn right_product(tile: Tile, own: Own, turned: bool) -> Block {
    if BY_LINKS {
        return product_by_links(tile, own, turned);
    }
    return row_sums(tile.b, slots_of(own.b, turned), tile.y_at + own.a.quad, stride(tile.a));
}

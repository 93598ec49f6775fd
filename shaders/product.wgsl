// The product A Z Bᵀ of a tile. The route says where cells and links live, by `load`, `store`, `link_word`,
// `link_rows` and `link_real`.
//
// It usually takes two passes. Each adds up whole rows of cells, with the same links for neighbouring invocations, and
// transposes in registers. Under BY_LINKS, for an edge kernel or a very narrow band, each pair of links is taken by itself.
//
// Vertex r of quad i has the row r · quads + i, which keeps writes in different banks. Under BY_LINKS or BANDED it has 4i + r.

// The cells that links lead to: first + (target − shift) · stride. In a band, all but `count` of them are zero.
struct Column {
    first: u32,
    stride: u32,
    is_banded: bool,
    shift: u32,
    count: u32,
}

fn slots_of(side: Side, turned: bool) -> vec2<u32> {
    return select(side.head.xy, side.turned, turned);
}

fn slot_item(strip: Strip, slot: u32) -> Item {
    return Item(strip.links + slot * SLOT_SIZE, strip.base);
}

// For each of a quad's vertices, Σ weight · cell over its links.
fn short_row_sums(strip: Strip, slots: vec2<u32>, column: Column) -> Block {
    var sum = Block();
    for (var slot = slots.x; slot < slots.y; slot++) {
        let at = slot_item(strip, slot).at;
        let offsets = link_rows(at.x, column.stride) - column.shift * column.stride;
        let is_outside = vec4(column.is_banded) & (offsets >= vec4(column.count * column.stride));
        let rows = column.first + select(offsets, vec4(0u), is_outside);
        let weights = select(link_real(at.y), Quad(), is_outside);
        sum[0] += weights.x * load(rows.x);
        sum[1] += weights.y * load(rows.y);
        sum[2] += weights.z * load(rows.z);
        sum[3] += weights.w * load(rows.w);
    }
    return sum;
}

// Rows with more than SHORT_ROW links are summed in two levels, which keeps a hub's rounding small.
fn row_sums(strip: Strip, slots: vec2<u32>, column: Column) -> Block {
    if !HUBS {
        return short_row_sums(strip, slots, column);
    }
    var sum = Block();
    for (var slot = slots.x; slot < slots.y; slot += SHORT_ROW) {
        sum += short_row_sums(strip, vec2(slot, min(slot + SHORT_ROW, slots.y)), column);
    }
    return sum;
}

fn store_rows(first: u32, apart: u32, m: Block) {
    store(first, m[0]);
    store(first + apart, m[1]);
    store(first + 2u * apart, m[2]);
    store(first + 3u * apart, m[3]);
}

// Writes the four rows of a quad, which is one of so many.
fn store_quad(first: u32, quad: u32, quads: u32, stride: u32, m: Block) {
    if BY_LINKS || BANDED {
        store_rows(first + 4u * quad * stride, stride, m);
    } else {
        store_rows(first + quad * stride, quads * stride, m);
    }
}

// Makes a block part of Z.
fn publish(tile: Tile, own: Own, z: Block) {
    if BY_LINKS {
        store_quad(tile.z_at + own.a.quad, own.b.quad, tile.b.quads, stride(tile.a), z);
    } else {
        store_quad(tile.z_at + own.b.quad, own.a.quad, tile.a.quads, stride(tile.b), transpose(z));
    }
}

fn left_product(tile: Tile, left: Own, turned: bool) -> Block {
    let column = Column(tile.z_at + left.b.quad, stride(tile.b), BANDED, 4u * shift(tile, left.b.quad), 4u * tile.a.quads);
    return transpose(row_sums(tile.a, slots_of(left.a, turned), column));
}

fn store_left_product(tile: Tile, left: Own, y: Block) {
    store_quad(tile.y_at + left.a.quad, left.b.quad, tile.b.quads, tile.all_quads | 1u, y);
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
    let column = Column(tile.y_at + own.a.quad + shift(tile, own.b.quad), tile.all_quads | 1u, false, 0u, 0u);
    return row_sums(tile.b, slots_of(own.b, turned), column);
}

// A tile is one strip of row graphs against one strip of column graphs. `routes/gpu/strips.rs` lays the strips out.
//
// A quad is four vertices of one graph. An invocation has the block of one quad against one quad, so all its sixteen
// entries belong to one pair. A slot has one link of each of a quad's vertices.
//
// Under BANDED each strip is one graph, sorted by key. Each quad of b then meets only the same number of quads of a,
// from its own *shift* on. That number stands in for a's quads everywhere but in the left product.

// A quad's words. The first is (first slot, end slot, rank, its graph's first rank), where ranks count the strip's
// quads graph by graph. The second has the slots of the links turned round.
const TURNED = 1u;
const GROUP_LOW = 2u;
const GROUP_HIGH = 3u;
const POSITION = 4u;
const TABLE_ROWS = 5u;
// Its reals. Start weights are divided by the mass.
const START = 0u;
const STOP = 1u;
const MASS = 2u;
const TABLE_FACTORS = 3u;

// A place among the words and among the reals.
alias Place = vec2<u32>;

struct Strip {
    base: Place,
    quads: u32,
    graphs: u32,
    slots: u32,
    // Quads in the strips before it.
    first_quad: u32,
    // Where `link_word` and `link_real` find its slots.
    links: Place,
}

struct Tile {
    a: Strip,
    b: Strip,
    first_result: u32,
    result_stride: u32,
    // The column graphs in all strips of its job, and the job's steps and own reals.
    columns: u32,
    steps: u32,
    given: u32,
    // The cells of the iterate, of the left product and of the blocks' shares in the sums.
    z_at: u32,
    y_at: u32,
    shares_at: u32,
    // Under BANDED, the word that has the band's width. The shifts follow it.
    band: u32,
    all_quads: u32,
}

// A quad or a slot, and its strip.
struct Item {
    at: Place,
    base: Place,
}

// One side of a block.
struct Side {
    quad: u32,
    item: Item,
    head: vec4<u32>,
    turned: vec2<u32>,
    mass: Quad,
    start: Quad,
    stop: Quad,
}

struct Own {
    a: Side,
    b: Side,
}

fn quad_place(strip: Strip, quad: u32) -> Place {
    return strip.base + vec2(1u + strip.graphs, 0u) + quad * QUAD_SIZE;
}

fn open_strip(base: Place) -> Strip {
    let head = words[base.x];
    var strip = Strip(base, head.x, head.y, head.z, head.w, base);
    strip.links = quad_place(strip, strip.quads);
    return strip;
}

// An odd stride keeps the rows that neighbouring invocations write in different banks.
fn stride(strip: Strip) -> u32 {
    return strip.quads | 1u;
}

fn plane_cells(a_quads: u32, b_quads: u32) -> u32 {
    return 4u * max(a_quads * (b_quads | 1u), b_quads * (a_quads | 1u));
}

fn block_count(tile: Tile) -> u32 {
    return tile.a.quads * tile.b.quads;
}

// A workgroup's words are the two strips, and (job, first cell, first invocation, band).
fn open_tile(workgroup_words: array<vec4<u32>, 2>, is_stored: bool) -> Tile {
    var a = open_strip(workgroup_words[0].xy);
    let band = workgroup_words[1].w;
    let all_quads = a.quads;
    if BANDED {
        a.quads = words[band].x;
    }
    let b = open_strip(workgroup_words[0].zw);
    let job = words[workgroup_words[1].x];
    let given = words[workgroup_words[1].x + 1u].x;
    let first = workgroup_words[1].y;
    let y_at = first + select(0u, plane_cells(a.quads, b.quads), is_stored && !BY_LINKS);
    let shares_at = y_at + plane_cells(select(all_quads, a.quads, BY_LINKS), b.quads);
    return Tile(a, b, job.x, job.y, job.z, job.w, given, first, y_at, shares_at, band, all_quads);
}

fn shift(tile: Tile, quad: u32) -> u32 {
    if BANDED {
        return words[tile.band + 1u + quad / 4u][quad % 4u];
    }
    return 0u;
}

fn open_side(strip: Strip, quad: u32) -> Side {
    let at = quad_place(strip, quad);
    let head = words[at.x];
    var turned = head.xy;
    if GENERAL {
        turned = words[at.x + TURNED].xy;
    }
    return Side(quad, Item(at, strip.base), head, turned, reals[at.y + MASS], reals[at.y + START], reals[at.y + STOP]);
}

// Neighbouring invocations share their quad of b, and so its links.
fn open_block(tile: Tile, index: u32) -> Own {
    let b = open_side(tile.b, index / tile.a.quads);
    var a = open_side(tile.a, index % tile.a.quads + shift(tile, b.quad));
    a.quad -= shift(tile, b.quad);
    a.head.z -= shift(tile, b.quad);
    return Own(a, b);
}

// For the left product they share their quad of a instead.
fn open_left_block(tile: Tile, index: u32) -> Own {
    return Own(open_side(tile.a, index / tile.b.quads), open_side(tile.b, index % tile.b.quads));
}

fn starts(own: Own) -> Block {
    return outer(own.a.start, own.b.start);
}

fn stops(own: Own) -> Block {
    return outer(own.a.stop, own.b.stop);
}

// The block's sum, weighted by mass.
fn weigh(m: Block, own: Own) -> real {
    return dot(m * own.b.mass, own.a.mass);
}

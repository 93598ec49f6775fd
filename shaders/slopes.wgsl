// The program for derivatives, by the adjoint method of `routes/packed/adjoint`. The links have √λ in them.
//
// A job's own reals have, for each step, the weight of Chebyshev's iteration, or under TERMS the series' weight and
// ratio. Under BY_STARTS only the walks from the stops are summed, for the derivatives by the row graph's start weights.

const CURRENT = 0u;
// Chebyshev's earlier iterate while it runs. Then the walks that arrive at each entry from the stops.
const FORTH = 1u;
// Those that arrive from the starts.
const BACK = 2u;
// Under TERMS, the derivative by T so far, and then the term of each length from 1 on.
const BY_T = 3u;

const BOTH_WAYS = !BY_STARTS && (TERMS || UNEQUAL_ENDS);

fn products(tile: Tile) -> u32 {
    return select(1u, 2u, BOTH_WAYS) * tile.steps;
}

// Chebyshev's iteration takes the way back first, so that the walks from the stops are still in Z at the end.
fn is_turned(tile: Tile, step: u32) -> bool {
    return BOTH_WAYS && (step > tile.steps) == TERMS;
}

fn initial(own: Own, turned: bool) -> Block {
    return times(t, outer(select(own.a.stop, own.a.start, turned), select(own.b.stop, own.b.start, turned)));
}

fn begin(tile: Tile, own: Own) {
    keep(CURRENT, initial(own, is_turned(tile, 1u)));
    keep(FORTH, Block());
    if TERMS {
        keep(BY_T, Block());
    }
}

fn iterate() -> Block {
    return kept(CURRENT);
}

// The derivative by T of the walks that arrive from the stops and then either end, with this weight, or go on as those
// from the starts. It leaves all that go on in CURRENT, and adds λ times the derivative by λ to the shares.
fn add_term(own: Own, back: Block, forth: Block, weight: real) -> Block {
    let ending = starts(own) * weight;
    let adjoint = times(t, ending) + masked(back);
    keep(CURRENT, adjoint);
    shares[0].x += weigh(times(adjoint, forth), own);
    if PER_VISIT {
        return times(forth, back + ending);
    }
    return times(forth, times(t, back) * 2.0 + ending);
}

// Adds the derivatives by the edge kernel's numbers of the steps between Z and this block's `walks`.
fn add_links(tile: Tile, own: Own, turned: bool, walks: Block) {
    if !EDGE_SLOPES {
        return;
    }
    let weighted = times(walks, outer(own.a.mass, own.b.mass));
    let ours = slots_of(own.a, turned);
    let theirs = slots_of(own.b, turned);
    for (var slot = ours.x; slot < ours.y; slot++) {
        let a = slot_item(tile.a, slot);
        let weights = link_real(a.at.y);
        for (var other = theirs.x; other < theirs.y; other++) {
            let b = slot_item(tile.b, other);
            add_edge_slopes(a, b, 0u, weights * weighted[0] * reached(tile, a, b, 0u));
            add_edge_slopes(a, b, 1u, weights * weighted[1] * reached(tile, a, b, 1u));
            add_edge_slopes(a, b, 2u, weights * weighted[2] * reached(tile, a, b, 2u));
            add_edge_slopes(a, b, 3u, weights * weighted[3] * reached(tile, a, b, 3u));
        }
    }
    share_edge_slopes();
}

fn chebyshev_step(tile: Tile, own: Own, step: u32, v: Block) {
    let turned = is_turned(tile, step);
    let number = select(step, step - tile.steps, step > tile.steps);
    if number < tile.steps {
        let weight = reals[tile.given + number].x;
        let next = (masked(v) + initial(own, turned)) * weight + kept(FORTH) * (1.0 - weight);
        keep(FORTH, kept(CURRENT));
        keep(CURRENT, next);
    } else if turned {
        keep(BACK, v);
        keep(CURRENT, initial(own, false));
        keep(FORTH, Block());
    } else {
        keep(FORTH, v);
    }
}

// The terms by rising length, and then Horner's rule from the longest down.
fn series_step(tile: Tile, own: Own, step: u32, v: Block) {
    let turned = is_turned(tile, step);
    let length = select(step, 2u * tile.steps + 1u - step, turned);
    let weight_and_ratio = reals[tile.given + length];
    let term = v * weight_and_ratio.y;
    if !turned {
        keep(FORTH, kept(FORTH) + term * weight_and_ratio.x);
        keep(CURRENT, masked(term));
        if BOTH_WAYS {
            keep(BY_T + length, term);
            if length == tile.steps {
                keep(BY_T, add_term(own, Block(), term, weight_and_ratio.x));
            }
        }
        return;
    }
    var from_stops = initial(own, false);
    if length > 1u {
        let shorter = kept(BY_T + length - 1u);
        from_stops = masked(shorter);
        keep(BY_T, kept(BY_T) + add_term(own, term, shorter, reals[tile.given + length - 1u].x));
    }
    add_links(tile, own, true, from_stops * weight_and_ratio.y);
    keep(BACK, term);
}

fn absorb(tile: Tile, own: Own, step: u32, v: Block) {
    if TERMS {
        series_step(tile, own, step, v);
    } else {
        chebyshev_step(tile, own, step, v);
    }
}

fn update(total: Quad) {}

// Adds each vertex's derivative to that by its row in the table of one end.
fn add_to_table(side: Side, end: u32, first: u32, slopes: Quad) {
    let rows = (words[side.item.at.x + TABLE_ROWS] >> vec4(16u * end)) & vec4(0xffffu);
    let scaled = slopes * reals[side.item.at.y + TABLE_FACTORS + end];
    for (var r = 0u; r < 4u; r++) {
        if rows[r] != 0xffffu {
            shares[(first + rows[r]) / 4u][(first + rows[r]) % 4u] += scaled[r];
        }
    }
}

// `arriving` are the walks from the other end, and a and b the weights at this one.
fn add_tables(own: Own, end: u32, first: u32, arriving: Block, a: Quad, b: Quad) {
    add_to_table(own.a, end, first, arriving * (own.b.mass * b));
    add_to_table(own.b, end, first, (own.a.mass * a) * arriving);
}

fn conclude(tile: Tile, own: Own) {
    let length_0 = reals[SETTINGS].y;
    let forth = kept(FORTH);
    let from_stops = times(t, forth + stops(own) * length_0);
    if BY_STARTS {
        shares[0] = from_stops * (own.b.mass * own.b.start);
        return;
    }
    var back = forth;
    if BOTH_WAYS {
        back = kept(BACK);
    }
    let from_starts = back + starts(own) * length_0;
    // The tables' first shares. That of λ is 0.
    if START_TABLE > 0u {
        add_tables(own, START, START_TABLE, from_stops, own.a.start, own.b.start);
    }
    if STOP_TABLE > 0u {
        add_tables(own, STOP, STOP_TABLE, times(t, from_starts), own.a.stop, own.b.stop);
    }
    var by_t = times(stops(own), from_starts);
    if TERMS {
        by_t += kept(BY_T);
    } else {
        by_t += add_term(own, back, forth, 1.0);
    }
    if VERTEX_SLOPES {
        by_t = times(by_t, outer(own.a.mass, own.b.mass));
        for (var c = 0u; c < 4u; c++) {
            add_vertex_slopes(own.a.item, own.b.item, c, by_t[0] * band_column(own, c));
            by_t = Block(by_t[1], by_t[2], by_t[3], by_t[0]);
        }
        share_vertex_slopes();
    }
    if !TERMS {
        add_links(tile, own, false, kept(CURRENT));
    }
}

fn record_quad(tile: Tile, run: Run, sum: Quad) {
    if BY_STARTS {
        store_results(tile.first_result + run.column * tile.result_stride + 4u * run.row, sum);
    }
}

fn record(tile: Tile, pair: u32, step: u32, round: u32, sum: Quad) {
    if !BY_STARTS {
        store_results(tile.first_result + 4u * (pair * ROUNDS + round), sum);
    }
}

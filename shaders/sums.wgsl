// Adds up the blocks' shares pair by pair: first over the column graph's quads, and then over the row graph's.
// Four sums make a round. The program's `record` gets them, or `record_quad` those of the first level.

var<private> shares: array<Quad, ROUNDS>;

// What one invocation adds up: `count` cells from `first` on. The sum replaces the first.
struct Run {
    first: u32,
    count: u32,
    // The row graph, or the rank of its quad, and the column graph. Both count through all strips of the job.
    row: u32,
    column: u32,
}

fn share_cell(tile: Tile, own: Own) -> u32 {
    return own.b.head.z * tile.a.quads + own.a.head.z;
}

// Where the sum of a block's pair ends up.
fn total_cell(tile: Tile, own: Own) -> u32 {
    return own.b.head.w * tile.a.quads + own.a.head.w;
}

// A graph's word is (first rank, quads, index in the job).
fn graph_word(strip: Strip, graph: u32) -> vec4<u32> {
    return words[strip.base.x + 1u + graph];
}

fn quad_run(tile: Tile, index: u32) -> Run {
    if index >= tile.a.quads * tile.b.graphs {
        return Run();
    }
    let rank = index % tile.a.quads;
    let b = graph_word(tile.b, index / tile.a.quads);
    return Run(b.x * tile.a.quads + rank, b.y, tile.a.first_quad + rank, b.z);
}

fn pair_run(tile: Tile, index: u32) -> Run {
    if index >= tile.a.graphs * tile.b.graphs {
        return Run();
    }
    let a = graph_word(tile.a, index / tile.b.graphs);
    let b = graph_word(tile.b, index % tile.b.graphs);
    return Run(b.x * tile.a.quads + a.x, a.y, a.z, b.z);
}

// A tree of fan 8, so that rounding grows with the logarithm of the count.
fn sum_in_place(first: u32, count: u32, apart: u32) -> Quad {
    var sum = Quad();
    for (var gap = 1u; gap == 1u || gap < count; gap *= 8u) {
        for (var part = 0u; part < count; part += 8u * gap) {
            sum = Quad();
            for (var at = part; at < min(part + 8u * gap, count); at += gap) {
                sum += load(first + at * apart);
            }
            store(first + part * apart, sum);
        }
    }
    return sum;
}

fn sum_over_columns(tile: Tile, run: Run, cells: u32) {
    if run.count > 0u {
        record_quad(tile, run, sum_in_place(cells + run.first, run.count, tile.a.quads));
    }
}

fn sum_over_rows(tile: Tile, run: Run, cells: u32, step: u32, round: u32) {
    if run.count > 0u {
        record(tile, run.row * tile.columns + run.column, step, round, sum_in_place(cells + run.first, run.count, 1u));
    }
}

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
    return Run(b.x * tile.a.quads + a.x, min(a.y, tile.a.quads), a.z, b.z);
}

// Long runs are summed as a tree, so that rounding grows with the logarithm of the count.
const FAN = 16u;

fn short_sum(first: u32, end: u32, apart: u32) -> Quad {
    var sum = load(first);
    for (var at = first + apart; at < end; at += apart) {
        sum += load(at);
    }
    store(first, sum);
    return sum;
}

fn sum_in_place(first: u32, count: u32, apart: u32) -> Quad {
    let end = first + count * apart;
    var gap = apart;
    for (; first + FAN * gap < end; gap *= FAN) {
        for (var part = first; part < end; part += FAN * gap) {
            short_sum(part, min(part + FAN * gap, end), gap);
        }
    }
    return short_sum(first, end, gap);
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

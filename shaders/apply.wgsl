// The program for one product of a single pair: T ∘ (A Z Bᵀ), for a Z among the job's own reals. Both matrices are
// listed block by block.

const CURRENT = 0u;

fn products(tile: Tile) -> u32 {
    return 1u;
}

fn is_turned(tile: Tile, step: u32) -> bool {
    return false;
}

fn begin(tile: Tile, own: Own) {
    let at = tile.given + 4u * share_cell(tile, own);
    keep(CURRENT, Block(reals[at], reals[at + 1u], reals[at + 2u], reals[at + 3u]));
}

fn iterate() -> Block {
    return kept(CURRENT);
}

fn absorb(tile: Tile, own: Own, step: u32, v: Block) {
    for (var c = 0u; c < 4u; c++) {
        store_results(tile.first_result + 16u * share_cell(tile, own) + 4u * c, t[c] * v[c]);
    }
}

fn update(total: Quad) {}

fn conclude(tile: Tile, own: Own) {}

fn record_quad(tile: Tile, run: Run, sum: Quad) {}

fn record(tile: Tile, pair: u32, step: u32, round: u32, sum: Quad) {}

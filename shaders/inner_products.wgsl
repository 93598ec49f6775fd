// A matrix product of 32 row graphs with 32 column graphs, each of which is a vector. It serves words and the closed
// form. `routes/gpu/factors.rs` lays the vectors out: element k of all 32 lies in eight quads, from 8k on.
//
// A workgroup's words are (the rows' first real, the columns', first part, end part) and (first result). A part is a word
// (first element, end element, factor, matrix). Its products are summed apart, which keeps their rounding small, and
// are added to that matrix of the results. The parts of one matrix follow each other.

const SIDE = 32u;
const QUADS = SIDE / 4u;

@compute @workgroup_size(QUADS * QUADS)
fn inner_products(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) lane: u32) {
    let own = workgroups[params.first + group.x];
    let row = lane / QUADS;
    let column = lane % QUADS;
    var total = Block();
    for (var at = own[0].z; at < own[0].w; at++) {
        let part = words[at];
        var sum = Block();
        for (var k = part.x; k < part.y; k++) {
            sum += outer(reals[own[0].y + QUADS * k + column], reals[own[0].x + QUADS * k + row]);
        }
        total += sum * real(part.z);
        if at + 1u == own[0].w || words[at + 1u].w != part.w {
            let first = own[1].x + SIDE * (SIDE * part.w + 4u * row) + 4u * column;
            store_results(first, total[0]);
            store_results(first + SIDE, total[1]);
            store_results(first + 2u * SIDE, total[2]);
            store_results(first + 3u * SIDE, total[3]);
            total = Block();
        }
    }
    mark_done(lane);
}

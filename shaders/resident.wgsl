// A workgroup keeps one pair in workgroup memory and runs the host's whole step budget on it.

override CELLS: u32 = 512;

var<workgroup> cells: array<vec4<f32>, CELLS>;

fn load(at: u32) -> vec4<f32> {
    return cells[at];
}

fn store(at: u32, value: vec4<f32>) {
    cells[at] = value;
}

@compute @workgroup_size(LANES)
fn solve(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) lane: u32) {
    // Read-only memory at the workgroup's own index: the same for every invocation, so the loop
    // that holds the barriers is uniform.
    let task = tasks[params.first_task + group.x];
    let pair = open_pair(task, 0u);
    let blocks = pair.a.quads * pair.b.quads;

    var sum = vec3<f32>();
    for (var block = lane; block < blocks; block += LANES) {
        sum += start_block(pair, block);
    }
    // The sum over the workgroup rides on the two barriers that the product needs anyway.
    for (var step = 0u; step <= task.w; step++) {
        let last = step == task.w;
        var marker = 0.0;
        if last {
            marker = loops_run_to_the_end();
        }
        let todo = select(blocks, 0u, last);
        partial_sums[lane] = vec4(sum, marker);

        // Z and the partial sums are whole; nobody still reads Y or the fan sums.
        workgroupBarrier();
        sum_fans(lane);
        for (var block = lane; block < todo; block += LANES) {
            left_block(pair, block);
        }

        // Y and the fan sums are whole; nobody still reads the partial sums or another's block of Z.
        workgroupBarrier();
        if lane == 0u {
            let total = sum_all();
            record(task.z, step, total);
            if last {
                results[task.z] = total.w;
            }
        }
        sum = vec3<f32>();
        for (var block = lane; block < todo; block += LANES) {
            sum += right_block(pair, block);
        }
    }
}

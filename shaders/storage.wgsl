// A pair too large for workgroup memory is cut into tasks of `blocks_per_task` blocks. The host
// dispatches `start`, then `left_product` and `right_product` for each step, and adds up the tasks' scalars.
// A task has a second word: (the pair's first cell, the task's first block).

@group(0) @binding(6) var<storage, read_write> cells: array<vec4<f32>>;

fn load(at: u32) -> vec4<f32> {
    return cells[at];
}

fn store(at: u32, value: vec4<f32>) {
    cells[at] = value;
}

const START = 0u;
const LEFT_PRODUCT = 1u;
const RIGHT_PRODUCT = 2u;

fn run_stage(stage: u32, group: u32, lane: u32) {
    let task = tasks[params.first_task + 2u * group];
    // Uniform, like the step budget in resident.wgsl.
    if params.step > task.w {
        return;
    }
    let place = tasks[params.first_task + 2u * group + 1u];
    let pair = open_pair(task, place.x);
    let end = min(place.y + params.blocks_per_task, pair.a.quads * pair.b.quads);

    var sum = vec3<f32>();
    for (var block = place.y + lane; block < end; block += LANES) {
        if stage == START {
            sum += start_block(pair, block);
        } else if stage == LEFT_PRODUCT {
            left_block(pair, block);
        } else {
            sum += right_block(pair, block);
        }
    }
    partial_sums[lane] = vec4(sum, loops_run_to_the_end());
    workgroupBarrier();
    sum_fans(lane);
    workgroupBarrier();
    if lane == 0u {
        let total = sum_all();
        if stage != LEFT_PRODUCT {
            record(task.z, params.step, total);
        }
        results[task.z] += total.w;
    }
}

@compute @workgroup_size(LANES)
fn start(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) lane: u32) {
    run_stage(START, group.x, lane);
}

@compute @workgroup_size(LANES)
fn left_product(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) lane: u32) {
    run_stage(LEFT_PRODUCT, group.x, lane);
}

@compute @workgroup_size(LANES)
fn right_product(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) lane: u32) {
    run_stage(RIGHT_PRODUCT, group.x, lane);
}

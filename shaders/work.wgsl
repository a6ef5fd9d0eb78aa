// Part of every shader: which workgroup this is, and the ledger of work done. The host cuts a
// shader's workgroups into as many dispatches as keep each one short.

struct Slice {
    first_group: u32,
    laps: u32,
}

@group(1) @binding(0) var<uniform> slice: Slice;
@group(1) @binding(1) var<storage, read_write> ledger: atomic<u32>;

fn group_number(id: vec3u) -> u32 {
    return slice.first_group + id.y * GRID_WIDTH + id.x;
}

// The last step of every workgroup. Killed work never gets here. A driver that has cut a loop
// short cuts every later one too, so then these laps fall short.
fn sign_off(local: u32) {
    if local == 0u {
        var laps = 0u;
        while laps < slice.laps {
            laps += 1u;
        }
        atomicAdd(&ledger, laps);
    }
}

// Finds the entries of a stack of matrices: the twin of src/compute/stack.rs. A row is made of
// quads, of four columns each. The last is padded with values that nothing may rely on.

// All in quads. A stack of fewer matrices than the work has is used over again.
struct View {
    offset: u32,
    row_stride: u32,
    matrix_stride: u32,
    count: u32,
}

const LANES = vec4u(0u, 1u, 2u, 3u);

fn quads(columns: u32) -> u32 {
    return (columns + 3u) / 4u;
}

fn place(view: View, nth: u32, row: u32, quad: u32) -> u32 {
    return view.offset + nth % view.count * view.matrix_stride + row * view.row_stride + quad;
}

// The place of a diagonal entry, counted in floats.
fn diagonal_place(view: View, nth: u32, row: u32) -> u32 {
    return 4u * place(view, nth, row, 0u) + row;
}

// The matrix, the row and the column of the item with this number, in matrices of `down` by `across`.
fn split(number: u32, down: u32, across: u32) -> vec3u {
    return vec3u(number / across / down, number / across % down, number % across);
}

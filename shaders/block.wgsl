// Stores 4 x 4 entries of a result of `params.rows` by `params.columns` in `out`, or with
// `params.transposed` in its transpose.

fn store_rows(nth: u32, row_quad: u32, quad: u32, rows: u32, block: mat4x4f) {
    let row = 4u * row_quad;
    let at = place(params.out, nth, row, quad);
    out[at] = block[0];
    if row + 1u < rows { out[at + params.out.row_stride] = block[1]; }
    if row + 2u < rows { out[at + 2u * params.out.row_stride] = block[2]; }
    if row + 3u < rows { out[at + 3u * params.out.row_stride] = block[3]; }
}

// `block[i]` is row i.
fn store_block(nth: u32, row_quad: u32, quad: u32, block: mat4x4f) {
    if params.transposed == 1u {
        store_rows(nth, quad, row_quad, params.columns, transpose(block));
    } else {
        store_rows(nth, row_quad, quad, params.rows, block);
    }
}

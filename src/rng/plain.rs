//! The normals of the stream in plain f64, to check the fast code against.

use super::counter::key;
use super::philox::philox;

/// The four normals of one counter, as `docs/methods.md` defines them.
pub fn stream_normals(seed: u64, counter: [u32; 4]) -> [f64; 4] {
    let words = philox(counter, key(seed));
    let extra = || philox([counter[0], counter[1], counter[2] | 1 << 31, counter[3]], key(seed));
    std::array::from_fn(|at| {
        let (radial, angular) = (words[at & 2], words[at | 1]);
        let fine = if radial < 65_536 {
            f64::from(radial) + f64::from(extra()[at & 2]) / 2f64.powi(32)
        } else {
            f64::from(radial | 1)
        };
        let angle =
            std::f64::consts::PI * (f64::from((angular << 1) as i32) / 2f64.powi(32) + f64::from(angular >> 31));
        (-2.0 * (fine / 2f64.powi(32)).ln()).sqrt() * if at % 2 == 0 { angle.cos() } else { angle.sin() }
    })
}

"""The strongest GPU peer: the fused kernel of tail_fused.cu, through CuPy."""

from pathlib import Path

import numpy as np

from tail_problem import D, Floats, K, Peer
from timing import UnavailableError

BINS = 1024
BLOCK_THREADS = 256
BLOCKS_PER_MULTIPROCESSOR = 32
# Keeps each launch well short of a display driver's watchdog.
NORMALS_PER_LAUNCH = 2**32


def make_cupy() -> Peer:
    import cupy

    if not cupy.cuda.is_available():
        raise UnavailableError("CuPy finds no CUDA device")
    source = Path(__file__).with_name("tail_fused.cu").read_text()
    kernels = {
        dim: cupy.RawKernel(source, "tail", ("--use_fast_math", f"-DDIM={dim}", f"-DBINS={BINS}"))
        for dim in (2, D)
    }
    blocks = BLOCKS_PER_MULTIPROCESSOR * cupy.cuda.Device().attributes["MultiProcessorCount"]

    def run(x: Floats, samples: int) -> object:
        points, centres = cupy.asarray(x, order="C"), cupy.asarray(K)
        counts = cupy.zeros((len(K), BINS), cupy.uint64)
        pairs, pairs_per_launch = samples // 2, NORMALS_PER_LAUNCH // (2 * len(x))
        for first in range(0, pairs, pairs_per_launch):
            span = np.uint64(first), np.uint64(min(first + pairs_per_launch, pairs))
            kernels[len(x)]((blocks,), (BLOCK_THREADS,), (points, centres, *span, counts))
        return counts.get()  # The copy waits for the device.

    return Peer(run, 2**24)

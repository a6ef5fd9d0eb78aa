"""The tail peers in PyTorch."""

from concurrent.futures import ThreadPoolExecutor

from tail_problem import Floats, K, Peer
from timing import THREADS, UnavailableError


def count_bins(x: Floats, samples: int, batch: int, device: str, seed: int) -> object:
    """Histograms over the leading bits of each power's deviation, in float32."""
    import torch

    generator = torch.Generator(device).manual_seed(seed)
    points = torch.from_numpy(x).to(device).T.contiguous()
    weights = torch.empty((len(x), batch), device=device)
    counts = torch.zeros((len(K), 4096), dtype=torch.int64, device=device)
    for _ in range(samples // batch):
        h = points @ weights.normal_(generator=generator)
        product = h[0] * h[1]
        power = product.clone()
        for row, kernel in zip(counts, K.tolist(), strict=True):
            deviation = (power.mul_(product) - kernel).abs_()
            row.add_(torch.bincount(deviation.view(torch.int32) >> 19, minlength=4096))
    return counts.cpu().numpy()  # The copy waits for the device.


def make_torch_cpu() -> Peer:
    """A generator for each core, because PyTorch draws normals on one thread."""
    import torch

    torch.set_num_threads(1)

    def run(x: Floats, samples: int) -> object:
        def part(seed: int) -> object:
            return count_bins(x, samples // THREADS, 4096 if len(x) > 2 else 65536, "cpu", seed)

        with ThreadPoolExecutor(THREADS) as pool:
            return list(pool.map(part, range(THREADS)))

    return Peer(run, 65536 * THREADS)


def make_torch_cuda() -> Peer:
    """Batches large enough to hide kernel launches, and under 1 GB."""
    import torch

    if not torch.cuda.is_available():
        raise UnavailableError("PyTorch finds no CUDA device")

    def run(x: Floats, samples: int) -> object:
        return count_bins(x, samples, 2**21 if len(x) > 2 else 2**24, "cuda", seed=1)

    return Peer(run, 2**24)

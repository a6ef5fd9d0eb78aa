"""Runs widetail's CPU path beside its peers, on the same cores, and prints the ratios.

widetail is timed as a whole process, with its exact laws, files and figures. The peers are timed
without their start-up and compilation. Each ratio is the median of several rounds, in which the two
run back to back, because a shared machine's speed drifts. A peer whose package is missing is
skipped.
"""

import argparse
import csv
import gzip
import json
import os
import platform
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from statistics import fmean

from harness import (
    IMAGES,
    ROOT,
    THREADS,
    Record,
    Run,
    RunError,
    SkippedError,
    calibrated,
    in_turns,
    our_record,
    rate_of,
    require,
    run_peer,
    run_timed,
    run_widetail,
    show,
    skipped_record,
)
from saved_data import compare_estimator, compare_fit, compare_predict
from training import compare_train

PEER_AMOUNT = "2s"
CPU_TAIL_PEERS = ("paper", "numpy", "jax", "numba", "torch", "mkl")
GPU_TAIL_PEERS = ("torch-cuda", "cupy")
WIDTH = ("width", "-a", "erf", "--inputs", IMAGES, "--normalize", "--stat", "operator")
DEEP = ("--depth", 10, "--sigma", 2**0.5, "--bias", 0.1)
DEEP_TAIL_WIDTH = 256
STREAM = "dense, 10*residual(layernorm, dense(4N), gelu, dense), layernorm"
# Debian's dataset-fashion-mnist.
FASHION = Path("/usr/share/datasets/fashion-mnist/t10k-images-idx3-ubyte.gz")
LIMIT_ROWS = 4000
MANY_POINTS = 640
RIDGE_TRIALS = 50
RIDGE = (
    "ridge --dim 400 --train 500 --features 1000 --theta 20 --alpha 1 --lambda 1e-3"
    " -a relu -a tanh --model rfm,noisy-linear,noisy-poly-4"
)
RIDGE_PEER = (
    "--n 400 --m 500 --k 1000 --theta 20 --alpha 1 --lam 1e-3"
    " --activation relu tanh --model rfm noisy-linear noisy-poly-4"
)


def compare_sampler(binary: Path, sampler: str) -> Record:
    print(f"tail, {sampler} sampler")
    command = ("tail", "--sampler", sampler, "--samples")
    samples, run = calibrated(lambda n: run_widetail(binary, *command, n), 10**6)
    ours = our_record(run, samples, "samples")

    def peer_rate(name: str) -> float:
        if name == "mkl":
            return float(run_peer("tail_mkl.py", sampler, PEER_AMOUNT).output)
        require("numpy")
        # The tuned NumPy peer has a thread on each core already, and BLAS would fight them.
        threads = 1 if name == "numpy" else THREADS
        peer = run_peer("tail_peers.py", name, sampler, PEER_AMOUNT, blas_threads=threads)
        return float(peer.output)

    peers: Record = {}
    for name in CPU_TAIL_PEERS + GPU_TAIL_PEERS:
        try:
            peers[name] = {"rate": peer_rate(name)}
            show(name, f"{peers[name]['rate']:9.3g} samples/s")
        except SkippedError as reason:
            peers[name] = skipped_record(name, reason)
    # One run of each cannot rank peers that are close, so the best two both get full rounds.
    ranked = sorted((peers[name].get("rate", 0), name) for name in CPU_TAIL_PEERS)
    rivals = [name for rate, name in ranked[-2:] if rate]
    for name in rivals:
        our_rate = rate_of(binary, samples, *command)
        peers[name]["in_turns"] = in_turns(f"vs {name}", our_rate, partial(peer_rate, name))
    for name in rivals[-1:]:
        print("  with WIDETAIL_SIMD=avx2, and the strongest peer at full width")
        narrow = rate_of(binary, samples // 2, *command, simd="avx2")
        peers[name]["avx2"] = in_turns(f"vs {name}", narrow, partial(peer_rate, name))
    return {"widetail": ours, "peers": peers}


def compare_tail(binary: Path) -> Record:
    return {sampler: compare_sampler(binary, sampler) for sampler in ("weights", "projected")}


def compare_width(binary: Path) -> Record:
    print("width, P = 64, N = 1024, erf, operator norm")
    command = (*WIDTH, "--widths", 1024, "--trials")
    trials, run = calibrated(lambda n: run_widetail(binary, *command, n), 200)
    ours = our_record(run, trials, "trials")
    try:
        require("numpy", "scipy")
    except SkippedError as reason:
        return {"widetail": ours, "peers": {"numpy": skipped_record("numpy", reason)}}
    answer: Record = {}

    def peer_rate() -> float:
        answer.update(json.loads(run_peer("width_peer.py", PEER_AMOUNT).output))
        return float(answer["trials_per_second"])

    peer = in_turns("vs numpy", rate_of(binary, trials, *command), peer_rate)
    # A ratio means something only if both computed the same thing.
    for record, result in ((ours, json.loads(run.output)["results"][0]), (peer, answer)):
        record.update(mean=result["mean"], mean_se=result["mean_se"])
    means = (f"{record['mean']:.4f} +/- {record['mean_se']:.4f}" for record in (ours, peer))
    show("mean norm", " against ".join(means))
    return {"widetail": ours, "peers": {"numpy": peer}}


def run_ridge_peer(trials: int, processes: int) -> tuple[float, list[Run]]:
    """Wall seconds and runs, with the trials and the cores split over that many processes."""

    def part(index: int) -> Run:
        share = len(range(index, trials, processes))
        arguments = [*RIDGE_PEER.split(), "--trials", share, "--seed", index]
        return run_peer("rfm_peer.py", *arguments, blas_threads=THREADS // processes)

    start = time.perf_counter()
    with ThreadPoolExecutor(processes) as pool:
        runs = list(pool.map(part, range(processes)))
    return time.perf_counter() - start, runs


def relu_test_error(rows: Sequence[Record]) -> float:
    plain = (row for row in rows if row["model"] == "rfm" and row["activation"].lower() == "relu")
    return fmean(float(row["test_mean"]) for row in plain)


def compare_ridge(binary: Path) -> Record:
    print("ridge, k = 1000, six models")
    run = run_widetail(binary, *RIDGE.split(), "--trials", RIDGE_TRIALS)
    ours = our_record(run, RIDGE_TRIALS, "trials")
    try:
        require("numpy", "scipy")
    except SkippedError as reason:
        return {"widetail": ours, "peers": {"numpy": skipped_record("numpy", reason)}}
    # The peer needs two trials a process for its standard errors.
    most = min(THREADS, RIDGE_TRIALS // 2)
    pilot_trials = min(3 * most, RIDGE_TRIALS)
    processes = min({1, most}, key=lambda count: run_ridge_peer(pilot_trials, count)[0])
    runs: list[Run] = []

    def peer_rate() -> float:
        seconds, runs[:] = run_ridge_peer(RIDGE_TRIALS, processes)
        return RIDGE_TRIALS / (seconds - run_peer("rfm_peer.py", "--help").seconds)

    our_rate = rate_of(binary, RIDGE_TRIALS, *RIDGE.split(), "--trials")
    peer = in_turns("vs numpy", our_rate, peer_rate)
    peer.update(processes=processes, blas_threads=THREADS // processes)
    show("", f"fastest with processes = {processes}, BLAS threads = {peer['blas_threads']}")
    peer_rows = [row for part in runs for row in csv.DictReader(part.output.splitlines())]
    ours["test_mean"] = relu_test_error(json.loads(run.output)["results"])
    peer["test_mean"] = relu_test_error(peer_rows)
    show("test error", f"{ours['test_mean']:.4f} against {peer['test_mean']:.4f} (ReLU, rfm)")
    return {"widetail": ours, "peers": {"numpy": peer}}


def compare_network_peer(
    name: str, our_rate: Callable[[], float], our_mean: float, script: str, *arguments: object
) -> Record:
    """A ratio, with the results beside it that show that both did the same work."""
    answer: Record = {}

    def peer_rate() -> float:
        answer.update(json.loads(run_peer(script, *arguments).output))
        return float(answer["rate"])

    try:
        record = in_turns(f"vs {name}", our_rate, peer_rate)
    except SkippedError as reason:
        return skipped_record(name, reason)
    show("result", f"{our_mean:.4f} against {answer['mean']:.4f}")
    return record


def our_networks(
    binary: Path, network: Sequence[object], inputs: Sequence[str]
) -> tuple[Callable[[], float], float]:
    """What times them, and the mean of their kernels' entries (0, 1)."""
    network = ("width", *network, *inputs, "--normalize")
    command = (*network, "--stat", "frobenius" if inputs else "entry", "--trials")
    trials, _ = calibrated(lambda n: run_widetail(binary, *command, n), 20)
    entry = json.loads(run_widetail(binary, *network, "--trials", 5000).output)["results"][0]
    return rate_of(binary, trials, *command), entry["kernel_exact"] + entry["shift"]


def compare_networks(binary: Path, kernel: str, width: int, inputs: Sequence[str]) -> Record:
    print(f"networks, {kernel}, P = {64 if inputs else 2}, N = {width}, L = 10, ReLU")
    ours = our_networks(binary, (*DEEP, "--kernel", kernel, "--widths", width), inputs)
    arguments = ("--kernel", kernel, "--width", width, *inputs)
    return {
        peer: compare_network_peer(peer, *ours, "network_peer.py", peer, *arguments)
        for peer in ("torch", "jax")
    }


def compare_deep_tail(binary: Path) -> Record:
    """In neurons of the last layer. The peer makes them all, and is not asked to count them."""
    print(f"tail, N = {DEEP_TAIL_WIDTH}, L = 10, ReLU")
    command = ("tail", *DEEP, "--width", DEEP_TAIL_WIDTH, "--samples")
    samples, _ = calibrated(lambda n: run_widetail(binary, *command, n), 10**6)

    def peer_rate() -> float:
        peer = run_peer("network_peer.py", "torch", "--width", DEEP_TAIL_WIDTH)
        return DEEP_TAIL_WIDTH * float(json.loads(peer.output)["rate"])

    try:
        return in_turns("vs torch", rate_of(binary, samples, *command), peer_rate)
    except SkippedError as reason:
        return skipped_record("torch", reason)


def compare_stream(binary: Path, kernel: str, inputs: Sequence[str]) -> Record:
    print(f"{STREAM}: {kernel}, P = {64 if inputs else 2}, N = 1024")
    ours = our_networks(binary, ("--network", STREAM, "--kernel", kernel, "--widths", 1024), inputs)
    peer = ("layers_peer.py", "stream", "--kernel", kernel, *inputs)
    return compare_network_peer("torch", *ours, *peer)


def compare_many_points(binary: Path, inputs: Path, width: int) -> Record:
    print(f"networks, operator norm, P = {MANY_POINTS}, N = {width}, L = 10, tanh")
    points = ("--inputs", inputs, "--rows", MANY_POINTS)
    network = ("-a", "tanh", "--depth", 10, "--normalize", *points)
    limit = inputs.with_name(f"limit-{width}")
    run_timed([str(part) for part in (binary, "kernel", *network, "--out", limit)])
    command = ("width", *network, "--stat", "operator", "--widths", width, "--trials")
    trials, run = calibrated(lambda n: run_widetail(binary, *command, n), 40)
    ours = (rate_of(binary, trials, *command), json.loads(run.output)["results"][0]["mean"])
    peer = ("layers_peer.py", "tanh", "--width", width, "--limit", limit / "kernel.npy", *points)
    return compare_network_peer("numpy", *ours, *peer)


def compare_layers(binary: Path) -> Record:
    return {
        f"{name} {kernel}": compare_stream(binary, kernel, inputs)
        for name, inputs in [("pair", ()), ("points", ("--inputs", IMAGES))]
        for kernel in ("nngp", "ntk")
    }


def compare_transformer(binary: Path, config: Path, tokens: int) -> Record:
    print(f"signal, GPT-2 on {tokens} tokens")
    command = ("signal", "--config", config, "--tokens", tokens, "--trials")
    trials, run = calibrated(lambda n: run_widetail(binary, *command, n), THREADS)
    ours = our_record(run, trials, "networks")
    try:
        require("torch", "transformers")
    except SkippedError as reason:
        return {"widetail": ours, "peers": {"transformers": skipped_record("peer", reason)}}

    def peer_rate() -> float:
        count = 2 if tokens < 1000 else 1
        return float(run_peer("transformer_peer.py", "rate", count, tokens, config).output)

    peer = in_turns("vs peer", rate_of(binary, trials, *command), peer_rate)
    return {"widetail": ours, "peers": {"transformers": peer}}


def compare_signal(binary: Path) -> Record:
    with tempfile.TemporaryDirectory() as folder:
        # The family's defaults are GPT-2 itself.
        config = Path(folder) / "config.json"
        config.write_text('{"model_type": "gpt2"}')
        return {str(count): compare_transformer(binary, config, count) for count in (8, 64, 1024)}


def compare_deep(binary: Path) -> Record:
    cases = [("pair", 256, ()), ("points", 1024, ("--inputs", IMAGES))]
    record = {
        f"{name} {kernel}": compare_networks(binary, kernel, width, inputs)
        for name, width, inputs in cases
        for kernel in ("nngp", "ntk")
    }
    print("scaling of networks")
    pair = ("width", "--sigma", "critical", "--kernel", "ntk")
    for flag, value, others in [
        ("--depth", 10, ("--widths", 256, "--trials", 200_000)),
        ("--widths", 256, ("--depth", 10, "--trials", 200_000)),
        ("--trials", 200_000, ("--depth", 10, "--widths", 256)),
    ]:
        record[flag] = contrast(binary, (*pair, *others), flag, value, 10 * value)
    return record


def python_limit_rate(inputs: Path) -> float:
    import numpy as np

    import widetail

    points = np.load(inputs)
    start = time.perf_counter()
    widetail.kernel(points, depth=10, sigma=2**0.5, bias=0.1, normalize=True)
    return 1 / (time.perf_counter() - start)


def compare_limit(binary: Path, inputs: Path, activation: str, kernel: str) -> Record:
    print(f"limit, {kernel}, {LIMIT_ROWS} images, L = 10, {activation}")
    shared = ("--kernel", kernel, "--inputs", inputs, "--rows", LIMIT_ROWS)
    command = ("kernel", "-a", activation, *DEEP, "--normalize", *shared)
    run = run_widetail(binary, *command)
    ours = our_record(run, 1, "kernels")
    if activation != "tanh":
        least = json.loads(run.output)["results"][0]["min"]
        our_rate = rate_of(binary, 1, *command, "--seed")
        ours["numpy"] = compare_network_peer(
            "numpy", our_rate, least, "network_peer.py", activation, *shared
        )
        if find_spec("widetail") and (activation, kernel) == ("relu", "nngp"):
            # Like the peer, this neither starts a process nor writes the matrix and its figures.
            ours["python"] = compare_network_peer(
                "numpy, from Python",
                partial(python_limit_rate, inputs),
                least,
                "network_peer.py",
                activation,
                *shared,
            )
    return ours


def on_images(compare: Callable[[Path, Path], Record], binary: Path) -> Record:
    """Runs a comparison on a file of LIMIT_ROWS images."""
    if not FASHION.exists():
        return skipped_record("images", SkippedError(f"there is no {FASHION}"))
    with tempfile.TemporaryDirectory() as folder, gzip.open(FASHION) as images:
        header = f"{{'descr': '|u1', 'fortran_order': False, 'shape': ({LIMIT_ROWS}, 784)}}"
        inputs = Path(folder) / "images.npy"
        start = b"\x93NUMPY\x01\x00\x76\x00" + f"{header:<117}\n".encode()
        inputs.write_bytes(start + images.read(16 + 784 * LIMIT_ROWS)[16:])
        return compare(binary, inputs)


def compare_limits(binary: Path, inputs: Path) -> Record:
    return {
        f"{activation} {kernel}": compare_limit(binary, inputs, activation, kernel)
        for activation in ("relu", "erf", "tanh")
        for kernel in ("nngp", "ntk")
    }


def compare_widths(binary: Path, inputs: Path) -> Record:
    return {str(width): compare_many_points(binary, inputs, width) for width in (64, 256, 1024)}


def contrast(binary: Path, base: Sequence[object], flag: str, *values: int) -> Record:
    """The time and memory of one command at two values of a flag."""
    first, second = (run_widetail(binary, *base, flag, value) for value in values)
    ratio = second.seconds / first.seconds
    show(
        flag,
        f"{values[0]:,} to {values[1]:,}: {ratio:.2f}x the time,"
        f" peak {first.peak_mb:.0f} to {second.peak_mb:.0f} MB",
    )
    return {
        "values": values,
        "seconds": [first.seconds, second.seconds],
        "peak_mb": [first.peak_mb, second.peak_mb],
        "time_ratio": ratio,
    }


def measure_scaling(binary: Path) -> Record:
    print("scaling")
    tail = ("tail", "--sampler", "weights")
    width = (*WIDTH, "--widths", 1024)
    samples, _ = calibrated(lambda n: run_widetail(binary, *tail, "--samples", n), 10**6)
    trials, _ = calibrated(lambda n: run_widetail(binary, *width, "--trials", n), 200)
    # The smaller run of a pair takes a third of RUN_SECONDS, so that start-up does not hide growth.
    samples, trials = samples // 3, trials // 3
    scaling = {
        "samples": contrast(binary, tail, "--samples", samples, 10 * samples),
        "dim": contrast(binary, (*tail, "--samples", samples), "--dim", 100, 1000),
        "widths": contrast(binary, (*WIDTH, "--trials", trials), "--widths", 1024, 10240),
        "trials": contrast(binary, width, "--trials", trials, 10 * trials),
    }
    if THREADS >= 2:
        two, one = (
            rate_of(binary, 6 * samples // THREADS, *tail, "--threads", threads, "--samples")
            for threads in (2, 1)
        )
        scaling["threads"] = in_turns("2 threads", two, one)
    return scaling


SECTIONS: dict[str, Callable[[Path], Record]] = {
    "tail": compare_tail,
    "deep-tail": compare_deep_tail,
    "width": compare_width,
    "deep": compare_deep,
    "layers": compare_layers,
    "signal": compare_signal,
    "train": compare_train,
    "points": partial(on_images, compare_widths),
    "limits": partial(on_images, compare_limits),
    "ridge": compare_ridge,
    "fit": compare_fit,
    "predict": compare_predict,
    "estimator": compare_estimator,
    "scaling": measure_scaling,
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", type=Path, default=ROOT / "target" / "release" / "widetail")
    parser.add_argument("--only", choices=SECTIONS, action="append", help="may be repeated")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the figures here")
    args = parser.parse_args()
    if not (args.binary.is_file() and os.access(args.binary, os.X_OK)):
        parser.error(f"no binary at {args.binary}: build it with `cargo build --release`")
    if args.json and not args.json.parent.is_dir():
        parser.error(f"no folder {args.json.parent} to write {args.json.name} in")

    print(f"{THREADS} cores, {platform.platform()}")
    report: Record = {"cores": THREADS, "platform": platform.platform()}
    status = 0
    for name in args.only or SECTIONS:
        try:
            report[name] = SECTIONS[name](args.binary.resolve())
        except RunError as error:
            print(f"{name} failed: {error}", file=sys.stderr)
            report[name] = {"error": str(error)}
            status = 1
    if args.json:
        args.json.write_text(json.dumps(report, indent=2) + "\n")
    return status


if __name__ == "__main__":
    sys.exit(main())

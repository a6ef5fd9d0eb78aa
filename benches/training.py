"""`train` beside PyTorch."""

import random
import tempfile
from math import hypot
from pathlib import Path
from typing import NamedTuple

from harness import (
    Record,
    SkippedError,
    in_turns,
    our_record,
    rate_of,
    require,
    run_peer,
    run_widetail,
    skipped_record,
)


class Case(NamedTuple):
    width: int
    depth: int
    points: int
    steps: int
    # Each takes some seconds. The peer's batch is the fastest that was found.
    our_trials: int
    peer_trials: int = 0
    peer_batch: int = 1


CASES = (
    Case(4096, 3, 4, 20, our_trials=160, peer_trials=2),
    Case(4096, 1, 4, 50, our_trials=6000, peer_trials=600, peer_batch=20),
    Case(512, 3, 256, 100, our_trials=16, peer_trials=6, peer_batch=2),
    # PyTorch would need 34 GB for its weights.
    Case(65536, 3, 4, 20, our_trials=4),
)


def write_points(path: Path, count: int) -> None:
    """Unit vectors in 10 dimensions, with normal labels, as the peer has."""
    generator, lines = random.Random(0), []
    for _ in range(count):
        *point, label = (generator.gauss(0, 1) for _ in range(11))
        lines.append(",".join(map(str, [*(x / hypot(*point) for x in point), label])))
    path.write_text("\n".join(lines))


def compare_case(binary: Path, inputs: Path, case: Case) -> Record:
    print(f"train, N = {case.width}, L = {case.depth}, P = {case.points}, {case.steps} steps")
    write_points(inputs, case.points)
    command = (
        *("train", "--inputs", inputs, "--label-column", -1, "--raw", "--sigma", 2**0.5),
        *("--widths", case.width, "--depth", case.depth, "--steps", case.steps, "--rate", 0.1),
        "--trials",
    )
    run = run_widetail(binary, *command, case.our_trials)
    record: Record = {"widetail": our_record(run, case.our_trials, "networks")}
    if not case.peer_trials:
        return record

    def peer_rate() -> float:
        sizes = (case.peer_trials, case.width, case.depth, case.points, case.steps, case.peer_batch)
        return float(run_peer("train_peer.py", *sizes).output)

    try:
        require("torch")
        ours = rate_of(binary, case.our_trials, *command)
        record["torch"] = in_turns("vs torch", ours, peer_rate)
    except SkippedError as reason:
        record["torch"] = skipped_record("torch", reason)
    return record


def compare_train(binary: Path) -> Record:
    with tempfile.TemporaryDirectory() as folder:
        inputs = Path(folder) / "points.csv"
        return {
            f"{case.width}x{case.depth} on {case.points}": compare_case(binary, inputs, case)
            for case in CASES
        }

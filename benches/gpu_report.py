"""Checks and measures widetail on this machine's GPU within five minutes, into one JSON file.

Needs only the built binary and Python. The PyTorch and CuPy peers run too if they are installed
and the `peers` folder is beside this script. A step that fails is recorded, and the rest go on.
"""

import argparse
import json
import os
import platform
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from datetime import datetime, timezone
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

HERE = Path(__file__).resolve().parent
TAIL_PEERS = HERE / "peers" / "tail_peers.py"
MATRIX_PEER = "torch-matrices"
PEER_PACKAGES = {"torch-cuda": "torch", "cupy": "cupy", MATRIX_PEER: "torch"}
PEER_UNAVAILABLE = 3  # The exit status of a peer with no package or no device.
SAMPLERS = ("weights", "projected")
DEADLINE_SECONDS = 290

Record = dict[str, Any]


class Step(NamedTuple):
    name: str
    command: Sequence[str]
    # Its claim on the time left, so that one step that hangs cannot starve those after it.
    weight: int


def widetail_steps(binary: Path, scratch: Path) -> Iterator[Step]:
    yield Step("devices", [str(binary), "devices", "--json"], 2)
    for name, arguments in (
        ("selftest", ["selftest", "--backend", "gpu"]),
        ("bench", ["bench"]),
        ("sweep", ["bench", "--sweep", "--backend", "gpu"]),
    ):
        command = [str(binary), *arguments, "--json", "--out", str(scratch / name)]
        yield Step(name, command, 20 if name == "bench" else 7)


def peer_steps(peer: str) -> Iterator[Step]:
    if peer == MATRIX_PEER:
        yield Step(peer, [sys.executable, str(HERE / "peers" / "matrix_torch.py"), "2s"], 5)
        return
    for sampler in SAMPLERS:
        yield Step(f"{peer} {sampler}", [sys.executable, str(TAIL_PEERS), peer, sampler, "2s"], 2)


def missing_for_peer(package: str) -> str | None:
    if not TAIL_PEERS.is_file():
        return "the peers folder is not beside this script"
    absent = [name for name in ("numpy", package) if find_spec(name) is None]
    return f"not installed: {', '.join(absent)}" if absent else None


def run_step(command: Sequence[str], limit: float) -> Record:
    """The status, JSON output and last messages of a command that may take `limit` seconds."""
    record: Record = {"command": command}
    start = time.monotonic()
    # Files, not pipes, and no wait after the kill: a process stuck in a driver may never end.
    with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as errors:
        try:
            process = subprocess.Popen(command, stdout=output, stderr=errors)
        except OSError as error:
            return {**record, "status": "failed", "stderr": str(error)}
        try:
            code = record["exit_status"] = process.wait(limit)
            record["status"] = {0: "ok", PEER_UNAVAILABLE: "skipped"}.get(code, "failed")
        except subprocess.TimeoutExpired:
            record["status"] = "timed out"
        finally:
            process.kill()
        record["seconds"] = time.monotonic() - start
        output.seek(0)
        errors.seek(0)
        record["stderr"] = errors.read().decode(errors="replace")[-4000:]
        text = output.read().decode(errors="replace")
    try:
        # A failed selftest still prints its verdicts.
        record["output"] = json.loads(text)
    except ValueError:
        record["stdout"] = text[-4000:]
        if record["status"] == "ok":
            record["status"] = "failed"
    return record


def run_steps(steps: Sequence[Step], seconds: float, records: dict[str, Record]) -> None:
    deadline = time.monotonic() + seconds
    for index, step in enumerate(steps):
        share = step.weight / sum(later.weight for later in steps[index:])
        print(f"{step.name}: ", end="", flush=True)
        records[step.name] = run_step(step.command, max(deadline - time.monotonic(), 0) * share)
        print(records[step.name]["status"])


def hardware_gpu_rows(step: Record) -> list[Record]:
    """A benchmark's rows from real GPUs."""
    output = step.get("output")
    rows = output.get("results") if isinstance(output, dict) else None
    return [row for row in rows or [] if row.get("software") is False and row.get("workgroup")]


def matrix_ratios(records: dict[str, Record]) -> list[Record]:
    """For each GPU and each case that PyTorch ran too, widetail's rate over PyTorch's."""
    peer = records[MATRIX_PEER].get("output") or {}
    return [
        {
            "device": row["device"],
            "case": f"{row['workload']}, {row['case']}",
            "ratio": row["samples_per_second"] / peer[row["case"]]["trials_per_second"],
        }
        for row in hardware_gpu_rows(records["bench"])
        if row["case"] in peer
    ]


def cpu_ratios(bench: Record) -> list[Record]:
    """For each GPU and each of the benchmark's cases, its rate, and that over the whole CPU's."""
    return [
        {
            "device": row["device"],
            "case": f"{row['workload']}, {row['case']}",
            "rate": row["samples_per_second"],
            "ratio": row["speedup"],
            "interval": [row["speedup_low"], row["speedup_high"]],
        }
        for row in hardware_gpu_rows(bench)
        if row["speedup"]
    ]


def fastest_settings(rows: Sequence[Record]) -> list[Record]:
    """The row with the best workgroup size and work, for each device and kind of work."""
    identity = ("device", "workload", "sampler", "activation", "dim")
    ranked = sorted(
        rows,
        key=lambda row: (row.get("samples_per_second") or 0, row.get("normals_per_second") or 0),
    )
    return list({tuple(str(row.get(name)) for name in identity): row for row in ranked}.values())


def print_summary(fastest: Sequence[Record], records: dict[str, Record]) -> None:
    if not fastest:
        print("The sweep measured no hardware GPU. A software adapter's rates are not a GPU's.")
    for row in fastest:
        labels = (row.get(name) for name in ("device", "workload", "sampler", "activation"))
        unit = "samples" if row.get("samples_per_second") else "normals"
        if rate := row.get(f"{unit}_per_second"):
            print(
                f"{', '.join(str(label) for label in labels if label)}: {rate:.3g} {unit}/s"
                f" at workgroup {row.get('workgroup')}, work {row.get('work')}"
            )
    for name, record in records.items():
        if name.endswith(SAMPLERS) and record["status"] == "ok":
            print(f"{name}: {record['output']:.3g} samples/s")
    for row in cpu_ratios(records["bench"]):
        speed = f"{row['rate']:.3g} a second, {row['ratio']:.3g} times the CPU"
        print(f"{row['device']}, {row['case']}: {speed}")
    for row in matrix_ratios(records):
        print(f"{row['device']}, {row['case']}: {row['ratio']:.3g} times PyTorch")


def measure(binary: Path, seconds: float) -> dict[str, Record]:
    records: dict[str, Record] = {}
    with tempfile.TemporaryDirectory() as scratch:
        steps = list(widetail_steps(binary, Path(scratch)))
        for peer, package in PEER_PACKAGES.items():
            if reason := missing_for_peer(package):
                print(f"{peer}: skipped, {reason}")
                records[peer] = {"status": "skipped", "reason": reason}
            else:
                steps += peer_steps(peer)
        try:
            run_steps(steps, seconds, records)
        except KeyboardInterrupt:
            print("interrupted")
            for step in steps:
                records.setdefault(step.name, {"status": "interrupted"})
    return records


def main() -> int:
    started = datetime.now(timezone.utc)
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", type=Path, default=HERE.parent / "target/release/widetail")
    parser.add_argument(
        "--out",
        type=Path,
        default=Path(f"gpu-report-{started:%Y%m%d-%H%M%S}.json"),
        help="a file that does not exist yet",
    )
    parser.add_argument("--seconds", type=float, default=DEADLINE_SECONDS, help="for all steps")
    args = parser.parse_args()
    if not (args.binary.is_file() and os.access(args.binary, os.X_OK)):
        parser.error(f"no binary at {args.binary}: name it with --binary")
    try:
        # Claimed first, so that a bad path costs no measurements.
        file = args.out.open("x", encoding="utf-8")
    except OSError as error:
        parser.error(f"cannot create {args.out}: {error.strerror}")

    with file:
        records = measure(args.binary.resolve(), args.seconds)
        fastest = fastest_settings(hardware_gpu_rows(records["sweep"]))
        report = {
            "started": started.isoformat(timespec="seconds"),
            "platform": platform.platform(),
            "python": platform.python_version(),
            "fastest_on_hardware_gpu": fastest,
            "against_cpu": cpu_ratios(records["bench"]),
            "against_pytorch": matrix_ratios(records),
            "steps": records,
        }
        file.write(json.dumps(report, indent=2) + "\n")
    print_summary(fastest, records)
    print(f"Wrote {args.out}")
    return int(any(record["status"] not in ("ok", "skipped") for record in records.values()))


if __name__ == "__main__":
    sys.exit(main())

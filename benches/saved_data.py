"""The comparisons of `fit`, `predict` and an estimator."""

import json
import shutil
import sys
import timeit
from collections.abc import Callable
from pathlib import Path

from harness import (
    Record,
    SkippedError,
    in_turns,
    our_record,
    require,
    run_peer,
    run_timed,
    run_widetail,
    show,
    skipped_record,
)

# Debian's dataset-fashion-mnist.
FASHION = Path("/usr/share/datasets/fashion-mnist")
TRAIN_ROWS = 10_000
NOISE = 1e-3
DOWNLOAD = "import sys, huggingface_hub as hub; print(hub.hf_hub_download(*sys.argv[1:]))"
MODEL = ("openai-community/gpt2", "model.safetensors")
SHOWN = ("h.0.attn.c_attn.weight", "h.6.mlp.c_fc.weight", "h.11.attn.c_proj.weight")


def compare_fit(binary: Path) -> Record:
    print("fit, GPT-2's weights")
    try:
        require("huggingface_hub", "safetensors", "scipy")
    except SkippedError as reason:
        return skipped_record("peer", reason)
    weights = run_timed([sys.executable, "-c", DOWNLOAD, *MODEL]).output.strip()
    # The first reading fills the system's cache, for all of them.
    run_widetail(binary, "fit", weights)
    run = run_widetail(binary, "fit", weights)
    record, answer = {"widetail": our_record(run, 1, "models")}, {}

    def our_rate() -> float:
        return 1 / run_widetail(binary, "fit", weights).seconds

    def peer_rate() -> float:
        answer.update(json.loads(run_peer("fit_peer.py", weights).output))
        return 1 / float(answer["seconds"])

    if tool := shutil.which("sha256sum"):
        record["sha256sum"] = in_turns(
            "vs sha256sum", our_rate, lambda: 1 / run_timed([tool, weights]).seconds
        )
    record["numpy"] = in_turns("vs numpy", our_rate, peer_rate)
    orders = {result["name"]: result["order"] for result in json.loads(run.output)["results"]}
    for name in SHOWN:
        show("order", f"{orders[name]:.3f} against {answer['orders'][name]:.3f} ({name})")
    return record


def compare_estimator(_: Path) -> Record:
    print("NetworkRegressor.predict, with deviations, on 10 points after a fit on 3000")
    try:
        require("widetail", "sklearn")
    except SkippedError as reason:
        return skipped_record("peer", reason)
    from sklearn.datasets import make_friedman1
    from sklearn.gaussian_process import GaussianProcessRegressor

    import widetail

    x, y = make_friedman1(3010, noise=1, random_state=0)

    def rate(model: widetail.NetworkRegressor) -> Callable[[], float]:
        model.fit(x[10:], y[10:])
        return lambda: 50 / timeit.timeit(lambda: model.predict(x[:10], True), number=50)

    peer = GaussianProcessRegressor(alpha=0.1, optimizer=None)
    return in_turns("vs scikit-learn", rate(widetail.NetworkRegressor()), rate(peer))


def compare_predict(binary: Path) -> Record:
    print(f"predict, {TRAIN_ROWS} training and 10000 test images")
    try:
        require("scipy")
        if not FASHION.exists():
            raise SkippedError(f"there is no {FASHION}")
    except SkippedError as reason:
        return skipped_record("peer", reason)
    command: list[object] = ["predict", "--rows", TRAIN_ROWS]
    for part, flags in (
        ("train", ("--inputs", "--labels")),
        ("t10k", ("--against", "--against-labels")),
    ):
        for flag, kind in zip(flags, ("images-idx3", "labels-idx1"), strict=True):
            command += [flag, FASHION / f"{part}-{kind}-ubyte.gz"]
    peer = run_peer("predict_peer.py", FASHION, TRAIN_ROWS, NOISE)
    runs = {
        "fixed": run_widetail(binary, *command, "--noise", NOISE),
        "chosen": run_widetail(binary, *command),
    }
    record = {"numpy": json.loads(peer.output) | {"peak_mb": peer.peak_mb}}
    for name, run in runs.items():
        accuracy = json.loads(run.output)["results"][0]["test_accuracy"]
        record[name] = {"seconds": run.seconds, "peak_mb": run.peak_mb, "accuracy": accuracy}
    for name, found in record.items():
        share = found["seconds"] / record["numpy"]["seconds"]
        cost = f"{found['seconds']:.1f} s ({share:.2f}x), peak {found['peak_mb']:.0f} MB"
        show(name, f"{cost}, accuracy {found['accuracy']:.4f}")
    return record

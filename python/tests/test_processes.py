"""Signals, threads, workers and progress. The time limits only tell a stop from a hang."""

import json
import os
import select
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import nbclient
import nbformat
import numpy as np
import pytest

import widetail

posix_only = pytest.mark.skipif(os.name != "posix", reason="it needs signals, fork or a terminal")


@pytest.mark.parametrize(
    "endless",
    [
        "tail(samples=1e15)",
        "sample_kernels(np.eye(50), width=1e6, depth=50)",
        "kernel(np.random.default_rng(0).normal(size=(3000, 9)), activation='tanh', depth=4000)",
    ],
)
def test_ctrl_c_ends_a_call_that_leaves_the_gil_free(script, endless):
    done = script(f"""
        import signal, threading, numpy as np, widetail
        # The timer is Python code, so it fires only if the call has let go of the GIL.
        threading.Timer(1, signal.raise_signal, [signal.SIGINT]).start()
        try:
            widetail.{endless}
        except KeyboardInterrupt:
            print(widetail.tail(samples=1e5)[0].samples)
    """)
    assert done.stdout == "100000\n"


def test_an_interrupted_run_is_saved_and_resumes_at_once(script):
    script("""
        import signal, threading, widetail
        threading.Timer(2, signal.raise_signal, [signal.SIGINT]).start()
        try:
            widetail.tail("relu", samples=1e15, out="run", checkpoint="1h")
        except KeyboardInterrupt:
            saved = widetail.report("run")[0].samples
        assert 0 < saved < widetail.resume("run", time=0.1)[0].samples
    """)


@posix_only
def test_the_installed_command_saves_on_ctrl_c(executable):
    line = [
        executable,
        "tail",
        "--samples",
        "1e15",
        "--out",
        "run",
        "--checkpoint",
        "0.1",
        "--json",
    ]
    with subprocess.Popen(line, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        stored = Path("run/run.json")
        while process.poll() is None and not (stored.exists() and '"start"' in stored.read_text()):
            time.sleep(0.02)
        process.send_signal(signal.SIGINT)
        printed, errors = process.communicate(timeout=60)
    assert process.returncode == 130
    assert json.loads(printed)["complete"] is False
    assert b"Traceback" not in errors


def test_threads_get_what_they_would_alone(points, backend):
    def draw(seed):
        return widetail.sample_kernels(points, width=16, trials=50, seed=seed, backend=backend)

    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(draw, range(8)))
    np.testing.assert_array_equal(together, [draw(seed) for seed in range(8)])


@pytest.mark.parametrize("method", [pytest.param("fork", marks=posix_only), "spawn"])
def test_workers_of_a_parent_that_has_run(script, method):
    script(f"""
        import multiprocessing, widetail

        def work(seed):
            # With the kernel model, a trial is done on a thread apart from the run's own.
            fitted = widetail.ridge(dim=20, train=30, model=["rfm", "kernel"], trials=1, seed=seed)
            return widetail.tail("relu", samples=1e6, seed=seed), fitted

        if __name__ == "__main__":
            tail, ridge = work(1)
            with multiprocessing.get_context("{method}").Pool(2) as pool:
                theirs = pool.map(work, [0, 1])
            assert theirs[1][0][0].slope == tail[0].slope != theirs[0][0][0].slope
            assert theirs[1][1][0].test_mean == ridge[0].test_mean
    """)


@posix_only
def test_a_forked_worker_is_told_that_it_cannot_have_its_parents_gpu(script, gpu):
    done = script(f"""
        import multiprocessing, widetail

        def work(backend):
            try:
                return widetail.tail("relu", samples=1e5, backend=backend).backend.kind
            except RuntimeError as error:
                return str(error)

        work("{gpu}")
        with multiprocessing.get_context("fork").Pool(1) as pool:
            print(*pool.map(work, ["auto", "gpu"]), work("gpu"), sep="\\n")
    """)
    automatic, insisting, parent = done.stdout.splitlines()
    assert (automatic, parent) == ("cpu", "gpu")
    assert 'get_context("spawn")' in insisting


def test_only_numpy_is_imported(script):
    script("""
        import sys
        sys.modules["pandas"] = None
        import widetail
        report = widetail.tail("relu", samples=1e6)
        assert len(report[0].curve.t) > 10 and report._repr_html_()
        assert not {"scipy", "IPython", "torch"} & set(sys.modules)
        try:
            report.to_frame()
        except ImportError as error:
            assert "pip install pandas" in str(error)
        else:
            raise AssertionError
    """)


@posix_only
@pytest.mark.parametrize("quiet", [False, True])
def test_progress_in_a_terminal(quiet):
    ours, theirs = os.openpty()
    source = f"import widetail; widetail.tail(samples=1e15, time=2, quiet={quiet})"
    subprocess.run([sys.executable, "-W", "ignore", "-c", source], stderr=theirs, check=True)
    shown = os.read(ours, 1 << 16) if select.select([ours], [], [], 0)[0] else b""
    os.close(ours)
    os.close(theirs)
    assert shown == b"" if quiet else b"samples" in shown and shown.endswith(b" \r")


@posix_only
def test_a_progress_bar_leaves_the_start_method_open():
    ours, theirs = os.openpty()
    source = (
        "import multiprocessing, widetail; widetail.tail(samples=1e15, time=1.5);"
        "multiprocessing.set_start_method('spawn')"
    )
    subprocess.run([sys.executable, "-W", "ignore", "-c", source], stderr=theirs, check=True)
    assert b"samples" in os.read(ours, 1 << 16)
    os.close(ours)
    os.close(theirs)


def test_progress_in_a_notebook():
    shown = []

    class Watcher(nbclient.NotebookClient):
        def process_message(self, msg, cell, cell_index):
            if msg["msg_type"] == "stream":
                shown.append(msg["content"]["text"])
            return super().process_message(msg, cell, cell_index)

    cell = nbformat.v4.new_code_cell("import widetail; widetail.tail(time=2)")
    Watcher(nbformat.v4.new_notebook(cells=[cell]), timeout=120).execute()
    assert any("samples/s" in line for line in shown)
    assert "".join(shown).endswith(" \r")


def test_the_example_notebook():
    notebook = nbformat.read(Path(__file__).parents[1] / "examples/digits.ipynb", as_version=4)
    check = "assert np.mean(found.predicted == test_labels) > 0.95 and missed < 0.08"
    notebook.cells.append(nbformat.v4.new_code_cell(check))
    nbclient.NotebookClient(notebook, timeout=600).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    assert any("<img" in output.get("data", {}).get("text/html", "") for output in outputs)

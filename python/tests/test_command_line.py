"""Python and the command line take the same settings, give the same numbers and share runs."""

import inspect
import json
import re
import shutil
import subprocess
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import widetail


def assert_same(ours, theirs, place="results"):
    """Counts are equal. Sums differ only by the order in which threads add them."""
    if isinstance(theirs, dict):
        assert list(ours) == list(theirs), place
        for name in theirs:
            assert_same(ours[name], theirs[name], f"{place}.{name}")
    elif isinstance(theirs, list):
        for one, other in zip(ours, theirs, strict=True):
            assert_same(one, other, place)
    else:
        expected = pytest.approx(theirs, rel=1e-9) if isinstance(theirs, float) else theirs
        assert ours == expected, place


def assert_same_report(report, theirs):
    ours = report.to_dict()
    assert ours["config"] == theirs["config"]
    assert_same(ours["results"], theirs["results"])


@pytest.mark.parametrize(
    ("line", "keywords"),
    [
        (
            "tail -a relu -a x^3 --samples 1M --rho 0.1,0.9 --sigma 1.5 --bias 0.2 --window 90,99.9",
            {
                "activation": ["relu", "x^3"],
                "samples": 1e6,
                "rho": np.array([0.1, 0.9]),
                "sigma": 1.5,
                "bias": 0.2,
                "window": (90, 99.9),
            },
        ),
        (
            "tail -a tanh --samples 1e5 --weights laplace --precision bf16 --dim 7 --seed 18446744073709551615",
            {
                "activation": "tanh",
                "samples": "100k",
                "weights": "laplace",
                "precision": "bf16",
                "dim": np.int8(7),
                "seed": 2**64 - 1,
            },
        ),
        (
            "tail --network plain=L*(dense,act) --network normed=L*(dense,rmsnorm,act) --depth 2,4 --width 8,32 --samples 1e5",
            {
                "network": {"plain": "L*(dense, act)", "normed": "L*(dense, rmsnorm, act)"},
                "depth": [2, 4],
                "width": (8, 32),
                "samples": 1e5,
            },
        ),
        (
            "tail -a x^2 --samples 1e6 --down-to 1e-20",
            {"activation": "x^2", "samples": 10**6, "down_to": 1e-20},
        ),
        (
            "width --widths 8:32:3:log --trials 500 --depth 1,3 --kernel ntk --sigma critical --relative --at 0.1,0.2",
            {
                "widths": "8:32:3:log",
                "trials": 500,
                "depth": range(1, 4, 2),
                "kernel": "ntk",
                "sigma": "critical",
                "relative": True,
                "at": [0.1, 0.2],
            },
        ),
        (
            "width --widths 8 --trials 500 --stat output --readout-scale 2 --output-noise 0.5 --sampler weights",
            {
                "widths": 8,
                "trials": 500,
                "stat": "output",
                "readout_scale": 2,
                "output_noise": 0.5,
                "sampler": "weights",
            },
        ),
        (
            "width -a erf --tolerance 0.2 --failure 0.1",
            {"activation": "erf", "tolerance": 0.2, "failure": 0.1},
        ),
        (
            "ridge --dim 9 --train 20 --features 15,30 --lambda 0.1 --theta 2 --alpha 0,1 --teacher tanh --model rfm,noisy-linear --trials 3 --theory --moment-gaps",
            {
                "dim": 9,
                "train": 20,
                "features": [15, 30],
                "lambda_": 0.1,
                "theta": 2,
                "alpha": (0, 1),
                "teacher": "tanh",
                "model": ["rfm", "noisy-linear"],
                "trials": 3,
                "theory": True,
                "moment_gaps": True,
            },
        ),
        (
            "ridge --dim 9 --train 20 --features 15 --lambda 2 --spike 3:0.5 --spike 1:0.1 --intercept --test-samples 50 --trials 3",
            {
                "dim": 9,
                "train": 20,
                "features": 15,
                "lambda": 2,
                "spike": [(3, 0.5), (1, 0.1)],
                "intercept": True,
                "test_samples": 50,
                "trials": 3,
            },
        ),
        (
            "signal --network L*residual(attention(heads=2),act,dense) -a gelu --depth 1,2 --width 16 --sigma 0.5 --bias 0.1 --tokens 5 --trials 9",
            {
                "network": "L*residual(attention(heads=2), act, dense)",
                "activation": "gelu",
                "depth": [1, 2],
                "width": 16,
                "sigma": 0.5,
                "bias": 0.1,
                "tokens": 5,
                "trials": 9,
            },
        ),
        (
            "activation gelu --rho 0.2 --sigma 1.5 --bias 0.3",
            {"activation": "gelu", "rho": 0.2, "sigma": 1.5, "bias": 0.3},
        ),
    ],
)
def test_same_settings_give_the_same_numbers(command, line, keywords):
    report = getattr(widetail, line.split()[0])(**keywords)
    assert not list(Path().iterdir())
    assert_same_report(report, command(line))


def test_a_config_may_be_a_file_a_dict_or_an_object(command):
    config = {"model_type": "bert", "hidden_size": np.int64(24), "dtype": np.dtype("float32")}
    Path("config.json").write_text('{"model_type": "bert", "hidden_size": 24}')
    changes = {"num_hidden_layers": np.array([1, 2]), "hidden_act": "relu"}
    flags = "--set num_hidden_layers=1,2 --set hidden_act=relu --token-ids 3,0,3 --trials 3"
    theirs = command(f"signal --config . {flags}")
    for given in (Path(), "config.json", config, SimpleNamespace(to_dict=lambda: config)):
        ours = widetail.signal(given, set=changes, token_ids=[3, 0, 3], trials=3)
        assert_same_report(ours, theirs)
    assert ours.to_frame()["num_hidden_layers"].tolist() == [1, 1, 2, 2, 2]
    with pytest.raises(ValueError, match=r"`set=`.*did you mean 'hidden_act'"):
        widetail.signal(config, set={"hiden_act": "relu"})


def test_signal_takes_a_model_a_recipe_and_a_tokenizers_output(command):
    config = {"model_type": "gpt2", "n_embd": 24, "n_layer": 2, "vocab_size": 9}
    Path("config.json").write_text(json.dumps(config))
    Path("ids.txt").write_text("3 0 3")
    theirs = command("signal --config . --init neox --std down=0.1 --token-ids 3,0,3 --trials 3")
    model = SimpleNamespace(config=SimpleNamespace(to_dict=lambda: config))
    for ids in ({"input_ids": np.array([[3, 0, 3]])}, SimpleNamespace(ids=[3, 0, 3]), "ids.txt"):
        ours = widetail.signal(model, init="neox", std={"down": 0.1}, token_ids=ids, trials=3)
        assert_same_report(ours, theirs)
    with pytest.raises(ValueError, match=r"`token_ids=`.*batch has 2"):
        widetail.signal(config, token_ids={"input_ids": [[1, 2], [3, 4]]})


def test_arrays_give_the_numbers_of_their_files(command, points, backend):
    np.save("x.npy", points)
    np.save("others.npy", points[:2] + 1)
    ours = widetail.width(
        inputs=points, rows=4, normalize=True, stat="operator", trials=50, backend=backend
    )
    line = (
        f"width --inputs x.npy --rows 4 --normalize --stat operator --trials 50 --backend {backend}"
    )
    assert_same_report(ours, command(line))
    command("kernel --inputs x.npy --against others.npy -a gelu --depth 2 --kernel ntk --out k")
    for x in (points, "x.npy", Path("x.npy")):
        kernel = widetail.kernel(x, points[:2] + 1, activation="gelu", depth=2, kernel="ntk")
        np.testing.assert_array_equal(kernel, np.load("k/kernel.npy"))


@pytest.mark.parametrize("shape", [(60,), (60, 12), (60, 4, 3), (60, 5, 5, 3), (60, 3, 5, 5)])
def test_shapes_mean_what_they_do_in_a_file(command, shape):
    rng = np.random.default_rng(2)
    x, y = rng.integers(0, 255, shape, dtype=np.uint8), rng.integers(0, 3, 60)
    np.save("x.npy", x)
    np.save("y.npy", y)
    ours = widetail.ridge(
        x, y, classes=[0, 2], flip=0.1, input_noise=0.1, train=10, features=9, trials=2
    )
    flags = "--classes 0,2 --flip 0.1 --input-noise 0.1 --train 10 --features 9 --trials 2"
    assert_same_report(ours, command(f"ridge --inputs x.npy --labels y.npy {flags}"))


@pytest.fixture
def flowers():
    rng = np.random.default_rng(3)
    frame = pd.DataFrame({"petal": rng.normal(size=90), "count": rng.integers(0, 9, 90)})
    frame.insert(1, "kind", rng.choice(["rose", "iris", "lily"], 90))
    frame["wild"] = rng.random(90) < 0.5
    return frame


@pytest.mark.parametrize("column", ["kind", 1, -3])
def test_a_labelled_frame_gives_the_numbers_of_its_csv(command, flowers, column):
    flowers.to_csv("flowers.csv", index=False)
    theirs = command("ridge --inputs flowers.csv --label-column kind --features 20 --trials 3")
    for table in (flowers, flowers.astype({"kind": "category"}), flowers.to_numpy(), "flowers.csv"):
        if not (isinstance(table, np.ndarray) and column == "kind"):
            assert_same_report(
                widetail.ridge(table, label_column=column, features=20, trials=3), theirs
            )


def test_runs_resume_from_either_side_even_after_a_move(command, flowers):
    settings = {"label_column": "kind", "features": 20}
    whole = widetail.ridge(flowers, trials=6, **settings).to_dict()
    assert widetail.ridge(flowers, trials=2, out="here", **settings).folder == Path("here")
    shutil.move("here", "there")
    assert command("resume there --trials 4")["results"][0]["trials"] == 4
    assert_same_report(widetail.resume("there", trials=6), whole)

    command("tail --samples 1e5 --out theirs")
    shutil.copytree("theirs", "ours")
    assert_same_report(widetail.resume("ours", samples=3e5), command("resume theirs --samples 3e5"))


def test_shards_of_arrays_merge_and_the_merge_resumes(command, points):
    settings = {"inputs": points.astype("f4"), "widths": 4, "stat": "max"}
    for shard in ((0, 3), "2/3"):
        widetail.width(trials=20_000, shard=shard, out="parts", **settings)
    with pytest.warns(widetail.WidetailWarning) as caught:
        assert not widetail.merge(["parts/shard-0"], Path("parts/shard-2"), out="all").complete
    assert any("`widetail.resume()` finishes it" in str(warning.message) for warning in caught)
    shutil.rmtree("parts")
    assert_same_report(widetail.width(trials=20_000, **settings), command("resume all"))


def test_loading_a_run_leaves_it_alone_and_another_experiment_is_refused():
    widetail.tail("relu", samples=1e6, out="run")
    before = {path: path.read_bytes() for path in Path("run").iterdir()}
    assert widetail.report("run", window=(90, 99))[0].slope != widetail.report("run")[0].slope
    with pytest.raises(ValueError, match=r"another experiment.*`out=`"):
        widetail.tail("tanh", samples=1e6, out="run")
    assert before == {path: path.read_bytes() for path in Path("run").iterdir()}


@pytest.mark.parametrize(
    "name",
    [
        *("tail", "width", "ridge", "signal", "train", "fit", "predict", "kernel", "activation"),
        "resume",
        "report",
        "merge",
    ],
)
def test_every_flag_is_a_keyword_and_every_keyword_is_documented(executable, name):
    text = subprocess.run([executable, name, "--help"], capture_output=True, text=True, check=True)
    flags = set(re.findall(r"^ +(?:-\w, )?--([\w-]+)", text.stdout, re.MULTILINE)) - {
        "help",
        "json",
    }
    function = getattr(widetail, name)
    keywords = set(inspect.signature(function).parameters) - {"reserved"}
    # A kernel has no use for a pair.
    unused = {"pair"} if name == "kernel" else set()
    assert {flag.replace("-", "_") for flag in flags} - unused <= {k.rstrip("_") for k in keywords}
    assert [
        keyword for keyword in keywords if not re.search(rf"\b{keyword}\b", function.__doc__)
    ] == []


def test_the_installed_command_has_the_exit_statuses(executable):
    refused = subprocess.run([executable, "tail", "--rho", "2"], capture_output=True, check=False)
    assert (refused.returncode, refused.stderr) == (
        2,
        b"error: --rho must be from -1 to 1, not 2\n",
    )
    version = subprocess.run([executable, "--version"], capture_output=True, text=True, check=True)
    assert version.stdout.split() == ["widetail", widetail.__version__]


def test_a_frame_loses_the_index_that_its_csv_loses(command, flowers):
    flowers.to_csv("flowers.csv")
    theirs = command("ridge --inputs flowers.csv --label-column kind --features 20 --trials 3")
    settings = {"label_column": "kind", "features": 20, "trials": 3}
    # Before version 3, pandas' own parser can change a float's last bit.
    read_back = pd.read_csv("flowers.csv", converters={"petal": float})
    for table in (read_back, flowers.reset_index()):
        with pytest.warns(widetail.WidetailWarning, match="left out as an index"):
            assert_same_report(widetail.ridge(table, **settings), theirs)
        assert widetail.ridge(table, index_column=False, **settings)[0].n == 4
    numbered = flowers.reset_index(names="serial")
    with pytest.warns(widetail.WidetailWarning, match="'serial' counts the rows"):
        assert widetail.ridge(numbered, **settings)[0].n == 4
    assert_same_report(widetail.ridge(numbered, index_column=True, **settings), theirs)


def test_booleans_and_categories_are_classes(flowers):
    x, wild = flowers[["petal", "count"]], flowers["wild"]
    settings = {"model": "rfm", "features": 20, "trials": 3}
    wanted = widetail.ridge(x, wild.astype(int), classes="all", **settings)[0].accuracy_mean
    for labels in (wild, wild.to_numpy(), wild.tolist(), wild.astype(int).astype("category")):
        assert widetail.ridge(x, labels, **settings)[0].accuracy_mean == wanted > 0
    assert widetail.ridge(x, wild, classes="none", **settings)[0].accuracy_mean is None
    with pytest.raises(ValueError, match="label_column='kind'"):
        widetail.ridge(flowers, "kind")


def test_a_tilde_is_the_home_folder(monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    widetail.tail("relu", samples=1e5, out="~/run", dpi=50)
    assert widetail.merge("~/run")[0].samples == widetail.report("~/run")[0].samples == 100_000
    assert [path.name for path in tmp_path.iterdir()] == ["home"]


@pytest.mark.filterwarnings("ignore:too few rows are left to test on")
def test_gaps_text_and_dates_in_a_frame_are_read_as_in_its_csv(command, flowers):
    rows = np.arange(90)
    table = flowers.assign(
        petal=flowers["petal"].mask(rows % 9 == 2),
        kind=flowers["kind"].mask(rows % 13 == 5),
        bed=pd.Series(np.array(["north", "south", None, "east"])[rows % 4], dtype="category"),
        price=[f"${1000 + 1.25 * row:,.2f}" for row in rows],
        sown=pd.Timestamp("2021-03-01") + pd.to_timedelta(rows % 3, "D"),
        tag=[f"t{row}" for row in rows],
    )
    table.to_csv("table.csv", index=False)
    flags = "--label-column kind --drop-columns count --features 20 --trials 4"
    theirs = command(f"ridge --inputs table.csv {flags}")
    assert theirs["results"][0]["n"] == 6
    settings = {"drop_columns": "count", "features": 20}
    widetail.ridge(table, label_column="kind", trials=2, out="half", **settings)
    x, y = table.drop(columns="kind"), table["kind"]
    for ours in (
        widetail.resume("half", trials=4),
        widetail.ridge(x, y, trials=4, **settings),
        widetail.ridge(x, y.tolist(), trials=4, **settings),
    ):
        assert ours[0].test_mean == pytest.approx(theirs["results"][0]["test_mean"], rel=1e-12)

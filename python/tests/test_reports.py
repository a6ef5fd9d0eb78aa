"""A report's results, frames and figures, and the errors and warnings of a call."""

import doctest
import itertools
import pickle
import struct
import warnings
from dataclasses import fields
from pathlib import Path

import numpy as np
import pytest

import widetail
from widetail import results

SMALL_RIDGE = {"dim": 5, "train": 9, "features": 9, "trials": 2}


@pytest.fixture(scope="module")
def reports():
    """Between them they have every field."""
    return [
        widetail.tail("x^2", samples=1e6, down_to=1e-10),
        widetail.width("x^2", widths=[4, 8], trials=2000, down_to=1e-10),
        widetail.width(widths=4, trials=2000, stat="output"),
        widetail.width("erf", tolerance=0.3),
        widetail.ridge(model=["rfm", "rfm-tuned", "oracle-linear"], **SMALL_RIDGE),
        widetail.ridge(np.arange(40.0), np.sin(np.arange(40.0)), features=9, trials=2),
        widetail.activation("relu"),
        widetail.signal({"model_type": "gpt2", "n_layer": 1, "n_embd": 24}, trials=3),
        widetail.train(widths=[32, 64], steps=2, trials=3),
        widetail.fit(np.random.default_rng(0).normal(size=10_000)),
        widetail.predict(np.arange(40.0), np.arange(40) // 20, widths=8, trials=2),
        widetail.tail("relu", depth=2, width=16, samples=1e5),
        widetail.signal(network="plain=dense, relu", width=8, trials=3),
    ]


def test_typed_results_hold_all_of_the_json_and_nothing_else(reports):
    seen = {}

    def compare(typed, record):
        seen.setdefault(type(typed), set()).update(record)
        for name, value in record.items():
            if not isinstance(value, list):
                assert typed[name] == value
            elif isinstance(typed[name], np.ndarray):
                np.testing.assert_array_equal(typed[name], np.array(value, typed[name].dtype))
            elif value:
                compare(
                    typed[name], {field: [row.get(field) for row in value] for field in value[0]}
                )

    for report in reports:
        for typed, record in zip(report, report.to_dict()["results"], strict=True):
            compare(typed, record)
    assert {kind.__name__ for kind in seen} == set(results.__all__) - {"Curve"}
    for kind, names in seen.items():
        assert {field.name.rstrip("_") for field in fields(kind)} == names


def test_frames():
    report = widetail.tail(["relu", "tanh"], rho=[0, 0.5], samples=1e6)
    frame, curves = report.to_frame(), report.to_frame("curve")
    assert frame["slope"].tolist() == [result.slope for result in report]
    assert "curve" not in frame
    last = curves.query("activation == 'tanh' and rho == 0.5")
    np.testing.assert_array_equal(last["log10_p"], report[3].curve.log10_p)
    np.testing.assert_array_equal(report[3].curve.to_frame()["count"], last["count"])
    assert widetail.tail("tanh", samples=1e5).to_frame()["slope_limit"].dtype == float
    with pytest.raises(ValueError, match=r"`field=`.*curve"):
        report.to_frame("slope")


def test_a_report_survives_pickling_with_the_command_lines_figure():
    report = pickle.loads(pickle.dumps(widetail.tail("relu", samples=1e6, dpi=100, out="run")))
    assert report.to_json() == Path("run/report.json").read_text()
    for name in ("tail.png", "tail.svg", "tail.pdf"):
        report.figure.save(name)
        assert Path(name).read_bytes() == Path("run", name).read_bytes()
    report.figure.save("small.png", figure_size=(4, 3), dpi=50)
    assert struct.unpack(">II", Path("small.png").read_bytes()[16:24]) == (200, 150)
    for legend, has_numbers in (("short", False), ("full", True)):
        report.figure.save("text.svg", legend=legend, no_caption=True, svg_text=True)
        assert (": slope" in Path("text.svg").read_text()) == has_numbers
    with pytest.raises(ValueError, match="`dpi=`"):
        report.figure.save("tail.png", dpi=1)


def test_jupyter_gets_the_table_and_the_figure_with_text_escaped(reports):
    for report in reports:
        assert '<img src="data:image/png;base64,iVBOR' in report._repr_html_()
    page = widetail.ridge(np.eye(20), ["<b>", "<i>"] * 10, features=5, trials=2)._repr_html_()
    assert "&lt;b&gt;" in page
    assert "<b>" not in page


@pytest.mark.parametrize(
    ("function", "keywords"),
    [
        ("tail", {"rho": 2}),
        ("tail", {"rho": float("nan")}),
        ("tail", {"rho": []}),
        ("tail", {"rho": itertools.count()}),
        ("tail", {"rho": [[0.1, 0.2]]}),
        ("tail", {"rho": 1j}),
        ("tail", {"samples": -1}),
        ("tail", {"samples": 1.5}),
        ("tail", {"samples": True}),
        ("tail", {"samples": 0}),
        ("tail", {"seed": 2**64}),
        ("tail", {"dim": 0}),
        ("tail", {"activation": "rleu"}),
        ("tail", {"activation": np.tanh}),
        ("tail", {"activation": "exp(x^2)"}),
        ("tail", {"activation": "\ud800"}),
        ("tail", {"window": 95}),
        ("tail", {"down_to": 0.5}),
        ("tail", {"backend": "tpu"}),
        ("tail", {"threads": 0}),
        ("tail", {"time": "soon"}),
        ("tail", {"shard": (3, 3)}),
        ("tail", {"normalize": "no"}),
        ("tail", {"out": 3}),
        ("tail", {"out": "a\0b"}),
        ("tail", {"dpi": 5}),
        ("width", {"widths": [0]}),
        ("width", {"stat": "median"}),
        ("width", {"depth": 10**6}),
        ("width", {"pair": (0, 5)}),
        ("ridge", {"lambda_": -1}),
        ("ridge", {"model": "forest"}),
        ("ridge", {"spike": [(1, 1), (1, 1)]}),
        ("ridge", {"teacher": "exp(x^2)"}),
        ("kernel", {"sigma": [1, 2]}),
        ("kernel", {"against": [[1.0]], "x": [[1.0, 2.0]]}),
        ("kernel", {"x": [[1]], "inputs": [[1]]}),
        ("sample_kernels", {"trials": 1e15, "width": 4}),
        ("sample_kernels", {"width": 0}),
        ("resume", {"folder": "absent"}),
        ("activation", {"activation": "log(x)"}),
    ],
)
def test_bad_input_names_its_keyword(function, keywords):
    with pytest.raises(ValueError, match=f"`{next(iter(keywords))}=`") as caught:
        getattr(widetail, function)(**keywords)
    assert "--" not in str(caught.value)
    assert not list(Path().iterdir())


def test_a_misspelt_keyword_is_a_type_error():
    with pytest.raises(TypeError, match="lamda"):
        widetail.ridge(lamda=1)


def test_warnings_point_at_the_caller_and_nothing_is_printed(capfd):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        report = widetail.tail("x--x", samples=1000)
    assert [str(warning.message) for warning in caught] == report.warnings != []
    assert {(w.category, w.filename) for w in caught} == {(widetail.WidetailWarning, __file__)}
    assert report.warnings[0].startswith("x--x")
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("name", ["", *(name for name in widetail.__all__ if name[0] != "_")])
def test_docstring_examples(name):
    subject, runner = getattr(widetail, name, widetail), doctest.DocTestRunner()
    examples = doctest.DocTestParser().get_doctest(
        subject.__doc__, {"np": np, "widetail": widetail}, name, None, 0
    )
    assert runner.run(examples).failed == 0

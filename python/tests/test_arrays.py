"""Every kind of array-like is read exactly, or refused by its keyword."""

import sys

import numpy as np
import pandas as pd
import pytest
import scipy.sparse

import widetail

WHOLE = np.random.default_rng(0).integers(0, 100, (7, 4))
FRAME = pd.DataFrame(WHOLE, columns=list("abcd"))


def assert_read_as(x, values):
    """The kernel of the identity is XXᵀ, and against the unit vectors it is X itself."""
    values = np.asarray(values, float).reshape(len(values), -1)
    read = widetail.kernel(x, np.eye(values.shape[1]), activation="x")
    np.testing.assert_allclose(read, values, rtol=1e-12, atol=1e-11)


@pytest.mark.parametrize("dtype", [*"bBhHiIqQefdg", ">f8", ">i2", ">f4", object])
@pytest.mark.parametrize("order", "CF")
def test_any_type_and_order(dtype, order):
    assert_read_as(np.array(WHOLE, dtype, order=order), WHOLE)


@pytest.mark.parametrize(
    ("x", "values"),
    [
        (WHOLE.tolist(), WHOLE),
        (list(WHOLE), WHOLE),
        (range(3), [0, 1, 2]),
        (WHOLE > 50, WHOLE > 50),
        (-WHOLE.astype("i1"), -WHOLE),
        (WHOLE[::-2, ::3], WHOLE[::-2, ::3]),
        (np.broadcast_to(WHOLE[0], (3, 4)), [WHOLE[0]] * 3),
        (WHOLE.reshape(7, 2, 2).transpose(0, 2, 1), WHOLE[:, [0, 2, 1, 3]]),
        (np.frombuffer(b"\0" + np.ones(3).tobytes(), offset=1), [1, 1, 1]),
        (np.ma.array(WHOLE), WHOLE),
        (memoryview(WHOLE), WHOLE),
        (scipy.sparse.coo_array(WHOLE), WHOLE),
        (FRAME, WHOLE),
        (FRAME["b"], WHOLE[:, 1]),
        (FRAME.astype({"a": "f4", "b": "Int64", "c": object, "d": "category"}), WHOLE),
        ((FRAME > 50).astype("boolean"), WHOLE > 50),
        (pd.DataFrame({"a": np.int8([-3, 2]), "b": [True, False]}), [[-3, 1], [2, 0]]),
        (pd.DataFrame({"a": np.int32([2**24 + 1]), "b": np.float32([0.5])}), [[2**24 + 1, 0.5]]),
    ],
)
def test_other_array_likes(x, values):
    assert_read_as(x, values)


def test_an_array_of_many_pieces():
    x = np.asfortranarray(np.random.default_rng(1).normal(size=(200_001, 3)).astype("f4"))
    assert_read_as(x, x)
    wide = np.random.default_rng(2).normal(size=(45_001, 100)).astype("f4")
    assert_read_as(pd.DataFrame(wide), wide)


def test_columns_are_matched_by_name_and_may_be_dropped():
    shuffled = FRAME[list("bacd")].assign(note="text")
    np.testing.assert_allclose(widetail.kernel(FRAME, shuffled, activation="x"), WHOLE @ WHOLE.T)
    for dropped in (["note", "a"], "note,a", [-1, 1]):
        kernel = widetail.kernel(shuffled, activation="x", drop_columns=dropped)
        np.testing.assert_allclose(kernel, WHOLE[:, 1:] @ WHOLE[:, 1:].T)
    with pytest.raises(ValueError, match="no column named 'd'"):
        widetail.kernel(FRAME, FRAME.rename(columns={"d": "e"}))


def test_tensors():
    torch = pytest.importorskip("torch")
    tensor = torch.tensor(WHOLE, dtype=torch.float32, requires_grad=True)
    for x in (tensor, tensor.bfloat16(), tensor.half(), tensor.long(), tensor.detach().to_sparse()):
        assert_read_as(x, WHOLE)
    with pytest.raises(ValueError, match=r"`x=`.*\.cpu\(\)"):
        widetail.kernel(tensor.to("meta"))


@pytest.mark.parametrize(
    ("x", "cause"),
    [
        ([[1, np.nan]], "NaN at row 0, column 1"),
        (np.float32([[1], [np.inf]]), "inf at row 1, column 0"),
        ([[1, None]], "NaN at row 0, column 1"),
        ([[1, 2], [3]], "shape|sequence"),
        ([["1", "2"]], "text"),
        (np.ones((2, 2), complex), "complex"),
        (np.array(["2020-01-01"], "M8[D]"), "datetime"),
        (np.zeros(2, "f8,f8"), "real numbers"),
        (np.ones((0, 3)), "no rows"),
        (np.ones((3, 0)), "no rows"),
        (3.0, "no rows"),
        ({"a": 1}, "no rows"),
        ([[10**400]], "too large"),
        (np.ma.masked_greater(WHOLE, 50), "masked"),
        (FRAME.assign(name="text"), "column 'name'"),
        (FRAME.assign(day=pd.Timestamp(0)), "column 'day'"),
        (FRAME.astype("Int64").shift(), "NaN at row 0"),
        ("absent.npy", "absent.npy"),
    ],
)
def test_what_is_not_numbers_is_refused(x, cause):
    with pytest.raises(ValueError, match=f"`x=`.*({cause})"):
        widetail.kernel(x)


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"labels": [None] * 7}, "no row has a label"),
        ({"labels": [np.inf] * 7}, "inf at row 0"),
        ({"labels": [0, 1]}, "`labels=`.*2 labels for 7 rows"),
        ({"label_column": "e"}, "`label_column=`.*'a', 'b'"),
        ({"label_column": 4}, "4 columns.*`label_column=`"),
        ({"label_column": 1.5}, "`label_column=`"),
        ({"label_column": "a", "header": True}, "`header=`"),
        ({"label_column": "a", "array": "x"}, "`array=`"),
    ],
)
def test_bad_labels_are_refused(keywords, message):
    with pytest.raises(ValueError, match=message):
        widetail.ridge(FRAME, **keywords)


def test_labels_in_another_order_draw_a_warning():
    with pytest.warns(widetail.WidetailWarning) as caught:
        widetail.ridge(FRAME, FRAME["a"][::-1], features=3, trials=2)
    assert any("different indices" in str(warning.message) for warning in caught)


@pytest.mark.skipif(sys.platform != "linux", reason="the peak is counted in Linux's units")
@pytest.mark.parametrize(
    "make",
    [
        "np.ones((50_000, 1000), 'f4', order='F')",
        "pd.DataFrame({n: np.ones(25_000) for n in range(1000)}, copy=False)",
    ],
)
def test_a_large_input_is_held_once_more_at_most(script, make):
    done = script(f"""
        import resource, numpy as np, pandas as pd, widetail
        peak = lambda: resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
        x = {make}
        before = peak()
        widetail.kernel(np.ones((1, 1000)), x, threads=2)
        print((peak() - before) / 200e6)
    """)
    assert float(done.stdout) < 1.5

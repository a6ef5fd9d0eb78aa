"""`fit` on what Python holds, against NumPy's sorted values and against files."""

import numpy as np
import pandas as pd
import pytest

import widetail

WEIGHTS = np.random.default_rng(0).standard_t(5, size=(600, 500)).astype(np.float32)


def numbers(result):
    return [
        result.centre,
        result.sample_rms,
        result.order,
        result.order_se,
        result.slope,
        result.index,
    ]


def test_the_plain_statistics_are_numpys():
    (result,) = widetail.fit(WEIGHTS)
    assert result.centre == pytest.approx(np.median(WEIGHTS), abs=1e-3)
    sizes = np.abs(WEIGHTS.astype(float) - result.centre).ravel()
    assert result.peak == sizes.max()
    assert result.rms == pytest.approx(np.mean(sizes**2) ** 0.5, rel=1e-12)
    kurtosis = np.mean(sizes**4) / np.mean(sizes**2) ** 2
    assert result.sample_kurtosis == pytest.approx(kurtosis, rel=1e-12)
    threshold = np.quantile(sizes, 0.95)
    hill = 1 / np.log(sizes[sizes > threshold] / threshold).mean()
    assert result.index == pytest.approx(hill, rel=2e-3)


def test_every_form_of_the_values_gives_one_result():
    np.save("c.npy", WEIGHTS)
    np.save("f.npy", np.asfortranarray(WEIGHTS.astype(">f8")))
    np.savez_compressed("z.npz", w=WEIGHTS)
    np.savetxt("t.txt", WEIGHTS)
    forms = [np.asfortranarray(WEIGHTS), {"a": {"b": WEIGHTS}}, np.load("z.npz"), WEIGHTS.tolist()]
    expected = numbers(widetail.fit(WEIGHTS)[0])
    for form in [*forms, np.load("c.npy", mmap_mode="r"), ["c.npy", "f.npy", "z.npz", "t.txt"]]:
        for result in widetail.fit(form):
            assert numbers(result) == pytest.approx(expected, rel=1e-9)


def test_a_frames_columns_are_samples_as_in_its_file():
    frame = pd.DataFrame({"a": WEIGHTS[:, 0], "word": "x", "b": WEIGHTS[:, 1]})
    frame = frame.astype({"a": float, "b": float})
    frame.loc[3, "b"] = np.nan
    frame.to_csv("frame.csv")
    with pytest.warns(widetail.WidetailWarning, match="'b' has 1 NaN"):
        ours, of_file = widetail.fit(frame), widetail.fit("frame.csv")
    assert [(r.name, r.samples, r.nan) for r in ours] == [("a", 600, 0), ("b", 599, 1)]
    assert [numbers(r) for r in ours] == [numbers(r) for r in of_file]
    assert numbers(widetail.fit(frame["a"])[0]) == numbers(ours[0])
    assert set(ours.to_frame("levels")["name"]) == {"a", "b"}


def test_what_is_no_array_is_skipped_in_a_dict_and_refused_alone():
    saved = {"epoch": 3, "note": "best", "none": None, "empty": [], "h.0.w": WEIGHTS}
    assert [r.skipped is None for r in widetail.fit(saved)] == [False] * 4 + [True]
    assert [r.name for r in widetail.fit(saved, array="h.*")] == ["h.0.w"]
    with pytest.raises(ValueError, match=r"`values=`.*complex"):
        widetail.fit(WEIGHTS * 1j)
    with pytest.raises(ValueError, match=r"`array=`.*matches none"):
        widetail.fit(saved, array="g.*")


def test_each_array_of_a_tuple_or_list_is_a_sample():
    layers = [WEIGHTS[:100], 2 * WEIGHTS[100:300]]
    expected = [numbers(widetail.fit(layer)[0]) for layer in layers]
    for given, names in [
        (tuple(layers), ["0", "1"]),
        (layers, ["0", "1"]),
        ({"hidden_states": tuple(layers)}, ["hidden_states.0", "hidden_states.1"]),
        ([tuple(layers)], ["0.0", "0.1"]),
    ]:
        report = widetail.fit(given)
        assert ([r.name for r in report], [numbers(r) for r in report]) == (names, expected)
    assert [r.samples for r in widetail.fit(list(WEIGHTS[0]))] == [500]


def test_a_state_dicts_scales_are_undone_and_its_packed_words_skipped():
    scales = np.abs(WEIGHTS).max(axis=1, keepdims=True).astype(float) / 127
    codes = np.round(WEIGHTS / scales).astype(np.int8)
    saved = {"a.weight": codes, "a.weight_scale": scales, "b.qweight": codes.view(np.int32)}
    weight, *others = widetail.fit(saved)
    assert numbers(weight) == numbers(widetail.fit(codes * scales)[0])
    assert all("quantised" in result.skipped for result in others)


def test_a_frame_of_values_with_their_counts():
    values = np.sort(np.round(8 * WEIGHTS.astype(float)), axis=None)
    frame = pd.Series(values, name="value").value_counts().reset_index()
    (counted,) = widetail.fit(frame, counts="count")
    assert numbers(counted) == pytest.approx(numbers(widetail.fit(values)[0]), rel=1e-9)
    with pytest.raises(ValueError, match="`counts=`"):
        widetail.fit(values, counts=1)


def test_hidden_states_in_bfloat16_with_gradients_and_weights_in_float8():
    torch = pytest.importorskip("torch")
    state = torch.tensor(WEIGHTS, dtype=torch.bfloat16, requires_grad=True)
    first, second = widetail.fit((state, 2 * state))
    assert (second.name, second.peak) == ("1", 2 * first.peak)
    narrow = torch.tensor(WEIGHTS).to(torch.float8_e4m3fn)
    weight, _ = widetail.fit({"a.weight": narrow, "a.weight_scale": torch.tensor(0.25)})
    assert numbers(weight) == numbers(widetail.fit(narrow.float() / 4)[0])


def test_a_module_in_bfloat16():
    torch = pytest.importorskip("torch")
    layer = torch.nn.Linear(500, 600, dtype=torch.bfloat16)
    weight, _ = widetail.fit(layer)
    assert (weight.name, weight.verdict) == ("weight", "lighter than a normal law")
    assert numbers(weight) == numbers(widetail.fit(layer.weight.detach().float().numpy())[0])


def test_outliers_are_placed_and_two_models_are_paired():
    new = np.random.default_rng(0).normal(size=(200, 300))
    trained = new * np.where(np.arange(300) == 17, 100, 1)
    report = widetail.fit([{"w": new}, {"w": trained}])
    before, after = report
    assert (before.file, after.file, after.outlier_columns.tolist()) == ("first", "second", [17])
    assert abs(trained[tuple(after.peak_index)]) == abs(trained).max()
    assert after.peak_ratio_change == after.peak_ratio / before.peak_ratio
    assert "first and second share 1 fitted array" in str(report)
    assert report.to_frame()["error_int8"].tolist() == [before.error_int8, after.error_int8]


def test_a_modules_layers_are_fitted_on_a_batch_and_the_module_is_left_as_it_was():
    torch = pytest.importorskip("torch")
    nn, batch = torch.nn, torch.randn(100, 30)
    model = nn.Sequential(nn.Linear(30, 40), nn.ReLU(True), nn.Dropout(), nn.BatchNorm1d(40))
    model[0].eval()
    report = widetail.fit(model, inputs=batch, centre="none")
    assert [result.name for result in report] == ["0", "1", "3"]
    assert report[0].sample_rms == pytest.approx(model[0](batch).square().mean().sqrt().item())
    assert len(widetail.fit(model, inputs={"input": batch}, array="3")) == 1
    with pytest.raises(RuntimeError, match="shapes"):
        widetail.fit(model, inputs=batch.T)
    assert [layer.training for layer in model.modules()] == [True, False, True, True, True]
    assert model[3].num_batches_tracked == 0
    assert not any(layer._forward_hooks for layer in model.modules())


def test_a_batch_needs_a_module():
    with pytest.raises(ValueError, match="`inputs=` needs a torch module"):
        widetail.fit(WEIGHTS, inputs=WEIGHTS)


def test_a_tensor_may_start_at_any_byte():
    torch = pytest.importorskip("torch")
    values = WEIGHTS.astype(np.float32).ravel()
    tensor = torch.frombuffer(bytearray(b"-" + values.tobytes()), dtype=torch.float32, offset=1)
    assert numbers(widetail.fit(tensor)[0]) == numbers(widetail.fit(values)[0])

"""A format that is not read is named, and the remedy in its refusal gives a file that is read."""

import re
import shutil
import subprocess
from pathlib import Path

import gguf
import numpy as np
import onnx
import pandas as pd
import pytest
import scipy.io.arff

import widetail

VALUES = np.random.default_rng(0).normal(size=(200, 32)).astype(np.float32)
FRAME = pd.DataFrame({"a": VALUES[:, 0].astype(float), "kind": ["x", "y"] * 100})


def as_gguf(path):
    writer = gguf.GGUFWriter(path, "llama")
    kind = gguf.GGMLQuantizationType.Q8_0
    writer.add_tensor("a", gguf.quantize(VALUES, kind), raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def as_onnx(path):
    graph = onnx.helper.make_graph([], "g", [], [], [onnx.numpy_helper.from_array(VALUES, "a")])
    onnx.save(onnx.helper.make_model(graph), path, format="protobuf")


def as_arff(path):
    head = "% Made up\n@relation r\n@attribute a real\n@attribute kind {x,y}\n@data\n"
    Path(path).write_text(head + FRAME.to_csv(header=False, index=False))


@pytest.mark.parametrize(
    ("name", "write", "values"),
    [
        ("GGUF", as_gguf, VALUES),
        ("ONNX", as_onnx, VALUES),
        ("Feather", FRAME.to_feather, VALUES[:, 0]),
        ("Parquet", FRAME.to_parquet, VALUES[:, 0]),
        ("JSON Lines", lambda to: FRAME.to_json(to, orient="records", lines=True), VALUES[:, 0]),
        ("ARFF", as_arff, VALUES[:, 0]),
    ],
)
def test_the_line_in_a_refusal_converts_the_file(name, write, values):
    write("saved")
    with pytest.raises(ValueError, match=name) as refusal:
        widetail.fit("saved")
    line = str(refusal.value).split("convert it with ")[1]
    exec(
        line,
        {"FILE": "saved", "numpy": np, "pandas": pd, "scipy": scipy, "gguf": gguf, "onnx": onnx},
    )
    (result,) = widetail.fit(re.search(r"x\.(csv|npz)", line)[0], centre="none")
    assert (result.name, result.peak) == ("a", pytest.approx(np.abs(values).max(), rel=1e-3))


@pytest.mark.skipif(shutil.which("git-lfs") is None, reason="there is no Git LFS")
def test_the_command_in_a_refusal_fetches_a_git_lfs_file(monkeypatch):
    def shell(line, folder):
        subprocess.run(line, shell=True, cwd=folder, check=True, capture_output=True)

    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(Path("settings").absolute()))
    Path("settings").write_text("[user]\nname = test\nemail = test@example.invalid\n")
    Path("hub").mkdir()
    np.save("hub/w.npy", VALUES)
    shell(
        "git init && git lfs install && git lfs track w.npy && git add . && git commit -m w", "hub"
    )
    shell(f"GIT_LFS_SKIP_SMUDGE=1 git clone {Path('hub').absolute().as_uri()} copy", ".")
    with pytest.raises(ValueError, match="Git LFS") as refusal:
        widetail.fit("copy/w.npy")
    shell(re.search("`(git .*?)`", str(refusal.value))[1], "copy")
    assert widetail.fit("copy/w.npy")[0].samples == VALUES.size

"""The outputs of a torch module's layers on one batch."""

from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from fnmatch import fnmatchcase
from functools import partial
from typing import Any

from ._arrays import is_instance
from ._keywords import Names


def tensors_in(output: Any, suffix: str = "") -> Iterator[tuple[str, Any]]:
    """Its tensors of real numbers, each with the keys that lead to it."""
    if is_instance(output, "torch", "Tensor"):
        if output.is_floating_point():
            yield suffix, output
    elif isinstance(output, Mapping | list | tuple):
        for key, item in output.items() if isinstance(output, Mapping) else enumerate(output):
            yield from tensors_in(item, f"{suffix}.{key}")


class Recorder:
    """Copies what each layer returns, since a later layer may change it in place."""

    def __init__(self, patterns: Names | None) -> None:
        given = [patterns] if isinstance(patterns, str) else list(patterns or ["*"])
        # Only * and ? are special in a pattern.
        self.patterns = [pattern.replace("[", "[[]") for pattern in given]
        self.outputs: dict[str, Any] = {}
        self.calls: Counter[str] = Counter()
        self.last: tuple[Any, Any] = (None, None)

    def record(self, layer: str, _module: Any, _arguments: Any, output: Any) -> None:
        self.calls[layer] += 1
        call = f"#{self.calls[layer]}" if self.calls[layer] > 1 else ""
        tensors = list(tensors_in(output))
        for suffix, tensor in tensors:
            name = layer + (suffix if len(tensors) > 1 else "") + call
            if any(fnmatchcase(name, pattern) for pattern in self.patterns):
                self.keep(name, tensor)

    def keep(self, name: str, tensor: Any) -> None:
        copy = tensor.detach().to("cpu", copy=True)
        # A container, or a dropout that is off, only hands on the output before it.
        if not (tensor is self.last[0] and copy.equal(self.last[1])):
            self.outputs[name], self.last = copy, (tensor, copy)


def outputs_of(model: Any, batch: Any, patterns: Names | None) -> dict[str, Any]:
    """Runs the model once in evaluation mode, and leaves it as it was."""
    if not is_instance(model, "torch.nn", "Module"):
        raise ValueError(f"`inputs=` needs a torch module to run, not a {type(model).__name__}")
    import torch

    recorder = Recorder(patterns)
    with ExitStack() as undo, torch.no_grad():
        for name, layer in model.named_modules():
            undo.callback(setattr, layer, "training", layer.training)
            undo.enter_context(
                layer.register_forward_hook(partial(recorder.record, name or "output"))
            )
        # In training mode a batch norm would learn from this batch.
        model.eval()
        if isinstance(batch, Mapping):
            model(**batch)
        else:
            model(*(batch if isinstance(batch, tuple) else [batch]))
    if not recorder.outputs:
        wanted = "that `array=` matches " if patterns else ""
        raise ValueError(
            f"no layer {wanted}returns real numbers; they are {list(recorder.calls)[:20]}"
        )
    return recorder.outputs

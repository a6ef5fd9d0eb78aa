"""Language models as Hugging Face's transformers initialises them, with every weight.

python transformer_peer.py table TRIALS TOKENS CONFIG...   means and errors, as CSV
python transformer_peer.py rate TRIALS TOKENS CONFIG       networks a second

CONFIG@RECIPE draws a Llama's weights again, by megatron, torchtitan or neox.
TOKENS is a list of ids such as 3,1,4, or a count of different ones that leaves out the pad.
`rate` shows the peer at its best: it uses the default attention, which gives no entropies, and
takes its statistics in f32.
"""

import csv
import json
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import torch
from transformers import AutoConfig, AutoModel, AutoModelForCausalLM

Statistics = dict[tuple[str, str], float]


def of_state(state: torch.Tensor) -> dict[str, float]:
    """The state is tokens by neurons."""
    alive = torch.nn.functional.normalize(state[state.norm(dim=1) > 0], dim=1)
    # The sum of all the cosines is the squared length of the sum.
    cosine = (alive.sum(0).square().sum().item() - len(alive)) / (len(alive) * (len(alive) - 1))
    mean_square = state.square().mean().item()
    return {
        "rms": mean_square**0.5,
        "cosine": cosine,
        "peak": state.abs().max().item(),
        "kurtosis": state.pow(4).mean().item() / mean_square**2,
    }


def deviation(recipe: str, matrix: str, block: int, config: Any) -> float:
    """For a matrix of a Llama, by its module's name."""
    width, depth = config.hidden_size, config.num_hidden_layers
    ends_a_branch = matrix in ("o_proj", "down_proj")
    if recipe == "megatron":
        return float(config.initializer_range / ((2 * depth) ** 0.5 if ends_a_branch else 1))
    if recipe == "neox":
        return float(2 / depth / width**0.5 if ends_a_branch else (0.4 / width) ** 0.5)
    if ends_a_branch or matrix == "up_proj":
        return float(0.02 / (2 * block) ** 0.5)
    return float({"embed_tokens": 1, "lm_head": 0.9866 / width**0.5}.get(matrix, 0.02))


def draw_again(model: Any, recipe: str) -> None:
    for name, weights in model.named_parameters():
        *path, matrix, _ = name.split(".")
        if weights.dim() == 2:
            block = 1 + int(path[2]) if "layers" in path else 0
            weights.data.normal_(0, deviation(recipe, matrix, block, model.config))


def noting_logits(largest: list[float]) -> Any:
    """Attention's logits are what the softmax gets with four axes. Masks add about -3e38."""
    softmax = torch.nn.functional.softmax

    def noting(values: torch.Tensor, *others: Any, **keywords: Any) -> torch.Tensor:
        if values.dim() == 4:
            largest.append(values[values > -1e30].abs().max().item())
        return softmax(values, *others, **keywords)

    return patch("torch.nn.functional.softmax", noting)


def noting_load(found: Statistics, layer: int) -> Callable[[Any, Any], None]:
    def note(experts: Any, given: Any) -> None:
        chosen = given[1].flatten()
        busiest = chosen.bincount().max().item()
        found[str(layer), "load"] = busiest * experts.num_experts / len(chosen)

    return note


def one_model(config: Any, recipe: str, ids: list[int], is_exact: bool) -> Statistics:
    is_encoder = config.model_type in ("bert", "roberta")
    maker: Any = AutoModel if is_encoder else AutoModelForCausalLM
    eager = {"attn_implementation": "eager", "experts_implementation": "eager"} if is_exact else {}
    model = maker.from_config(config, dtype=torch.float32, **eager).eval()
    if recipe:
        draw_again(model, recipe)
    blocks = next(part for part in model.modules() if isinstance(part, torch.nn.ModuleList))
    states: list[torch.Tensor] = []
    blocks[0].register_forward_pre_hook(lambda _, given: states.append(given[0].detach()[0]))
    found: Statistics = {}
    for layer, block in enumerate(blocks, 1):
        block.register_forward_hook(lambda _, __, made: states.append(made.detach()[0]))
        if experts := getattr(getattr(block, "mlp", None), "experts", None):
            experts.register_forward_pre_hook(noting_load(found, layer))
    tokens = torch.tensor([ids])
    logits: list[float] = []
    with noting_logits(logits):
        labels = {} if is_encoder else {"labels": tokens}
        output = model(tokens, output_attentions=is_exact, **labels)
    found |= {(str(layer), "logit"): logit for layer, logit in enumerate(logits, 1)}
    if is_encoder:
        readout = torch.randn(config.hidden_size) / config.hidden_size**0.5
        (output.last_hidden_state @ readout).mean().backward()
    else:
        output.loss.backward()
        found["", "loss"] = output.loss.item()
    for layer, state in enumerate(states):
        statistics = of_state(state.double() if is_exact else state)
        found |= {(str(layer), name): value for name, value in statistics.items()}
    for layer, shares in enumerate(output.attentions or (), 1):
        found[str(layer), "entropy"] = torch.special.entr(shares.detach()).sum(-1).mean().item()
    for layer, block in enumerate(blocks, 1):
        found[str(layer), "gradient"] = gradient_norm(block)
    if is_exact:
        found["", "gradient_total"] = gradient_norm(model)
    return found


def gradient_norm(module: torch.nn.Module) -> float:
    gradients = [weights.grad for weights in module.parameters() if weights.dim() >= 2]
    return float(torch.stack([part.norm() for part in gradients if part is not None]).norm().item())


def models(path: Path, tokens: str, trials: int, is_exact: bool) -> list[Statistics]:
    file, _, recipe = str(path).partition("@")
    config = AutoConfig.for_model(**json.loads(Path(file).read_text()))
    if "," in tokens:
        ids = [int(word) for word in tokens.split(",")]
    else:
        ids = [word for word in range(int(tokens) + 1) if word != config.pad_token_id]
        ids = ids[: int(tokens)]
    return [one_model(config, recipe, ids, is_exact) for _ in range(trials)]


def main() -> None:
    job, trials, tokens, *paths = sys.argv[1:]
    torch.manual_seed(0)
    if job == "rate":
        started = time.perf_counter()
        drawn = models(Path(paths[0]), tokens, int(trials), is_exact=False)
        print(len(drawn) / (time.perf_counter() - started))
        return
    table = csv.writer(sys.stdout, lineterminator="\n")
    table.writerow(["config", "tokens", "layer", "statistic", "mean", "se", "spread"])
    for path in map(Path, paths):
        drawn = models(path, tokens, int(trials), is_exact=True)
        for key in drawn[0]:
            values = np.array([model[key] for model in drawn])
            spread = values.std(ddof=1)
            numbers = [
                f"{values.mean():.8g}",
                f"{spread / len(values) ** 0.5:.3g}",
                f"{spread:.4g}",
            ]
            table.writerow([path.name, tokens, *key, *numbers])


if __name__ == "__main__":
    main()

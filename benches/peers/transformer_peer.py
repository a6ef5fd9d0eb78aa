"""Language models as Hugging Face's transformers initialises them, with every weight.

python transformer_peer.py table TRIALS TOKENS CONFIG...   means and errors, as CSV
python transformer_peer.py rate TRIALS TOKENS CONFIG       networks a second

TOKENS is a list of ids such as 3,1,4, or a count of different ones that leaves out the pad.
`rate` shows the peer at its best: it uses the default attention, which gives no entropies, and
takes its statistics in f32.
"""

import csv
import json
import sys
import time
from pathlib import Path
from typing import Any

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


def one_model(config: Any, ids: list[int], is_exact: bool) -> Statistics:
    is_encoder = config.model_type == "bert"
    maker: Any = AutoModel if is_encoder else AutoModelForCausalLM
    attention = "eager" if is_exact else None
    model = maker.from_config(config, attn_implementation=attention, dtype=torch.float32).eval()
    blocks = next(part for part in model.modules() if isinstance(part, torch.nn.ModuleList))
    states: list[torch.Tensor] = []
    blocks[0].register_forward_pre_hook(lambda _, given: states.append(given[0].detach()[0]))
    for block in blocks:
        block.register_forward_hook(lambda _, __, made: states.append(made.detach()[0]))
    tokens, found = torch.tensor([ids]), {}
    if is_encoder:
        output = model(tokens, output_attentions=is_exact)
        readout = torch.randn(config.hidden_size) / config.hidden_size**0.5
        (output.last_hidden_state @ readout).mean().backward()
    else:
        output = model(tokens, labels=tokens, output_attentions=is_exact)
        output.loss.backward()
        found["", "loss"] = output.loss.item()
    for layer, state in enumerate(states):
        statistics = of_state(state.double() if is_exact else state)
        found |= {(str(layer), name): value for name, value in statistics.items()}
    for layer, shares in enumerate(output.attentions or (), 1):
        found[str(layer), "entropy"] = torch.special.entr(shares.detach()).sum(-1).mean().item()
    for layer, block in enumerate(blocks, 1):
        norms = [weights.grad.norm() for weights in block.parameters() if weights.dim() == 2]
        found[str(layer), "gradient"] = torch.stack(norms).norm().item()
    return found


def models(path: Path, tokens: str, trials: int, is_exact: bool) -> list[Statistics]:
    config = AutoConfig.for_model(**json.loads(path.read_text()))
    if "," in tokens:
        ids = [int(word) for word in tokens.split(",")]
    else:
        ids = [word for word in range(int(tokens) + 1) if word != config.pad_token_id]
        ids = ids[: int(tokens)]
    return [one_model(config, ids, is_exact) for _ in range(trials)]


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

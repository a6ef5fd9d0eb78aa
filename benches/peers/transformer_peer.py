"""Language models as Hugging Face's transformers initialises them, with every weight.

python transformer_peer.py table TRIALS TOKENS CONFIG...   means and errors, as CSV
python transformer_peer.py rate TRIALS TOKENS CONFIG       networks a second

TOKENS is a list of ids such as 3,1,4, or a count of different ones that leaves out the pad.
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
    state = state.double()
    alive = torch.nn.functional.normalize(state[state.norm(dim=1) > 0], dim=1)
    cosines = (alive @ alive.T)[~torch.eye(len(alive), dtype=torch.bool)]
    mean_square = state.square().mean().item()
    return {
        "rms": mean_square**0.5,
        "cosine": cosines.mean().item(),
        "peak": state.abs().max().item(),
        "kurtosis": state.pow(4).mean().item() / mean_square**2,
    }


def one_model(config: Any, ids: list[int]) -> Statistics:
    is_encoder = config.model_type == "bert"
    maker: Any = AutoModel if is_encoder else AutoModelForCausalLM
    model = maker.from_config(config, attn_implementation="eager", dtype=torch.float32).eval()
    blocks = next(part for part in model.modules() if isinstance(part, torch.nn.ModuleList))
    states: list[torch.Tensor] = []
    blocks[0].register_forward_pre_hook(lambda _, given: states.append(given[0].detach()[0]))
    for block in blocks:
        block.register_forward_hook(lambda _, __, made: states.append(made.detach()[0]))
    tokens, found = torch.tensor([ids]), {}
    if is_encoder:
        output = model(tokens, output_attentions=True)
        readout = torch.randn(config.hidden_size) / config.hidden_size**0.5
        (output.last_hidden_state @ readout).mean().backward()
    else:
        output = model(tokens, labels=tokens, output_attentions=True)
        output.loss.backward()
        found["", "loss"] = output.loss.item()
    for layer, state in enumerate(states):
        found |= {(str(layer), name): value for name, value in of_state(state).items()}
    for layer, (block, shares) in enumerate(zip(blocks, output.attentions, strict=True), 1):
        found[str(layer), "entropy"] = torch.special.entr(shares.detach()).sum(-1).mean().item()
        norms = [weights.grad.norm() for weights in block.parameters() if weights.dim() == 2]
        found[str(layer), "gradient"] = torch.stack(norms).norm().item()
    return found


def models(path: Path, tokens: str, trials: int) -> list[Statistics]:
    config = AutoConfig.for_model(**json.loads(path.read_text()))
    if "," in tokens:
        ids = [int(word) for word in tokens.split(",")]
    else:
        ids = [word for word in range(int(tokens) + 1) if word != config.pad_token_id]
        ids = ids[: int(tokens)]
    return [one_model(config, ids) for _ in range(trials)]


def main() -> None:
    job, trials, tokens, *paths = sys.argv[1:]
    torch.manual_seed(0)
    if job == "rate":
        started = time.perf_counter()
        print(len(models(Path(paths[0]), tokens, int(trials))) / (time.perf_counter() - started))
        return
    table = csv.writer(sys.stdout, lineterminator="\n")
    table.writerow(["config", "tokens", "layer", "statistic", "mean", "se", "spread"])
    for path in map(Path, paths):
        drawn = models(path, tokens, int(trials))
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

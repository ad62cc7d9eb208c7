"""The optimisers and their learning rate. The paper has AdamW; the tiny presets learn much sooner with Muon."""

from collections import defaultdict

import torch
from torch import Tensor, nn

from reference_model.config import Config
from reference_model.devices import autocast

RATE_FLOOR = 0.02  # Of the peak, so that a run that is extended past its decay still learns.
MOMENTUM = 0.95
NEWTON_SCHULZ = [(3.4445, -4.7750, 2.0315)] * 5  # Muon's published polynomial, which drives singular values to 1.
ADAM_RMS = 0.2  # The usual size of AdamW's update. Muon's is scaled to it, so that they share a learning rate.


def optimizers(model: nn.Module, config: Config) -> list[torch.optim.Optimizer]:
    layers = [each for name, each in model.named_modules() if name != "pos_embed.proj" and config.optimizer == "muon"]
    matrices = [each.weight for each in layers if isinstance(each, nn.Linear | nn.Conv2d)]
    others = [weight for weight in model.parameters() if not any(weight is matrix for matrix in matrices)]
    return [torch.optim.AdamW(others, weight_decay=0, fused=True), *([Muon(matrices, config)] if matrices else [])]


def learning_rate(config: Config, step: int) -> float:
    """It does not depend on `steps`, so a run that is extended equals one that was that long from the start."""
    rise = min(1, (step + 1) / config.warmup) if config.warmup else 1
    fall = max(RATE_FLOOR, 1 - step / config.decay) if config.decay else 1
    return config.learning_rate * rise * fall


class Muon(torch.optim.Optimizer):
    """Orthogonalised momentum. torch's own takes one matrix at a time and insists on bf16, which many CPUs lack."""

    def __init__(self, matrices: list[Tensor], config: Config) -> None:
        super().__init__(matrices, {"lr": config.learning_rate})
        self.config = config

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        alike = defaultdict(list)
        for weight in self.param_groups[0]["params"]:
            average = self.state[weight].setdefault("exp_avg", torch.zeros_like(weight))
            direction = weight.grad.lerp(average.lerp_(weight.grad, 1 - MOMENTUM), MOMENTUM).flatten(1)
            alike[direction.shape].append((weight, direction))
        for shape, pairs in alike.items():
            weights, directions = zip(*pairs, strict=True)
            with autocast(self.config, weights[0].device):
                updates = orthogonal(torch.stack(directions))
            for weight, update in zip(weights, updates, strict=True):
                weight.sub_(update.view_as(weight), alpha=self.param_groups[0]["lr"] * ADAM_RMS * max(shape) ** 0.5)


def orthogonal(x: Tensor) -> Tensor:
    if x.shape[1] > x.shape[2]:
        return orthogonal(x.mT).mT
    x = nn.functional.normalize(x, dim=(1, 2))  # type: ignore[arg-type]
    for a, b, c in NEWTON_SCHULZ:
        gram = x @ x.mT
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    return x

"""Conditioning signals: what the model is told about a panel besides its caption. See docs/extending.md."""

from collections.abc import Mapping, Sequence
from typing import Any

from torch import Tensor, nn

from manga109story.errors import UsageError
from manga109story.schema import Page, Panel
from reference_model.config import Config

Values = Mapping[str, Sequence[Any]]  # For each condition's name, a value for each panel.


class Condition(nn.Module):
    """Subclass this, and add the subclass to `CONDITIONS`. `train --conditions NAME` then uses it."""

    def __init__(self, config: Config) -> None:
        super().__init__()

    @staticmethod
    def read(page: Page, panel: Panel) -> Any:
        """The value of a training panel, or None if it is unknown."""
        raise NotImplementedError

    def forward(self, values: Sequence[Any]) -> Tensor:
        """What to add to the panels' tokens: p 1 d for whole panels, or p n d for each position on the page.

        Any value may be None. Use every weight even then, because each needs a gradient at every step.
        """
        raise NotImplementedError


CONDITIONS: dict[str, type[Condition]] = {}


def chosen(config: Config) -> dict[str, type[Condition]]:
    if unknown := set(config.conditions) - set(CONDITIONS):
        raise UsageError(f"There is no condition named {min(unknown)!r}. Add it to CONDITIONS in {__file__}.")
    return {name: CONDITIONS[name] for name in config.conditions}

"""Scores for the pages of any generator: Table 1's (section 5.1) and our own. See docs/evaluating.md."""

from typing import Literal

CLIP = "openai/clip-vit-base-patch32"  # The paper does not name its CLIP. This is the usual one.
DINO = "facebook/dinov2-small"
SIGLIP = "google/siglip-base-patch16-224"
SCORED_SIZE = (384, 512)  # The width and height of the paper's pages.

Given = Literal["all", "scripts"]  # What a system draws from. The paper gives the scripts alone.
GIVEN: dict[Given, str] = {"all": "the scripts, the layout and the figures", "scripts": "the scripts alone"}
TableFormat = Literal["markdown", "csv", "latex"]

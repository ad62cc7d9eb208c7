"""Table 1's metrics, and those of the layout (section 5.1). See docs/evaluating.md."""

CLIP = "openai/clip-vit-base-patch32"  # The paper does not name its CLIP. This is the usual one.
DINO = "facebook/dinov2-small"
SCORED_SIZE = (384, 512)  # The width and height of the paper's pages.

"""Draw the test prompts with a diffusers text-to-image pipeline. See docs/evaluating.md."""

import tyro

from manga109story.errors import Manga109StoryError
from manga109story.scoring.baseline import draw_baseline

if __name__ == "__main__":
    try:
        tyro.cli(draw_baseline)
    except Manga109StoryError as error:
        raise SystemExit(error) from None

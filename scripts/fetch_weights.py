"""Download all that a preset needs, for nodes with no internet. See docs/clusters.md.

python scripts/fetch_weights.py paper
"""

import tyro

from manga109story.errors import Manga109StoryError
from reference_model.commands.fetch_weights import fetch_weights

if __name__ == "__main__":
    try:
        tyro.cli(fetch_weights, config=[tyro.conf.DisallowNone])
    except Manga109StoryError as error:
        raise SystemExit(error) from None

"""Whether a command may write to a file that the user named.

It may if the file is absent or empty, or if the command recognises it as its own earlier output. Each format carries
its own mark, so an output is still recognised after it was moved, and nothing has to be kept beside it.
"""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from manga109story.errors import Manga109StoryError
from manga109story.storage import files


def claim(
    name: Path | str,
    is_earlier_output: Callable[[Path], object],
    expected: str,
    error: type[Manga109StoryError] = Manga109StoryError,
) -> Path:
    """The path to write to. Raises `error` if writing would replace anything but an earlier output.

    `is_earlier_output` may fail on a file of another kind, which counts as no. `expected` says what may be replaced,
    such as "a picture that `show` drew".
    """
    path = files.output(name)
    if not files.has_content(path):
        return path
    with suppress(OSError, ValueError, Manga109StoryError):
        if is_earlier_output(path):
            return path
    raise error(f"{path} is in the way, and is not {expected}. Move it, or write somewhere else.")

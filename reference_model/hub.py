"""Finding a model's files, in a folder or on the Hugging Face Hub."""

from pathlib import Path

from huggingface_hub import snapshot_download
from huggingface_hub.errors import HfHubHTTPError

from manga109story.errors import Manga109StoryError
from manga109story.storage import files


def fetch(name: Path | str, what: str, *patterns: str) -> Path:
    """The folder `name`, or a copy of the files that match `patterns` in OWNER/NAME[/SUBFOLDER] on the Hub."""
    path = files.named(name)
    if path.is_dir():
        return path
    repository, subfolder = "/".join(path.parts[:2]), Path(*path.parts[2:])
    missing = f"{name} ({what}) is not a folder here"
    # A mistyped path is no reason to call the Hub.
    if path.is_absolute() or len(path.parts) < 2 or Path(path.parts[0]).is_dir():
        raise Manga109StoryError(f"{missing}. Name a folder, or OWNER/NAME on the Hugging Face Hub.")
    try:
        wanted = [(subfolder / pattern).as_posix() for pattern in patterns]
        return Path(snapshot_download(repository, allow_patterns=wanted)) / subfolder
    except (OSError, ValueError, HfHubHTTPError) as error:
        raise Manga109StoryError(
            f"{missing}, and the Hub did not give it ({str(error).splitlines()[0]}). Download it and name its folder."
        ) from None

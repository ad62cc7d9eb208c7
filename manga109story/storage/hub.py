"""Fetching `hf://` paths from the Hugging Face Hub with the user's own token."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from manga109story.errors import Manga109StoryError, UsageError

# One slash after the colon is enough, since `Path` folds the two into one.
ADDRESS = re.compile(r"hf:/+(datasets/)?(?P<repo>[\w.-]+/[\w.-]+)(@(?P<revision>[^/]+))?(/(?P<path>.*))?")


class Address(NamedTuple):
    repo: str
    revision: str | None
    path: str


def is_hub(source: Path | str) -> bool:
    return _text(source).startswith("hf:/")


def parse(address: Path | str) -> Address:
    match = ADDRESS.fullmatch(_text(address))
    if not match:
        raise UsageError(
            f"{address} is not a Hub path. Write hf://datasets/OWNER/NAME or hf://datasets/OWNER/NAME/FILE."
        )
    return Address(match["repo"], match["revision"], (match["path"] or "").strip("/"))


def fetch(address: Path | str, newest: str | None = None) -> Path:
    """Download a dataset repository's file or folder into the Hub cache, and return where it is.

    For a folder that holds dated releases, `newest` is their extension, and only the latest one is fetched.
    """
    from huggingface_hub import hf_hub_download, list_repo_files, snapshot_download

    repo, revision, path = parse(address)
    with explained(repo):
        prefix = f"{path}/" if path else ""
        listed = list_repo_files(repo, repo_type="dataset", revision=revision)
        inside = [name for name in listed if name.startswith(prefix)]
        releases = [name for name in inside if newest and re.search(rf"\d{{4}}_\d\d_\d\d{re.escape(newest)}$", name)]
        if path in listed or releases:
            name = max(releases, key=lambda name: re.findall(r"\d+", name)[-3:], default=path)
            return Path(hf_hub_download(repo, name, repo_type="dataset", revision=revision))
        if not inside:
            raise Manga109StoryError(f"{repo} has no {path or 'files'}. Check the path.")
        return Path(snapshot_download(repo, repo_type="dataset", revision=revision, allow_patterns=f"{prefix}*"), path)


@contextmanager
def explained(repo: str) -> Iterator[None]:
    """Turn whatever goes wrong at the Hub into a message with the next step."""
    try:
        yield
    except Manga109StoryError:
        raise
    except Exception as error:  # The errors of huggingface_hub and of its HTTP library share no narrower base.
        raise Manga109StoryError(
            f"The Hub did not serve {repo}: {' '.join(str(error).split())}\nCheck the path and the connection. "
            f"For a gated or private dataset, request access at https://huggingface.co/datasets/{repo}, "
            "then log in with `hf auth login` or set HF_TOKEN."
        ) from error


def _text(source: Path | str) -> str:
    return source.as_posix() if isinstance(source, Path) else source

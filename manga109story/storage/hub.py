"""Fetching `hf://` paths from the Hugging Face Hub with the user's own token."""

import re
import sys
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from manga109story.errors import Manga109StoryError, UsageError

# One slash after the colon is enough, since `Path` folds the two into one.
ADDRESS = re.compile(r"hf:/+(datasets/)?(?P<repo>[\w.-]+/[\w.-]+)(@(?P<revision>[^/]+))?(/(?P<path>.*))?")
ANSWER_SECONDS = 10  # A firewall that drops requests gives no error of its own.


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
    Offline, a file or release that the cache holds is used.
    """
    from huggingface_hub import hf_hub_download, list_repo_files, snapshot_download

    repo, revision, path = parse(address)
    with explained(repo):
        cached = {} if _answers(repo) else _cached(repo, revision or "main")
        if name := _one_file(cached, path, newest):  # Never a folder, of which the cache may hold only a part.
            print(f"The Hub cannot be reached, so the cached {name} is used.", file=sys.stderr)
            return cached[name]
        listed = list_repo_files(repo, repo_type="dataset", revision=revision)
        if name := _one_file(listed, path, newest):
            return Path(hf_hub_download(repo, name, repo_type="dataset", revision=revision))
        prefix = f"{path}/" if path else ""
        if not any(name.startswith(prefix) for name in listed):
            raise Manga109StoryError(f"{repo} has no {path or 'files'}. Check the path.")
        return Path(snapshot_download(repo, repo_type="dataset", revision=revision, allow_patterns=f"{prefix}*"), path)


def _one_file(names: Collection[str], path: str, newest: str | None) -> str | None:
    """The file at `path`, or the latest dated release in the folder there."""
    if path in names:
        return path
    inside = [name for name in names if not path or name.startswith(f"{path}/")]
    releases = [name for name in inside if newest and re.search(rf"\d{{4}}_\d\d_\d\d{re.escape(newest)}$", name)]
    return max(releases, key=lambda name: re.findall(r"\d+", name)[-3:], default=None)


def _answers(repo: str) -> bool:
    """Whether the Hub answers, even with a refusal. It is asked once, while a listing is retried for half a minute."""
    from huggingface_hub import dataset_info

    try:
        dataset_info(repo, timeout=ANSWER_SECONDS)
    except Exception as error:  # See `explained`.
        return getattr(getattr(error, "response", None), "status_code", None) in (401, 403, 404)
    return True


def _cached(repo: str, revision: str) -> dict[str, Path]:
    """The files of a repository that the Hub cache holds, by their names in it."""
    from huggingface_hub import CacheNotFound, scan_cache_dir

    try:
        repos = [each for each in scan_cache_dir().repos if (each.repo_type, each.repo_id) == ("dataset", repo)]
    except CacheNotFound:
        return {}
    return {
        file.file_path.relative_to(snapshot.snapshot_path).as_posix(): file.file_path
        for each in repos
        for snapshot in each.revisions
        if revision in (snapshot.commit_hash, *snapshot.refs)
        for file in snapshot.files
    }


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

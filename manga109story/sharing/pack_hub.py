"""Fetching and pushing a pack at an `hf://datasets/` path."""

from pathlib import Path

from manga109story.errors import UsageError
from manga109story.sharing.pack_format import check_size
from manga109story.storage import hub
from manga109story.storage.hub import Address

EXAMPLE = "hf://datasets/USER/REPO/captions.pack"


def on_hub(file: Path | str) -> Address | None:
    """The parts of an `hf://` path, or None for a file on this machine."""
    address = hub.parse(file) if hub.is_hub(file) else None
    names_no_file = {"", ".", ".."} & set(address.path.split("/")) if address else "://" in str(file)
    if names_no_file:
        raise UsageError(f"{file} names no pack. Give a file, or a path such as {EXAMPLE}.")
    return address


def fetch(address: Address, folder: Path) -> Path:
    """Download into `folder`, unless the file is too large to be a pack."""
    from huggingface_hub import get_hf_file_metadata, hf_hub_download, hf_hub_url

    repo, revision, path = address
    with hub.explained(repo):
        url = hf_hub_url(repo, path, repo_type="dataset", revision=revision)
        check_size(get_hf_file_metadata(url).size or 0, f"{path} in {repo}")
        return Path(hf_hub_download(repo, path, repo_type="dataset", revision=revision, local_dir=folder))


def push(content: bytes, address: Address, public: bool) -> None:
    """Upload, making the repository if need be. Nothing becomes public unless `public` says so."""
    from huggingface_hub import create_repo, dataset_info, upload_file

    repo, revision, path = address
    with hub.explained(repo):
        create_repo(repo, repo_type="dataset", private=not public, exist_ok=True)
        if not public and not dataset_info(repo).private:
            raise UsageError(f"{repo} is public. Pass --public to push there, or name a new repository.")
        upload_file(path_or_fileobj=content, path_in_repo=path, repo_id=repo, repo_type="dataset", revision=revision)

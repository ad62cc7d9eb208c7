import json
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

from manga109story.errors import Manga109StoryError, UsageError
from manga109story.shard_format import read_manifest


def write(folder, file="train-000000.tar", **changes):
    splits = {"train": [{"file": file, "pages": 3, "digest": "0"}]}
    manifest = {"format": 1, "captions": "m", "digest": "0", "splits": splits}
    (folder / "manifest.json").write_text(json.dumps(manifest | changes))


def test_a_url_reads_like_a_folder(tmp_path):
    write(tmp_path)
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        served = read_manifest(f"http://127.0.0.1:{server.server_port}/")
    assert served == read_manifest(tmp_path)
    assert (served.pages("train"), served.pages("test")) == (3, 0)


def test_a_newer_format_is_refused_by_name(tmp_path):
    write(tmp_path, format=3, novelty=True)
    with pytest.raises(Manga109StoryError, match="shard format 3"):
        read_manifest(tmp_path)


@pytest.mark.parametrize("location", ["pipe:echo shards", "file:///shards", "made-up://shards"])
def test_only_folders_and_plain_urls_are_read(location):
    with pytest.raises(UsageError, match="folder or an http"):
        read_manifest(location)


@pytest.mark.parametrize("file", ["../a.tar", "/a.tar", "a\\b.tar", "pipe:a.tar", "a{0..9}.tar", "a.tar\n", "a.pt"])
def test_shard_names_must_be_plain(tmp_path, file):
    write(tmp_path, file)
    with pytest.raises(Manga109StoryError, match="not a shard manifest"):
        read_manifest(tmp_path)


def test_a_folder_without_a_manifest_names_the_next_step(tmp_path):
    with pytest.raises(Manga109StoryError, match="manga109story shards"):
        read_manifest(tmp_path)

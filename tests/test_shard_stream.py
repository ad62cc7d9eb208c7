"""Reading a page at a time, from a folder and from servers, and sharing a batch."""

import shutil
import threading
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from itertools import islice
from pathlib import Path

import pytest
import webdataset
from hypothesis import given
from hypothesis import strategies as st

from manga109story.errors import Manga109StoryError
from manga109story.shard_format import index, read_manifest, reader
from manga109story.shard_format.stream import Order, ahead, balanced, within


class Files(SimpleHTTPRequestHandler):
    def do_GET(self):
        server, wanted = self.server, self.headers["Range"]
        content = Path(self.translate_path(self.path)).read_bytes()
        if partly := wanted and server.ranges:
            first, last = map(int, wanted.removeprefix("bytes=").split("-"))
            content = content[first : last + 1]
        fault = server.faults.pop() if server.faults else None
        self.send_response(503 if fault == "busy" else 206 if partly else 200)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        server.sent.append((wanted, len(content)))
        self.wfile.write(content[:10] if fault else content)

    def log_message(self, *_):
        pass


@contextmanager
def served(folder, ranges=True):
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Files, directory=folder)) as server:
        server.ranges, server.sent, server.faults = ranges, [], []
        server.handle_error = lambda *_: None  # A client that wanted a range hangs up on the whole file.
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server, f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def contents(samples):
    return [{key: value for key, value in each.items() if key == "__key__" or "__" not in key} for each in samples]


def test_webdataset_reads_the_same_samples_and_passes_over_the_index(shards):
    for shard in read_manifest(shards).splits["train"]:
        theirs = webdataset.WebDataset([str(shards / shard.file)], shardshuffle=False)
        assert contents(theirs) == contents(reader.samples(shards, shard)) != []
        with (shards / shard.file).open("rb") as file:
            assert (index.find(file), index.scan(file)) == (shard.index, reader.Tar(shards, shard).entries())


def test_a_server_sends_only_the_indexes_and_the_pages_that_are_read(shards):
    manifest = read_manifest(shards)
    with served(shards) as (server, url):
        own = list(Order(url, manifest, "train", 0).epoch(0))[::4]
        found = contents(page.sample() for page in own)
    assert found == contents(page.sample() for page in list(Order(shards, manifest, "train", 0).epoch(0))[::4])
    spans = [page.entry.span for page in own] + [shard.index for shard in manifest.splits["train"]]
    assert sorted(size for _, size in server.sent) == sorted(span.size for span in spans)


@pytest.mark.parametrize("ranges", [True, False])
def test_tars_of_format_1_are_fetched_once_and_give_the_same_pages(ranges, here):
    shutil.unpack_archive(Path(__file__).parent / "stored" / "format-1.zip", here)
    tars = read_manifest("shards").splits["train"]
    with served("shards", ranges) as (server, url):
        found = contents(each for tar in tars for each in reader.samples(url, tar))
    assert found == contents(webdataset.WebDataset([f"shards/{tar.file}" for tar in tars], shardshuffle=False))
    assert len(server.sent) == len(tars)


def test_a_request_that_fails_or_is_cut_off_is_made_again(shards, monkeypatch):
    monkeypatch.setattr(reader, "RETRY_SECONDS", (0, 0))
    shard = read_manifest(shards).splits["train"][0]
    with served(shards) as (server, url):
        server.faults = ["busy", "cut"]
        assert contents(reader.samples(url, shard)) == contents(reader.samples(shards, shard))
        server.faults = ["busy"] * 3
        with pytest.raises(Manga109StoryError, match=f"{shard.file} cannot be read"):
            reader.Tar(url, shard).entries()


def test_one_changed_byte_in_a_page_is_found(shards, tmp_path):
    shard = read_manifest(shards).splits["train"][0]
    content = bytearray((shards / shard.file).read_bytes())
    content[2000] ^= 1
    (tmp_path / shard.file).write_bytes(content)
    with pytest.raises(Manga109StoryError, match="is not the file that the manifest lists"):
        list(reader.samples(tmp_path, shard))


COSTS = st.lists(st.integers(1, 100), min_size=1, max_size=20)


@given(COSTS, st.integers(1, 8))
def test_shares_hold_each_item_once_and_differ_by_at_most_one_item(costs, parts):
    shares = balanced(costs, parts, float)
    assert sorted(each for share in shares for each in share) == sorted(costs)
    assert all(sum(share) - min(share) <= min(map(sum, shares)) for share in shares if share)


@given(COSTS, st.integers(-5, 300), st.integers(1, 4))
def test_no_pass_is_over_the_limit_unless_it_is_one_item(costs, limit, least):
    passes = within(costs, limit, least, float)
    assert sorted(each for part in passes for each in part) == sorted(costs)
    assert all(len(part) == 1 or 0 < sum(part) <= limit for part in passes)
    assert len(passes) >= min(least, len(costs))


def test_reading_ahead_gives_every_item_before_an_error():
    items = ahead((6 // number for number in (3, 2, 1, 0)), 4)
    assert list(islice(items, 3)) == [2, 3, 6]
    with pytest.raises(ZeroDivisionError):
        next(items)

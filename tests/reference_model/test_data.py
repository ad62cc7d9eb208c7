import shutil
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from itertools import islice
from types import SimpleNamespace

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from manga109story.errors import Manga109StoryError
from manga109story.shard_format import Shard, ShardManifest, read_manifest
from manga109story.shard_format import reader as shard_reader
from manga109story.shard_format.folder import write_tar
from manga109story.shard_format.stream import Listed, Order
from reference_model import data
from reference_model.batches import collate, visible
from reference_model.canvas import masks, to_image
from reference_model.config import configure
from reference_model.encoders import Encoders


def stream_of(sizes, batch, seed=0):
    tars = [Shard(file=f"{number}.tar", pages=size, digest="") for number, size in enumerate(sizes)]
    order = Order("", ShardManifest(captions="any", digest="", splits={"train": tars}), "train", seed)
    pages = {tar.file: [SimpleNamespace(id=f"{tar.file} {number}") for number in range(tar.pages)] for tar in tars}
    order.listed = lambda tar: [Listed(None, SimpleNamespace(page=page)) for page in pages[tar.file]]
    return partial(order.batches, batch)


def ids(stream, step, steps):
    return [[page.entry.page.id for page in batch] for batch in islice(stream(step), steps)]


SIZES = st.lists(st.integers(0, 9), min_size=1, max_size=6).filter(any)


@given(SIZES, st.integers(1, 12))
def test_each_epoch_sees_each_page_once(sizes, batch):
    steps = -(-sum(sizes) // batch)
    batches = ids(stream_of(sizes, batch), 0, 2 * steps)
    for epoch in (batches[:steps], batches[steps:]):
        seen = [page for each in epoch for page in each]
        assert len(seen) == len(set(seen)) == sum(sizes)


@given(SIZES, st.integers(1, 12), st.integers(0, 30))
def test_the_stream_goes_on_from_any_step(sizes, batch, step):
    assert ids(stream_of(sizes, batch), step, 5) == ids(stream_of(sizes, batch), 0, step + 5)[step:]


def test_the_order_changes_with_the_epoch_and_the_seed():
    first, second = ids(stream_of([9, 9], 18), 0, 2)
    assert first != second
    assert [first] != ids(stream_of([9, 9], 18, seed=1), 0, 1)


def pages_of(shards):
    stream = data.Stream(shards, read_manifest(shards), configure("tiny"), 1)
    return list(map(stream.load, stream.train.epoch(0)))


def test_shards_at_a_url_give_the_same_pages(shards):
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=shards)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        served = pages_of(f"http://127.0.0.1:{server.server_port}/")
        server.shutdown()
    assert len(served) == read_manifest(shards).pages("train")
    assert served == pages_of(shards)


def test_a_cut_or_missing_shard_is_named(shards, tmp_path):
    folder = shutil.copytree(shards, tmp_path / "shards")
    tar = folder / read_manifest(folder).splits["train"][0].file
    tar.write_bytes(tar.read_bytes()[:5000])
    with pytest.raises(Manga109StoryError, match=f"{tar.name} is not the file"):
        pages_of(folder)
    tar.unlink()
    with pytest.raises(Manga109StoryError, match=f"{tar.name} cannot be read"):
        pages_of(folder)


def test_a_shard_with_an_empty_image_is_named(shards, tmp_path):
    manifest = read_manifest(shards)
    sample = next(shard_reader.samples(shards, manifest.splits["train"][0]))
    shard = write_tar(tmp_path, "train", [sample | {"jpg": b""}])
    stream = data.Stream(tmp_path, manifest, configure("tiny"), 0)
    with pytest.raises(Manga109StoryError, match=f"{shard.file} .*damaged image"):
        stream.load(*stream.train.listed(shard))


RIGHT, LEFT = (0.5, 0, 1, 1), (0, 0, 0.5, 0.5)
RED_PAGE = data.Example("red", Image.new("RGB", (48, 64), "red"), ["A", "B"], [RIGHT, LEFT], [(0.9, 0.2, 1, 0.3)], None)


def test_a_canvas_is_the_page_inside_its_panel_and_white_outside():
    canvas = to_image(collate([RED_PAGE], 0, Encoders(configure("tiny"), torch.device("cpu"))).clean[1])
    expected = Image.new("RGB", (48, 64), "white")
    expected.paste("red", (0, 0, 24, 32))
    assert canvas == expected


def test_the_intra_panel_mask_hides_the_tokens_that_a_bubble_touches_in_its_own_panel():
    inside = masks(RED_PAGE.boxes, (48, 64))
    expected = torch.ones_like(inside)
    assert visible(RED_PAGE, inside, configure("tiny")).equal(expected)
    expected[0, 0, :32, 32:] = False
    assert visible(RED_PAGE, inside, configure("tiny", mask_bubbles=True)).equal(expected)


def test_caption_dropout_blanks_whole_pages_at_its_rate():
    encoders = Encoders(configure("tiny", caption_dropout=0.25), torch.device("cpu"))
    lengths = [tuple(map(len, collate([RED_PAGE], step, encoders).panels.captions)) for step in range(400)]
    assert set(lengths) == {(1, 1), (2, 2)}
    assert 70 < lengths.count((1, 1)) < 130

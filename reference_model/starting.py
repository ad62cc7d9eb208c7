"""The header that training starts from: the checkpoint's, or a new one that describes the shards."""

from collections import defaultdict
from itertools import islice
from pathlib import Path

from accelerate.utils import gather_object

from manga109story.errors import UsageError
from manga109story.schema import Page
from manga109story.shard_format.reader import samples
from manga109story.stories import layouts
from reference_model.data import Stream
from reference_model.runs import Header, captions_of, resumed_header, short_fingerprint

LAYOUT_PAGES = 1000  # Enough to meet the rare panel counts, without reading the whole split first.


def starting_header(run: Path, stream: Stream) -> Header:
    header = resumed_header(run, stream.config, stream.manifest) or _new_header(stream)
    if len(set(gather_object([header.step]))) > 1:
        raise UsageError(f"The nodes see different checkpoints in {run}. Put it on a disk that they all share.")
    return header if header.books else header.model_copy(update={"books": _read_books(stream)})


def _new_header(stream: Stream) -> Header:
    examples = islice(stream.epoch(0), LAYOUT_PAGES if stream.config.draws_in_boxes else 0)
    return Header(
        config=stream.config,
        captions=captions_of(stream.manifest),
        layouts=layouts.collect(example.boxes for example in examples),
        books={title: [] for title in stream.manifest.train_books},
    )


def _read_books(stream: Stream) -> dict[str, list[str]]:
    """The training books from the pages themselves, for a manifest or checkpoint that does not list them."""
    books = defaultdict(list)
    for shard in stream.shards:
        for sample in samples(stream.location, shard):
            page = Page.model_validate_json(sample["json"])
            books[page.book].append(short_fingerprint(page))
    return dict(books)

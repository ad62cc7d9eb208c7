"""Each reader that we wrote, on a sound file with random damage. It gives a result or a message, and never a crash.

`pytest tests/test_fuzzed_readers.py --hypothesis-profile long` tries many more.
"""

import json
import re
import shutil
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

import manga109story
from manga109story.captioning import fields_file
from manga109story.errors import Manga109StoryError
from manga109story.scoring.table_files import write_table
from manga109story.shard_format import index, reader
from manga109story.sources import comic_info, containers, epub, mokuro
from manga109story.sources.scan import Marks, Scan
from manga109story.sources.tree import on_disk, open_archives
from manga109story.stories.cast import read_cast
from manga109story.stories.inputs import read_layout
from manga109story.workspace import cast_file
from testbed.containers import jpeg, write_7z, write_epub, write_rar, write_zip
from tests import made_up

fuzzed = settings(suppress_health_check=list(HealthCheck))
TOKEN = re.compile(rb'"[^"\n]*"|[\w.]+|\s+|.', re.DOTALL)
AWKWARD = [
    *"[ ] { } : , - ? # & * ! | > < ' \" \\ % ~ @ &a *a !!int <<: --- null true [] {} -1 0 1e308 NaN".split(),  # noqa: SIM905
    *['""', '" "', '"\\ud800"', '"\\u0000"', '"../x"', '"²"', '"٣"', '"%"', '"a/#b"', '"\\U99999999"', "&#0;"],
    *["9" * 30, "\n", "\n  ", "\t", "\r", "\x00", "\x85", "\u2028", "\ufeff", "あ", "😀", '{"a": [1]}', "[[1, 2]]"],
]
PIECES = st.sampled_from([each.encode() for each in AWKWARD]) | st.binary(max_size=3)
EDITS = st.lists(st.tuples(st.integers(0, 2**16), st.sampled_from([0, 1, 1, 1, 2, 9]), PIECES), min_size=1, max_size=3)


def damaged(content, edits):
    """With some of its words, strings or signs replaced, which leaves more files parsable than random bytes do."""
    tokens = TOKEN.findall(content.encode() if isinstance(content, str) else content)
    for place, length, piece in edits:
        start = place * 7919 % len(tokens)
        tokens[start : start + length] = [piece]
    return b"".join(tokens)


def saved(content, edits, name="file"):
    Path(name).write_bytes(damaged(content, edits))
    return Path(name)


@pytest.fixture(autouse=True)
def _here(here):
    with open_archives():
        yield


@fuzzed
@given(EDITS)
def test_a_cast_that_is_read_is_written_back_the_same(edits):
    text = '# Top.\n- name: "陽子"\n  id: c1  # Hers.\n  english: Yoko\n  look: >\n    a girl\n- {name: メル}\n'
    try:
        read = cast_file.read(saved(text, edits))
    except Manga109StoryError:
        return
    cast_file.write(Path("file"), *read)
    assert cast_file.read(Path("file")) == read


@fuzzed
@given(EDITS)
@example([(0, 0, b'"\\U99999999"')])
def test_declared_fields(edits):
    text = (
        'panel:\n  shot: [close, "long"]\n  n: integer\npage:\n  tags: {type: list, choices: [a], description: "x"}\n'
    )
    with suppress(Manga109StoryError):
        assert json.dumps([field.json_schema() for field in fields_file.read(saved(text, edits))]).encode()


@fuzzed
@given(EDITS)
@example([(15206, 1, b'"\\ud800"')])
def test_a_storys_cast(edits):
    Path("a.jpg").write_bytes(jpeg(0))
    text = '- name: Ruby\n  aliases: [Ru, "ルビー"]\n  look: "red"\n  picture: "a.jpg"\n- Moss: green\n- "Pip"\n'
    with suppress(Manga109StoryError):
        assert all(member.name and member.model_dump_json() for member in read_cast(saved(text, edits)))


@fuzzed
@given(EDITS)
def test_a_layout(edits):
    text = '{"size": [80, 90], "boxes": [[2, 2, 78, 40], {box: [2, 44, 78, 88], characters: {"A": [9, 50, 30, 80]}}]}'
    with suppress(Manga109StoryError):
        layout = read_layout(saved(text, edits), None)
        assert len(layout.places((64, 96))) == len(layout.boxes) and "".join(layout.notes((64, 96))).isprintable()


@fuzzed
@given(EDITS, st.sampled_from(["a.md", "a.csv", "a.tex"]))
def test_results(edits, out):
    named = {"system": "a", "source": "a", "preset": None, "captions": "c", "ids_digest": "d", "test_books": ["A"]}
    score = {"value": 0.5, "interval": [0.25, 1], "real": 1, "note": "n"}
    result = named | {"format": 1, "settings": {"clip": "c"}, "pages": 1, "uncaptioned": [], "layout_size": [6, 9]}
    text = json.dumps(result | {"metrics": {"clip_i": score}})
    Path(out).unlink(missing_ok=True)
    with suppress(Manga109StoryError):
        assert write_table([saved(text, [], "sound"), saved(text, edits)], None, out, None)[0]


@pytest.fixture
def space(here):
    space = made_up.built(here / "manga109story-data", [page := made_up.page("A-1", ["海賊の宝はガラス玉"], ["Aki"])])
    made_up.caption(space, "paid", page, "Aki says 「海賊の宝はガラス玉」.")
    return space


@fuzzed
@given(EDITS)
def test_imported_captions(space, edits):
    panels = [{"number": 1, "caption": "Aki runs."}, {"number": 2, "caption": "She stops."}]
    line = json.dumps({"id": "A-1", "panels": panels, "story": "A run.", "flags": ["violence"]})
    with suppress(Manga109StoryError):
        assert str(manga109story.import_captions("theirs", saved(line, edits))).encode()


@fuzzed
@given(EDITS)
def test_a_pack(space, edits):
    if not Path("pack").exists():
        manga109story.pack("paid", "pack")
    shutil.rmtree(space.root / "captions" / "copy", ignore_errors=True)
    try:
        manga109story.unpack(saved(Path("pack").read_bytes(), edits), name="copy")
    except Manga109StoryError:
        manga109story.link()  # Nothing of it stays to break the workspace.


@fuzzed
@given(EDITS, st.booleans())
def test_a_shards_manifest_and_an_index_that_matches_it(shards, edits, in_index):
    manifest = json.loads((shards / "manifest.json").read_bytes())
    manifest["splits"] = {"train": [first := manifest["splits"]["train"][0]]}
    tar, span = (shards / first["file"]).read_bytes(), first["index"]
    if in_index:
        listed = damaged(tar[span["start"] :][: span["size"]], edits)
        tar = tar[: span["start"]] + listed
        span |= {"size": len(listed), "checksum": index.checksum(listed)}
    Path(first["file"]).write_bytes(tar)
    saved(json.dumps(manifest), [] if in_index else edits, "manifest.json")
    with suppress(Manga109StoryError):
        assert all(page.panels for page, _ in reader.pages(".", "train"))


@fuzzed
@given(EDITS)
def test_a_mokuro_file(edits):
    page = {"img_path": "a/1.jpg", "img_width": 9, "img_height": 9, "blocks": [{"box": [1, 2, 3, 4], "lines": ["a"]}]}
    with suppress(Manga109StoryError):
        assert list(mokuro.read_ocr(on_disk(saved(json.dumps({"pages": [page]}), edits)), {"1.jpg"})) == ["1.jpg"]


@fuzzed
@given(EDITS)
def test_comic_info(edits):
    pages = '<Pages><Page Image="0" Type="FrontCover"/></Pages>'
    file = on_disk(saved(f"<ComicInfo><Manga>No</Manga><PageCount>1</PageCount>{pages}</ComicInfo>", edits))
    with suppress(Manga109StoryError):
        assert len(comic_info.applied("ComicInfo.xml", file, [Scan("1.jpg", file, Marks(), None)], print)) == 1


@fuzzed
@given(EDITS, st.sampled_from(["META-INF/container.xml", "book/a.opf", "book/text/0.xhtml", "book/text/1.xhtml"]))
def test_an_epub(edits, member):
    if not Path("sound.epub").exists():
        write_epub("sound.epub", [b"a", b"b", b"c"])
    tree = containers.list_container("sound.epub")
    tree[member] = on_disk(saved(tree[member].read(9999), edits))
    with suppress(Manga109StoryError):
        assert set(epub.read_spine(tree).images) <= set(tree)


@fuzzed
@given(EDITS, st.sampled_from([write_zip, write_rar, write_7z]))
def test_an_archive_never_gives_other_bytes_than_were_packed(edits, write):
    members = {"章/1.jpg": jpeg(0)[:40], "2.jpg": b"second"}
    if not (sound := Path(write.__name__)).exists():
        write(sound, members)
    with open_archives(), suppress(Manga109StoryError):
        for file in containers.list_container(saved(sound.read_bytes(), edits, "book.cbz")).values():
            assert file.read(9999) in (*members.values(), b"")

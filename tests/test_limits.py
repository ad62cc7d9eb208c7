"""The table of limits, and costly files for the readers outside `sources/`, each read under a memory cap."""

import json
import re
import subprocess
import sys
from pathlib import Path
from pkgutil import resolve_name

import pytest

from manga109story.storage.files import MEGABYTE
from tests import made_up

ROOT = Path(__file__).parents[1]
STATED = {
    "an image": "storage.images:MAX_PIXELS storage.images:MAX_SIDE storage.images:MAX_BYTES",
    "an image's annotations": "schema:MAX_FRAMES sources.scan:MAX_MARKS",
    "folders in a source": "sources.tree:MAX_DEPTH",
    "an archive, unpacked": "sources.tree:SMALL_ARCHIVE sources.tree:MAX_EXPANSION",
    "a CBR or CB7": "sources.solid:MAX_FILES",
    "a CBR": "sources.solid:MAX_RAR",
    "a PDF, EPUB or TIFF": "sources.tree:MAX_PAGES",
    "a page of a PDF": "sources.confined:MAX_MEMORY sources.confined:MAX_SECONDS",
    "Manga109's XML": "sources.markup:MAX_XML sources.markup:MAX_PAGES sources.markup:MAX_NODES",
    "`ComicInfo.xml`, and an EPUB's XML": "sources.markup:MAX_SMALL_XML",
    "a volume's OCR from mokuro": "sources.mokuro:MAX_OCR",
    "a book's cast": "workspace.cast_file:LONGEST",
    "a prompt template": "captioning.settings:LONGEST_TEMPLATE captioning.prompt:LONGEST_PROMPT",
    "a `--fields` file": "captioning.fields_file:LONGEST workspace.extra_fields:MOST_FIELDS "
    "workspace.extra_fields:MOST_CHOICES",
    "captions to import": "captioning.importing:MOST_BYTES captioning.importing:MOST_LINES "
    "captioning.importing:LONGEST_LINE",
    "a text typed in `review`": "workspace.changes:MAX_TEXT",
    "a pack": "sharing.pack_format:MAX_BYTES sharing.pack_format:MAX_LINES sharing.pack_format:MAX_LINE_BYTES "
    "sharing.pack_format:MAX_KEYS",
    "a manifest of shards": "shard_format:MAX_MANIFEST_BYTES",
    "a page or an index in a shard": "shard_format:MAX_SPAN_BYTES",
    "a story or scripts": "stories.inputs:LONGEST_TEXT",
    "a `--layout` file": "stories.inputs:LONGEST_LAYOUT shard_format:MAX_PANELS stories.inputs:MOST_PLACED",
    "a `--cast` file": "stories.cast:LONGEST_FILE stories.cast:MOST_MEMBERS stories.cast:LONGEST_LOOK "
    "stories.cast:MOST_ALIASES",
    "`results.json`": "scoring.comparison:MOST_CHARACTERS",
}


def test_the_table_states_the_limits_that_the_code_has():
    table = (ROOT / "docs" / "limits.md").read_text("utf-8").partition("\n## ")[0]
    stated = {
        name: [int(n.replace(",", "")) * (MEGABYTE if mb else 1) for n, mb in re.findall(r"(\d[\d,]*)( MB)?", limit)]
        for name, limit in re.findall(r"^\| (.*) \| (\d.*) \|$", table, re.MULTILINE)
    }
    assert stated == {name: [resolve_name(f"manga109story.{n}") for n in each.split()] for name, each in STATED.items()}


CAPPED = """
import json, resource, sys
from pathlib import Path
from pkgutil import resolve_name
from manga109story.errors import Manga109StoryError
import manga109story.sharing.packs  # Its libraries reserve memory that they never use.
used = 1024 * int(Path("/proc/self/status").read_text().split("VmData:")[1].split()[0])
resource.setrlimit(resource.RLIMIT_DATA, (used + 2**30,) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (60, 60))
for name, (function, *arguments) in json.loads(sys.argv[1]).items():
    try:
        print(name, "is read:", len(resolve_name(function)(*arguments, Path(name))))
    except Manga109StoryError as error:
        print(name, "is refused:", " ".join(str(error).split()))
"""
LAUGHS = "".join(f"  x{n}: &a{n} [{', '.join([f'*a{n - 1}' if n else 'a'] * 9)}]\n" for n in range(30))
REPEATED = f"panel:\n  a: &all [&one {'x' * 40_000}{',*one' * 499}]\n" + "".join(f"  a{n}: *all\n" for n in range(49))
HEADER = {"format": 2, "kind": "manga109story-pack", "name": "a", "model": "m", "pages": 1, "settings": {}}
PACK = json.dumps(HEADER | {"strings": []}) + "\n"
PAGE = '{"page": "A-1", "source": "s", "view": "v", "captioner": "m", "panels": {}, "story": [], '
TAR = {"file": "a.tar", "pages": 1, "digest": "", "index": {"start": 0, "size": 10**12, "checksum": ""}}
CAST, FIELDS = ["workspace.cast_file:read"], ["captioning.fields_file:read"]
IMPORT, UNPACK = ["captioning.importing:import_captions", "theirs"], ["sharing.packs:unpack"]
STORY_CAST = ["stories.cast:read_cast"]
COSTLY = {  # The reader, the content and what must come of it.
    "cast-nested": (CAST, "[" * 900_000, "refused"),
    "cast-in-one-line": (CAST, "[" + "{id: a}," * 20_000 + "] #" + " " * 800_000, "read: 2"),
    "fields-nested": (FIELDS, "[" * 40_000, "refused"),
    "fields-laughs": (FIELDS, f"panel:\n{LAUGHS}", "refused"),
    "fields-repeated": (FIELDS, REPEATED, "aliases are written out"),
    "import-lines": (IMPORT, "\n" * 5_000_000, "over 500,000 lines"),
    "import-long": (IMPORT, "😀" + "a" * 1_000_000 + '\n{"id"', "line 1: it has over 200,000 characters"),
    "pack-lines": (UNPACK, PACK + "\n" * 5_000_000, "over 500,000 lines"),
    "pack-list": (UNPACK, PACK + PAGE + '"cast": [' + "{}," * 330_000 + "{}]}", "cast.0.id"),
    "pack-keys": (UNPACK, PACK + PAGE + f'"page_fields": {json.dumps(dict.fromkeys(range(80_000), ""))}}}', "keys"),
    "story-cast-nested": (STORY_CAST, "[" * 190_000, "refused"),
    "story-cast-laughs": (STORY_CAST, f"Ruby:\n{LAUGHS}", "refused"),
    "story-cast-repeated": (STORY_CAST, f"[&a {{{','.join(f'n{n}' for n in range(14_000))}}}{',*a' * 33_000}]", "300"),
    "story-cast-aliases": (STORY_CAST, f"- name: A\n  aliases: [&a '{',' * 99_000}'{',*a' * 33_000}]", "20 aliases"),
}
MANIFESTS = {
    "faults": ({"train": [{}] * 3_000_000}, "train.0.file"),
    "faulty-keys": (dict.fromkeys(map(str, range(1_000_000)), 0), "splits.0"),
    "index": ({"train": [TAR]}, "index.size"),
}


def test_a_costly_file_is_read_or_refused_under_a_memory_cap(here):
    if sys.platform != "linux":
        pytest.skip("only Linux enforces the cap")
    made_up.built(here / "manga109story-data", [made_up.page("A-1")])
    calls, expected = {}, {}
    for name, ((function, *arguments), content, expected[name]) in COSTLY.items():
        (here / name).write_text(content, "utf-8")
        calls[name] = [f"manga109story.{function}", *arguments]
    for name, (splits, expected[name]) in MANIFESTS.items():
        (here / name).mkdir()
        manifest = {"format": 2, "captions": "a", "digest": "", "splits": splits}
        (here / name / "manifest.json").write_text(json.dumps(manifest))
        calls[name] = ["manga109story.shard_format:read_manifest"]
    command = [sys.executable, "-c", CAPPED, json.dumps(calls)]
    done = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=300)
    said = dict(line.split(" ", 1) for line in done.stdout.splitlines())
    assert list(said) == list(calls), done.stderr[-2000:]
    assert {name: words for name, words in said.items() if expected[name] not in words} == {}

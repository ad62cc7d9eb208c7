"""The examples of docs/extending.md, each applied to a copy of the package as the page says."""

import os
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest
from datasets import load_dataset
from PIL import Image, ImageOps

import manga109story
from tests.documented import example
from tests.handmade import built

ROOT = Path(manga109story.__file__).parents[1]


@pytest.fixture
def package(tmp_path_factory):
    copy = tmp_path_factory.mktemp("checkout")
    for name in "manga109story", "testbed", "scripts":
        shutil.copytree(ROOT / name, copy / name, ignore=shutil.ignore_patterns(".*", "__pycache__"))
    return copy / "manga109story"


def run(package, *arguments):
    environment = os.environ | {"PYTHONPATH": str(package.parent)}
    subprocess.run([sys.executable, "-P", "-m", *arguments], check=True, env=environment)


def insert(path, before, text):
    content = path.read_text("utf-8")
    assert content.count(before) == 1
    path.write_text(content.replace(before, text + before), "utf-8")


def test_a_field_takes_one_file(workspace, package):
    insert(package / "schema.py", "    bubble_mask: Picture\n", textwrap.indent(example("A field"), "    "))
    run(package, "manga109story", "link")
    rows = load_dataset("manga109story")["train"]
    assert (rows.features["darkness"].dtype, rows[0]["darkness"], rows[0]["tones"]) == ("float64", None, [])
    for name in "docs", "schemas":
        (package.parent / name).mkdir()
    run(package, "scripts.write_schemas")
    assert "| `darkness` | number or null |" in (package.parent / "docs" / "fields.md").read_text("utf-8")


def test_an_export_format_takes_one_file_and_one_list(workspace, package):
    formats = package / "publishing" / "formats"
    (formats / "text.py").write_text(example("An export format"), "utf-8")
    insert(formats / "__init__.py", "FORMATS:", "from manga109story.publishing.formats import text\n")
    insert(formats / "__init__.py", '"parquet":', '"text": text.write, ')
    manga109story.export("out")
    run(package, "manga109story", "export", "out", "--format", "text")
    page = built()[-1]
    assert Path(f"out/test/{page.id}.txt").read_text("utf-8") == page.story
    assert Path(f"out/test/{page.id}.jpg").read_bytes() == workspace.read(page.image)
    assert "## Licence" in Path("out/README.md").read_text("utf-8")
    assert not Path("out/data").exists()


def test_an_annotator_takes_one_file_and_one_list(release, package):
    (path, *_) = sorted(release.glob("images/*/*.jpg"))
    with Image.open(path) as image:
        ImageOps.invert(image).save(path)
    manga109story.build(release)
    before = built()
    (package / "annotate" / "signs.py").write_text(example("An annotator"), "utf-8")
    annotators = package / "building" / "annotators.py"
    insert(annotators, "def annotators", "from manga109story.annotate.signs import drop_signs\n")
    insert(annotators, "Annotator(add_order)", "Annotator(drop_signs), ")
    run(package, "manga109story", "build")
    dropped = [len(old.bubbles) - len(new.bubbles) for old, new in zip(before, built(), strict=True)]
    assert (sum(dropped[:2]) > 0, sum(dropped[2:])) == (True, 0)

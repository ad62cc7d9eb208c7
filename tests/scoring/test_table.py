import csv
import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from PIL import Image

import manga109story
from manga109story.errors import Manga109StoryError
from manga109story.scoring.job import plan
from manga109story.scoring.markup import latex, markdown
from manga109story.scoring.report import Evaluation, Inputs, Score
from manga109story.storage import files
from reference_model import table
from reference_model.cli import main

pytestmark = pytest.mark.usefixtures("here")

IDS = ["Book--001--left", "Book--001--right"]
INPUTS = {"given": "all", "scripts": "s", "annotations": "a", "looks": "l", "pictures": "p"}


def result(folder, system=None, colour="red", real=0.9, inputs=(), **changes):
    fields = {
        "system": system or folder,
        "source": folder,
        "preset": None,
        "settings": {"siglip": "one"},
        "inputs": Inputs(**INPUTS | dict(inputs)),
        "captions": "story",
        "test_books": ["Book"],
        "pages": 2,
        "ids_digest": files.digest(IDS),
        "uncaptioned": [],
        "layout_size": (384, 512),
        "titles": {"fid": "FID ↓", "script_match": "script match ↑"},
        "metrics": {
            "fid": Score(note="not computed: no network"),
            "kid": Score(value=-0.25),
            "script_match": Score(value=0.5, interval=(0.4, 0.6), real=real, real_interval=(0.8, 1), note="a note"),
        },
    }
    pages = [Image.new("RGB", (48, 64), colour)] * 2
    Evaluation(**fields | changes, folder=Path(folder)).save(IDS, pages, pages)
    return folder


def as_released(folder):
    path = Path(folder, "results.json")
    stored = json.loads(path.read_bytes()) | {"format": 1}
    del stored["inputs"], stored["titles"]
    stored["metrics"] = {"count": {"value": 0.5, "real": 1.0, "note": None}}
    path.write_text(json.dumps(stored))
    return folder


def test_results_stand_beside_the_real_pages_with_a_sheet():
    text = table([result("a"), result("b", colour="blue") + "/results.json"])
    assert "| metric | a | b | real pages |" in text and "FID" not in text and "(a) a note" in text
    assert "| script match ↑ | 0.5 (0.4 to 0.6) (a) | 0.5 (0.4 to 0.6) (a) | 0.9 (0.8 to 1) |" in text
    sheet = Image.open("table.png")
    assert [sheet.getpixel((300, y)) for y in (100, 400)] == [(255, 0, 0), (0, 0, 255)]


def test_systems_of_one_name_and_real_scores_that_differ_are_told_apart():
    text = table([result("a", "pages"), result("b", "pages", real=0.7)])
    assert "| a | b | real pages, read as for a | real pages, read as for b |" in text


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"ids_digest": "other", "pages": 3}, r"different test pages \(2 of Book, and 3 of Book\)"),
        ({"inputs": {"given": "scripts"}}, "the second the scripts alone"),
        ({"inputs": {"scripts": "edited"}}, "scripts differ"),
        ({"inputs": {"pictures": "rescanned"}}, "different pictures"),
        ({"inputs": {"annotations": "corrected"}}, "different boxes"),
        ({"inputs": {"looks": "written"}}, "names or looks"),
        ({"settings": {"siglip": "two"}}, r"--siglip \(one and two\)"),
    ],
)
def test_results_that_are_not_comparable_are_refused_with_the_reason(change, reason):
    with pytest.raises(Manga109StoryError, match=f"a and b cannot be compared: .*{reason}"):
        table([result("a"), result("b", **change)], out="table.md")
    assert not list(Path().glob("table.*"))


def test_the_record_of_inputs_follows_the_content_and_not_the_shards(books, shards):
    manga109story.build(books, test_books=["CloudPicnic"])
    manga109story.shards("small", pages_per_shard=1)
    assert plan("small", Path("a")).record() == plan(shards, Path("a")).record()
    assert plan(shards, Path("a"), limit=1).record().scripts != plan(shards, Path("a")).record().scripts


def test_results_of_the_first_release_are_tabled_only_with_each_other():
    old, other = as_released(result("old")), as_released(result("other"))
    assert "did not record" in (text := table([old, other])) and "| count | 0.5 | 0.5 | 1 |" in text
    with pytest.raises(Manga109StoryError, match=r"the second is from release 0\.1\.0.*Run `evaluate`"):
        table([result("new"), old])
    with pytest.raises(Manga109StoryError, match="different caption sets"):
        table([old, as_released(result("third", captions="annotations"))])


@pytest.mark.parametrize(
    ("content", "cause"), [("{", "not a result"), ("[]", "not a result"), ('{"format": 9}', "Upgrade")]
)
def test_a_file_that_is_no_result_is_named(content, cause, capsys):
    Path("odd.json").write_text(content)
    assert main(["table", "odd.json"]) == 1 == main(["table", "absent"])
    assert cause in (said := capsys.readouterr().err) and "odd.json" in said and "There is no absent" in said


def test_a_result_without_its_own_pages_is_left_off_the_sheet(capsys):
    shutil.rmtree(Path(result("a"), "pages"))
    shutil.copy(Path(result("b"), "results.json"), "b/kept.json")
    assert "| a | b |" in table(["a", "b/kept.json"])
    assert capsys.readouterr().err.count("is not on the sheet") == 2 and not Path("table.png").exists()


@pytest.mark.parametrize("out", ["mine.md", "mine.csv", "mine.tex"])
def test_only_its_own_table_and_sheet_are_replaced(out):
    result("a")
    assert table(["a"], out=out) == table(["a"], out=out) == Path(out).read_text("utf-8-sig").strip()
    for name in "mine.png", out:
        Path(name).write_text("mine")
        with pytest.raises(Manga109StoryError, match=f"{name} is in the way"):
            table(["a"], out=out)
        assert Path(name).read_text() == "mine"


@pytest.mark.parametrize("name", ["=1+1", "+A1", "-A1", "@SUM(A1)", "\t=1", "a;=1", '=HYPERLINK("x","漫画")'])
def test_a_name_is_no_formula_and_a_negative_score_is_a_number(name):
    table([result("a", name)], out="table.csv")
    with Path("table.csv").open(encoding="utf-8-sig") as file:
        system, real = csv.DictReader(file)
    assert system["system"].replace("'", "") == name.strip() and real["script_match_high"] == "1.0"
    assert all(part[0] not in "=+-@\t" for part in system["system"].split(";")) and system["kid"] == "-0.25"


@given(st.text("ab1 _*`[]()<>|\\&#!~$:/.-\n漫", min_size=1).filter(str.strip))
def test_a_name_stays_text_in_a_markdown_cell(name):
    parser = MarkdownIt("commonmark").enable(["table", "strikethrough"])
    first, _ = (each for each in parser.parse(f"| {markdown(name)} | b |\n|---|---|") if each.type == "inline")
    assert [(each.type, each.content) for each in first.children] == [("text", " ".join(name.split()))]


def test_a_name_stays_text_in_latex():
    assert latex("\\input{a_b} & 5%\n[x]") == r"\textbackslash{}input\{a\_b\} \& 5\% {[}x{]}"


def test_table_starts_without_torch(request):
    code = f"import sys, reference_model; reference_model.table([{result('a')!r}]); assert 'torch' not in sys.modules"
    subprocess.run(
        [sys.executable, "-c", f"import sys; sys.path[0] = {str(request.config.rootpath)!r}; {code}"], check=True
    )

import json

import pytest

import manga109story
from manga109story.cli import main
from manga109story.errors import UsageError
from manga109story.workspace import caption_sets, rows


def line(page, *texts, **more):
    panels = [{"number": n, "caption": text} for n, text in enumerate(texts or ["Erii runs.", "She stops."], 1)]
    return json.dumps({"id": page, "panels": panels, "story": f"The story of {page}."} | more, ensure_ascii=False)


@pytest.fixture
def take(japanese, here):
    def take(*lines, encoding="utf-8", **options):
        (here / "in.jsonl").write_bytes("\r\n".join(lines).encode(encoding))
        return manga109story.import_captions("other", "in.jsonl", **options)

    return take


def test_bad_lines_are_named_and_cost_only_themselves(take, japanese):
    bad = [
        (line("A-2")[:-9], "not JSON"),
        (line("A-9"), "no page 'A-9'"),
        (line("A-2", "One panel only."), "missing: 2"),
        (line("A-3", "I'm sorry, I can't help with this image.", "She stops."), "refused"),
        (line("A-1", "Other words.", "More words."), "line 1"),
        ("[1, 2]", '"id"'),
        ("[" * 100_000, "nested"),
    ]
    report = take(line("A-1"), *(text for text, _ in bad), "", line("A-4", flags=["violence"]), model="theirs")
    assert sorted(report.failures) == list(range(2, 9))
    assert all(cause in report.failures[number] for number, (_, cause) in enumerate(bad, 2))
    found = [(row["id"], row["captioner"], row["flags"]) for row in manga109story.load("other")["train"]]
    assert found == [("A-1", "theirs", None), ("A-4", "theirs", ["violence"])]
    assert main(["import-captions", "again", "in.jsonl"]) == 3


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_words_are_stored_as_they_are_and_only_once(take, japanese, encoding):
    lines = [line("A-1", "エリー runs.\u2028On.", "She stops.")]
    assert "T5" in str(take(*lines, encoding=encoding))
    assert take(*lines).unchanged == 1
    assert rows.rows(japanese, japanese.books()[0], "other")[0].panels[0].caption == "エリー runs.\u2028On."


def test_extra_keys_are_stored_once_declared(take, here):
    assert "mood" in str(take(line("A-1", mood="calm")))
    (here / "fields.yaml").write_text("page: {mood: [calm, tense]}")
    assert list(take(line("A-1", mood="calm"), line("A-2"), fields="fields.yaml").failures) == [2]
    assert manga109story.load("other")["train"]["mood"] == ["calm"]


def test_a_file_without_captions_makes_no_set(take, japanese):
    with pytest.raises(UsageError, match="one JSON object on each line"):
        take("id,caption", "A-1,Erii runs.")
    assert take(line("A-9")).failures and caption_sets.names(japanese) == ["annotations"]


def test_a_model_can_finish_an_imported_set_whose_captions_are_then_safe(take, ask, server):
    take(line("A-1"))
    with pytest.raises(UsageError, match="--model"):
        manga109story.caption("other")
    assert ask("other").captioned == 3
    assert list(manga109story.load("other")["train"]["captioner"]) == ["imported", "seer", "seer", "seer"]
    with pytest.raises(UsageError, match="another name"):
        take(line("A-2"))

import io
import json
import re
import threading

import pytest
from datasets import load_dataset
from PIL import Image

import manga109story
from manga109story.captioning.cost import spent
from manga109story.cli import main
from manga109story.errors import Manga109StoryError, UsageError
from manga109story.workspace import caption_sets, corrections, rows
from manga109story.workspace.folder import Workspace
from testbed.loopback import INPUT_TOKENS, OUTPUT_TOKENS, Loopback, completion, error, good


def test_a_run_captions_every_page_and_becomes_the_default(workspace, server, all_pages, capsys):
    assert main(["caption", "trial", "--model", "seer", "--base-url", server.url]) == 0
    assert 'default caption set is "trial"' in capsys.readouterr().out
    loaded = [row for split in load_dataset("manga109story").values() for row in split]
    assert len(loaded) == len(server.requests) == len(all_pages)
    for row in loaded:
        page = row["story"].removeprefix("The story of ")
        assert [p["caption"] for p in row["panels"]] == [f"Panel {n + 1} of {page}" for n in range(len(row["panels"]))]
        assert (row["captioner"], row["flags"]) == ("seer", [])
    assert spent(workspace, "trial") == (INPUT_TOKENS * len(loaded), OUTPUT_TOKENS * len(loaded), None)


def test_the_name_alone_goes_on_where_the_set_stopped(run, server, all_pages):
    assert run(limit=3, language="French", temperature=0.5).default == "annotations"
    assert manga109story.caption("trial").captioned == len(all_pages) - 3
    assert manga109story.caption("trial").captioned == 0
    assert len(server.requests) == len(all_pages)
    assert "French" in server.requests[-1].text
    assert server.requests[-1].body["temperature"] == 0.5


@pytest.mark.parametrize(
    ("change", "shown"),
    [
        ({"model": "other"}, "--model: seer before, other now"),
        ({"prompt": "paper"}, "--prompt: numbered before, paper now"),
        ({"temperature": 0.2}, "--temperature: not set before, 0.2 now"),
        ({"language": "German"}, "--language: English before, German now"),
        ({"per_panel": True}, "--per-panel: not set before, set now"),
    ],
)
def test_other_settings_under_the_same_name_are_refused_with_the_difference(run, server, change, shown):
    run(limit=1)
    with pytest.raises(UsageError, match=re.escape(shown)):
        run(**change)
    assert len(server.requests) == 1


def test_an_edited_template_is_refused_and_a_deleted_one_is_remembered(run, server, tmp_path):
    template = tmp_path / "mine.txt"
    template.write_text("Be brief.")
    run(limit=1, prompt=template)
    template.write_text("Be long.")
    with pytest.raises(UsageError, match=r"-Be brief.\s+\+Be long."):
        run(prompt=template)
    template.unlink()
    run(limit=2)
    assert server.requests[-1].text.startswith("Be brief.")


def test_the_address_may_change_and_the_new_one_is_remembered(run, server):
    run(limit=1)
    with Loopback() as moved:
        run(limit=2, base_url=moved.url, concurrency=4)
        manga109story.caption("trial", limit=3)
    assert (len(server.requests), len(moved.requests)) == (1, 2)


def test_a_set_keeps_its_own_address_whatever_the_environment_says(run, server, monkeypatch):
    run(limit=1)
    with Loopback() as other:
        monkeypatch.setenv("OPENAI_BASE_URL", other.url)
        manga109story.caption("trial", limit=2)
    assert (len(server.requests), len(other.requests)) == (2, 0)


def test_a_set_begun_through_the_environment_follows_it(workspace, server, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    manga109story.caption("trial", model="seer", limit=1)
    with Loopback() as moved:
        monkeypatch.setenv("OPENAI_BASE_URL", moved.url)
        manga109story.caption("trial", limit=2)
        monkeypatch.delenv("OPENAI_BASE_URL")
        manga109story.caption("trial", limit=3)
    assert (len(server.requests), len(moved.requests)) == (1, 2)


def test_a_mistyped_model_does_not_burn_the_name(run, server, trial_rows):
    server.script = [error(404, "The model `sere` does not exist", "model_not_found")]
    with pytest.raises(Manga109StoryError, match="does not know the model"):
        run(model="sere", temperature=1.5)
    run(limit=1)
    assert [row.captioner for row in trial_rows()] == ["seer"]
    assert "temperature" not in server.requests[-1].body


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("trial --model seer", "--base-url https://api.openai.com/v1"),
        ("trial --base-url URL", "needs --model"),
        ("qwen:7b --model seer --base-url URL", "cannot name"),
        ("trial --model seer --base-url localhost:8000", "not a server's address"),
        ("trial --model seer --base-url URL --local", "exclude"),
        ("trial --model seer --base-url URL --limit 0", "--limit"),
        ("trial --model seer --base-url URL --concurrency 0", "--concurrency"),
        ("trial --model seer --base-url URL --temperature 9", "temperature"),
        ("trial --model seer --base-url URL --budget 5", "--input-price"),
        ("trial --model seer --base-url URL --input-price 1", "together"),
        ("trial --model seer --base-url URL --prompt missing.txt", "no file"),
        ("trial --model seer --base-url URL --batch --per-panel", "--batch"),
        ("trial --model seer --base-url URL --pages nope", "no page 'nope'"),
    ],
)
def test_wrong_usage_sends_and_stores_nothing(built, server, capsys, arguments, cause):
    assert main(["caption", *arguments.replace("URL", server.url).split(), "--workspace", str(built.root)]) == 2
    assert cause in capsys.readouterr().err
    assert not server.requests
    assert caption_sets.names(built) == ["annotations"]


def test_a_limit_is_the_same_sample_for_every_model_from_all_books(workspace, server):
    def sample(name, limit):
        manga109story.caption(name, model=name, base_url=server.url, limit=limit)
        return {(row.book, row.id) for book in workspace.books() for row in rows.rows(workspace, book, name)}

    two = sample("a", 2)
    assert len({book for book, _ in two}) == 2
    assert two == sample("b", 2) < sample("c", 5)


def test_after_a_rebuild_only_the_changed_page_is_asked_again(release, server):
    manga109story.build(release)
    first = manga109story.caption("trial", model="seer", base_url=server.url).captioned
    xml = min((release / "annotations").glob("*.xml"))
    xml.write_text(xml.read_text("utf-8").replace("</text>", " changed</text>", 1), "utf-8")
    manga109story.build(release)
    assert manga109story.caption("trial").captioned == 1
    assert len(server.requests) == first + 1
    assert "changed" in server.requests[-1].text
    assert spent(Workspace.open(), "trial").input_tokens == (first + 1 + len(server.cast_requests)) * INPUT_TOKENS


def test_a_caption_marked_for_review_is_asked_again_only_on_request(workspace, run, trial_rows):
    run(limit=1)
    (row,) = trial_rows()
    book = next(book for book in workspace.books() if book.title == row.book)
    (stored,) = caption_sets.stored(workspace, "trial", book)[row.id]
    caption_sets.add(workspace, "trial", row.book, stored.model_copy(update={"view": "an older order"}))
    assert run(limit=1).captioned == 0
    assert run(limit=1, redo_review=True).captioned == 1
    assert not trial_rows()[0].needs_review


def test_redo_review_leaves_alone_a_page_that_a_person_approved(workspace, run, server, all_pages, trial_rows):
    pages = [page for page in all_pages if len(page.panels) > 1][:2]
    run(pages=[page.id for page in pages])
    for page in pages:
        places = [corrections.Place(id=panel.id, box=panel.box) for panel in reversed(page.panels)]
        corrections.add(workspace, page, corrections.Layout(panels=places, ordered=True))
    corrections.add(workspace, trial_rows()[0], corrections.Approval())
    approved, marked = trial_rows()
    assert run(pages=[page.id for page in pages], redo_review=True).captioned == 1
    assert trial_rows()[0] == approved
    assert trial_rows()[1].story != marked.story


def test_a_local_models_folder_stays_out_of_the_rows(built, tmp_path):
    (tmp_path / "seer").mkdir()
    options = {"model": str(tmp_path / "seer"), "local": True, "workspace": built.root}
    assert manga109story.caption("trial", dry_run=True, **options).request["model"] == "seer"


def test_a_second_run_on_one_set_is_refused(workspace, run, server):
    with caption_sets.locked(workspace, "trial"), pytest.raises(Manga109StoryError, match="Another command"):
        run()
    assert not server.requests


def test_as_many_requests_are_in_flight_as_asked_and_no_more(run, server):
    together = threading.Barrier(4, timeout=60)
    server.answer = lambda request: (together.wait(), good(request))[1]
    run(concurrency=4, limit=8)
    assert server.most_in_flight == 4


def test_the_page_is_sent_with_numbers_unless_the_papers_form_is_asked_for(workspace, run, server, all_pages):
    page = all_pages[0]
    run(pages=[page.id])
    manga109story.caption("plain", model="seer", base_url=server.url, pages=[page.id], prompt="paper")
    numbered, plain = (request.jpeg for request in server.requests)
    assert plain == (workspace.root / page.image).read_bytes()
    drawn = Image.open(io.BytesIO(numbered)).convert("HSV").getchannel("S")
    assert drawn.size == (page.width, page.height)
    assert all(drawn.crop(panel.box).getextrema()[1] > 100 for panel in page.panels)


def test_a_damaged_page_image_costs_only_its_own_page(workspace, run, all_pages):
    (workspace.root / all_pages[1].image).write_bytes(b"not a JPEG")
    report = run()
    assert report.captioned == len(all_pages) - 1
    assert "damaged" in report.failures[all_pages[1].id]


def test_a_weak_model_is_stopped_early_and_then_asked_panel_by_panel(workspace, run, server, all_pages, trial_rows):
    server.answer = completion("A girl stands in a room.")
    with pytest.raises(Manga109StoryError, match="add --per-panel"):
        run(concurrency=4)
    assert len({request.page for request in server.requests}) == 5
    server.requests.clear()
    page = all_pages[0]
    run(per_panel=True, pages=[page.id])
    (row,) = trial_rows()
    assert {panel.caption for panel in row.panels} == {row.story} == {"A girl stands in a room."}
    assert row.flags is None
    crops = [Image.open(io.BytesIO(request.jpeg)).size for request in server.requests[:-1]]
    assert crops == [(right - left, bottom - top) for left, top, right, bottom in (p.box for p in page.panels)]


def test_panels_of_an_unfinished_page_are_not_paid_for_twice(workspace, run, server, all_pages):
    page = max(all_pages, key=lambda page: len(page.panels))
    server.script = [good, good, error(401, "Expired")]
    with pytest.raises(Manga109StoryError):
        run(per_panel=True, pages=[page.id])
    assert spent(workspace, "trial").input_tokens == 2 * INPUT_TOKENS
    run(pages=[page.id])
    assert len(server.requests) == len(page.panels) + 2
    assert spent(workspace, "trial").input_tokens == (len(page.panels) + 1) * INPUT_TOKENS


def test_the_limit_of_a_set_that_is_asked_panel_by_panel_may_rise(run, server, all_pages):
    run(per_panel=True, pages=[all_pages[0].id])
    with pytest.raises(UsageError, match="--max-tokens: not set before, 50 now"):
        run(max_tokens=50)
    assert run(max_tokens=300, pages=[all_pages[1].id]).captioned == 1
    assert server.requests[-1].body["max_tokens"] == 300


def test_one_page_may_be_named_without_a_list(run, all_pages, trial_rows):
    run(pages=all_pages[1].id)
    assert [row.id for row in trial_rows()] == [all_pages[1].id]


def test_no_key_address_or_path_is_stored_where_it_should_not_be(workspace, run, server, monkeypatch, tmp_path, capsys):
    secrets = ["sk-a-long-and-secret-key", "a-secret-password", "a-secret-token"]
    monkeypatch.setenv("THEIR_KEY", secrets[0])
    (tmp_path / "mine.txt").write_text("Be brief.")
    server.script = [error(400, f"Unhappy with {' and '.join(secrets)}")] * 2
    url = server.url.replace("//", f"//me:{secrets[1]}@") + f"?key={secrets[2]}"
    report = run(base_url=url, api_key_env="THEIR_KEY", prompt=tmp_path / "mine.txt", limit=2)
    assert report.failures
    written = b"".join(path.read_bytes() for path in workspace.root.rglob("*.json*")).decode()
    assert not any(secret in written + str(report) + str(capsys.readouterr()) for secret in secrets)
    settings = json.dumps(caption_sets.model_sets(workspace)[0].settings)
    assert "127.0.0.1" not in settings and "mine.txt" not in settings


def test_a_key_named_for_one_server_is_not_offered_to_the_next(run, server, monkeypatch):
    monkeypatch.setenv("THEIR_KEY", "sk-theirs")
    run(limit=1, api_key_env="THEIR_KEY")
    manga109story.caption("trial", limit=2)
    with Loopback() as other:
        run(limit=3, base_url=other.url)
    assert server.requests[1].headers["authorization"] == "Bearer sk-theirs"
    assert "authorization" not in other.requests[0].headers


def test_japanese_options_arrive_whole_from_a_locale_that_is_not_utf8(run, server):
    model, language = (word.encode().decode("ascii", "surrogateescape") for word in ("モデル", "日本語"))
    assert run(limit=1, model=model, language=language).captioned == run(limit=2, model=model).captioned == 1
    assert server.requests[1].body["model"] == "モデル" and "in 日本語" in server.requests[1].text


def test_a_mistyped_keyword_is_refused(run, server):
    with pytest.raises(TypeError, match="api_key"):
        run(api_key="sk-pasted")
    assert not server.requests

import json
import shutil

import pytest

import manga109story
from manga109story.captioning import batch_records
from manga109story.captioning.attempts import failed_pages
from manga109story.captioning.cost import spent
from manga109story.cli import main
from manga109story.errors import Manga109StoryError, UsageError
from manga109story.llm import batches
from manga109story.workspace import caption_sets, corrections
from testbed.loopback import DROP, Loopback, completion, error, good
from testbed.loopback_batches import BatchLoopback


@pytest.fixture
def server():
    with BatchLoopback() as running:
        yield running


def collect(**options):
    return manga109story.caption("trial", **options)


def test_a_batch_is_collected_by_a_later_call_at_half_the_price(workspace, server, all_pages, trial_rows):
    command = f"caption trial --model seer --base-url {server.url} --batch --input-price 2 --output-price 10"
    assert main(command.split()) == 0
    assert collect().waiting == collect(batch=True).waiting == len(all_pages)
    assert len(server.batches) == 1
    server.finish()
    report = collect()
    assert (report.captioned, report.waiting, report.default) == (len(all_pages), 0, "trial")
    assert spent(workspace, "trial").money == pytest.approx(len(all_pages) * 0.0025)
    assert not server.requests
    assert server.files == {}
    assert all(json.loads(line)["body"]["store"] is False for line in server.uploads[0].splitlines())
    in_batch = [(row.id, row.story, row.panels) for row in trial_rows()]
    manga109story.caption("live", model="seer", base_url=server.url)
    live = [row for book in workspace.books() for row in manga109story.workspace.rows.rows(workspace, book, "live")]
    assert in_batch == [(row.id, row.story, row.panels) for row in live]


@pytest.mark.parametrize(("limit", "value"), [("MOST_REQUESTS", 3), ("MOST_BYTES", 900_000)])
def test_files_are_split_by_the_services_limits(run, server, all_pages, monkeypatch, limit, value):
    monkeypatch.setattr(batches, limit, value)
    run(batch=True)
    assert len(server.uploads) > 1
    assert all(
        len(file) <= batches.MOST_BYTES and file.count(b"\n") <= batches.MOST_REQUESTS for file in server.uploads
    )
    sent = [json.loads(line)["custom_id"] for file in server.uploads for line in file.splitlines()]
    assert sent == [page.id for page in all_pages]


def test_errors_and_expired_requests_are_listed_and_alone_submitted_again(workspace, run, server):
    run(batch=True, limit=6)
    server.script = [good, error(500, "Broke"), completion("Not JSON")]
    server.finish("expired", answered=4)
    report = collect(batch=True, limit=6)
    assert (report.captioned, report.waiting) == (2, 0)
    assert report.failures == failed_pages(workspace, "trial")
    for reason, cause in zip(
        failed_pages(workspace, "trial").values(), ["Broke", "JSON", "expired", "expired"], strict=True
    ):
        assert cause in reason
    assert collect(limit=6).waiting == 4


def test_a_job_that_failed_as_a_whole_frees_its_pages_and_the_name(run, server):
    run(batch=True, limit=2)
    with pytest.raises(UsageError, match="--model"):
        run(model="other")
    server.finish("failed")
    assert all("token limit" in reason for reason in collect().failures.values())
    assert run(model="other", limit=2).captioned == 2


def test_collecting_a_sample_submits_nothing_more(run, server):
    run(batch=True, limit=2)
    server.finish()
    assert collect().captioned == 2
    assert len(server.batches) == 1


def test_a_job_whose_start_went_unanswered_is_found_and_not_started_twice(run, server):
    server.faults = {"POST batches": [DROP], "GET batches": [error(401, "Gone for now")]}
    with pytest.raises(Manga109StoryError):
        run(batch=True, limit=2)
    server.finish()
    assert collect().captioned == 2
    assert len(server.batches) == 1


def test_an_error_with_status_200_is_not_taken_for_a_file_or_a_job(run, server):
    server.faults = {"POST files": [error(200, "Busy")], "POST batches": [error(200, "Busy")]}
    assert run(batch=True, limit=2).waiting == 2
    assert len(server.batches) == 1


def test_an_interrupted_collection_stores_each_reply_once(workspace, run, server):
    run(batch=True, limit=4)
    server.script = [error(400, "Bad image")]
    server.finish()
    server.faults = {"GET files": [None, error(401, "Gone for now")]}
    with pytest.raises(Manga109StoryError):
        collect()
    assert len(collect().failures) == 1
    assert spent(workspace, "trial").input_tokens == 3 * 1500
    assert not batch_records.paths(workspace, "trial")


def test_a_live_run_does_not_ask_for_pages_in_an_open_batch(run, server):
    run(batch=True, limit=2)
    assert run(batch=False, limit=5).captioned == len(server.requests) == 3


def test_a_parameter_that_a_batch_refused_is_left_out_of_the_next(run, server):
    run(batch=True, limit=2)
    server.script = [error(400, "Unsupported parameter: 'max_tokens'")] * 2
    server.finish()
    collect()
    collect(limit=2)
    assert b'"max_completion_tokens"' in server.uploads[-1] and b'"max_tokens"' not in server.uploads[-1]


def test_open_batches_count_against_the_budget(workspace, run, server, all_pages):
    options = {"batch": True, "budget": 0.02, "max_tokens": 400, "input_price": 2, "output_price": 10}
    for _ in range(3):
        for _ in range(2):
            with pytest.raises(Manga109StoryError, match="budget"):
                run(**options)
        server.finish()
    collect()
    assert 0.01 < spent(workspace, "trial").money <= 0.02


def test_a_server_without_a_batch_api_is_named(run):
    with Loopback() as plain, pytest.raises(Manga109StoryError, match="no Batch API"):
        run(base_url=plain.url, batch=True, limit=1)


def test_an_open_batch_is_kept_when_another_server_does_not_know_it(run, server):
    run(batch=True, limit=1)
    with BatchLoopback() as other, pytest.raises(Manga109StoryError, match=f"was sent to {server.url}"):
        run(base_url=other.url)
    server.finish()
    assert run().captioned == 1


def limits(server):
    return [json.loads(line)["body"]["max_tokens"] for line in server.uploads[-1].splitlines()]


def test_files_that_the_service_did_not_delete_are_deleted_by_the_next_run(workspace, run, server):
    run(batch=True, limit=2)
    server.script = [error(400, "Bad image")]
    server.finish()
    kept = dict(server.files)
    server.faults = {"DELETE files": [error(401, "Not now")] * 3}
    assert "did not delete" in str(collect())
    server.files.update(kept)
    assert run(batch=False, limit=2).captioned == 1
    assert len(kept) == 3 and server.files == {}
    assert not batch_records.paths(workspace, "trial")


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        (completion('{"panels": [', finish_reason="length"), [8192, 16384, 16384]),
        (error(400, "Could not finish the message because max_tokens or model output limit was reached."), [8192]),
        (error(400, "max_tokens is too large: 4096. This model supports at most 2048 completion tokens."), [2048]),
    ],
)
def test_a_page_is_submitted_again_with_a_limit_that_may_suit_it(run, server, reply, expected):
    run(batch=True, limit=1)
    for limit in expected:
        server.script = [reply]
        server.finish()
        assert collect().failures
        collect(limit=1)
        assert limits(server) == [limit]


def test_a_limit_of_the_users_is_kept_until_the_user_raises_it(workspace, run, server):
    run(batch=True, limit=2, max_tokens=300)
    server.script = [completion('{"panels": [', finish_reason="length")]
    server.finish()
    collect()
    assert collect(limit=2, dry_run=True).request["max_tokens"] == 300
    with pytest.raises(UsageError, match="--max-tokens: 300 before, 200 now"):
        collect(max_tokens=200)
    collect(limit=2, max_tokens=900)
    assert limits(server) == [900]
    assert caption_sets.model_set(workspace, "trial").settings["max_tokens"] == 900


def test_a_service_that_rejects_store_gets_the_next_batch_without_it(run, server):
    run(batch=True, limit=1)
    server.script = [error(400, 'Unknown name "store": Cannot find field.')]
    server.finish()
    collect()
    collect(limit=1)
    assert "store" not in json.loads(server.uploads[-1])["body"]


def test_a_page_that_is_approved_while_its_batch_runs_keeps_its_caption(workspace, run, server, all_pages, trial_rows):
    page = all_pages[0]
    run(pages=[page.id])
    places = [corrections.Place(id=panel.id, box=panel.box) for panel in reversed(page.panels)]
    corrections.add(workspace, page, corrections.Layout(panels=places, ordered=True))
    assert run(batch=True, pages=[page.id], redo_review=True).waiting == 1
    corrections.add(workspace, trial_rows()[0], corrections.Approval())
    approved = trial_rows()
    server.finish()
    assert collect().captioned == 0
    assert trial_rows() == approved
    assert spent(workspace, "trial").input_tokens == 2 * 1500


def test_an_open_batch_and_a_failure_follow_their_pages_through_a_rename(books, here, server):
    folder = here / "Before"
    folder.mkdir()
    for image in sorted(books.glob("images/*/*.jpg"))[1:3]:
        shutil.copy(image, folder)
    manga109story.build(folder)
    total = collect(model="seer", base_url=server.url, batch=True).waiting
    manga109story.build(folder.rename("After").resolve())
    assert collect(batch=True).waiting == total > 1
    server.script = [completion('{"panels": [', finish_reason="length")]
    server.finish()
    assert collect().captioned == total - 1
    collect()
    assert limits(server) == [8192]
    assert json.loads(server.uploads[-1])["custom_id"].startswith("After")


def test_a_batch_that_format_1_left_open_is_collected(workspace, run, server):
    run(batch=True, limit=2)
    (record,) = batch_records.paths(workspace, "trial")
    fields = json.loads(record.read_text())
    record.write_text(json.dumps({key: fields[key] for key in ("base_url", "file", "id", "tickets", "held")}))
    memory = {"base_url": server.url, "batch": True, "dialect": {"limit": "max_tokens", "form": "json_object"}}
    (record.parents[1] / "run.json").write_text(json.dumps(memory))
    server.finish()
    assert collect().captioned == 2
    assert (len(server.batches), server.requests, server.files) == (1, [], {})


def test_a_reply_that_was_billed_without_its_usage_counts_against_the_budget(run, server):
    run(batch=True, limit=1, budget=0.005, max_tokens=400, input_price=1, output_price=10)
    server.script = [error(400, "Could not finish the message because max_tokens or model output limit was reached.")]
    server.finish()
    collect()
    with pytest.raises(Manga109StoryError, match="budget"):
        collect(limit=1)

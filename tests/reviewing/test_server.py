import json
import os
import select
import signal
import subprocess
import sys
import webbrowser
from http.client import HTTPConnection
from urllib.parse import urlencode
from urllib.request import urlopen

import pytest
from datasets import load_dataset

import manga109story
from manga109story.captioning import attempts
from manga109story.errors import Manga109StoryError
from manga109story.reviewing import catalogue, summaries, versions
from manga109story.reviewing.server import Server
from manga109story.storage import journal
from manga109story.workspace import corrections
from manga109story.workspace.changes import Approval, Edit, Exclusion
from tests import made_up
from tests.reviewing.serving import PAGES, Running, changes, row, sound_captions, until

FIRST, SECOND, THIRD, OTHER_BOOK = PAGES


def ask(server, path, body=None, **headers):
    connection = HTTPConnection("127.0.0.1", server.port, timeout=60)
    usual = {"Content-Type": "application/json", "Authorization": f"Bearer {server.key}"}
    headers = usual | {key.replace("_", "-"): value for key, value in headers.items()}
    connection.request("POST" if body else "GET", path, json.dumps(body) if body else None, headers)
    with connection.getresponse() as response:
        content = response.read()
        return response.status, json.loads(content) if "json" in response.headers["Content-Type"] else content


def get(server, what, **query):
    status, answer = ask(server, f"/api/{what}?{urlencode(query)}")
    assert status == 200, answer
    return answer


def listed(server, **query):
    answer = until(lambda: not (found := get(server, "list", **query))["outdated"] and found)
    return [entry["id"] for entry in answer["entries"]]


def edit(server, page, *steps):
    view = get(server, "page", book=page.book, page=page.id)
    steps = [{"path": path, "base": base, "value": value} for path, base, value in steps]
    return {"book": page.book, "page": page.id, "image": view["image"], "steps": steps}


def approval(server, page, *names):
    seen = get(server, "page", book=page.book, page=page.id)["document"]["versions"]
    guards = ((["versions", name], seen[name], seen[name]) for name in names)
    return edit(server, page, (["checked"], None, names), *guards)


def fail(space, name, page, reason="The reply was cut off."):
    failure = attempts.Attempt(page=page.id, captions_before=0, failure=reason)
    journal.append(attempts.path(space, name, page.book), failure)


def test_doubtful_goes_from_the_gravest_down_and_can_be_narrowed(server, space):
    made_up.caption(space, "new", FIRST, *sound_captions(FIRST), story='Somebody says "Xylophone".')
    made_up.caption(space, "new", SECOND.model_copy(update={"fingerprint": "older"}))
    made_up.caption(space, "other", THIRD, *sound_captions(THIRD), flags=["violence"])
    fail(space, "new", OTHER_BOOK)
    assert listed(server, filter="doubtful") == ["B-1", "A-3", "A-2", "A-1"]
    assert listed(server, filter="doubtful", captions="other") == ["A-3"]
    assert listed(server, filter="doubtful", character="PersonJ") == listed(server, filter="checks") == ["A-1"]
    assert get(server, "list")["counts"] == {"": 4, "doubtful": 4, "failed": 1, "flagged": 1, "stale": 1, "checks": 1}


def test_search_takes_words_phrases_and_labels_in_any_case_or_width(server, space):
    made_up.caption(space, "mine", SECOND, "A red ガラス ball, right after 1.jpg, rolls.")
    assert listed(server, search="ＢＡＬＬ ｶﾞﾗｽ") == listed(server, search='"red ガラス ball"') == ["A-2"]
    assert listed(server, search='"ball red"') == listed(server, search="ball 猫") == []
    assert listed(server, search="1.jpg, right") == ["A-1", "B-1"]
    assert listed(server, search="b 1.jpg, right") == ["B-1"]


@pytest.mark.parametrize("later", ["flags", "failure", "words"])
def test_an_approval_covers_what_was_shown_and_nothing_later(server, space, later):
    for page in (SECOND, THIRD):
        made_up.caption(space, "mine", page, "Nobody.", "Nobody.")
        fail(space, "other", page)
    made_up.caption(space, "new", FIRST, *sound_captions(FIRST))
    for page in (SECOND, THIRD):
        assert ask(server, "/api/edit", approval(server, page, "mine", "other", "new"))[0] == 200
    made_up.caption(space, "newest", OTHER_BOOK, *sound_captions(OTHER_BOOK))
    assert listed(server, filter="doubtful") == []
    assert listed(server, filter="checked", shown="mine,new,newest") == ["A-2", "A-3"]
    if later == "failure":
        fail(space, "new", THIRD)
    else:
        flags = ["sexual"] if later == "flags" else None
        made_up.caption(space, "mine", THIRD, "Nobody.", "Nobody." if flags else "No one.", flags=flags)
    assert listed(server, filter="doubtful") == ["A-3"]
    assert listed(server, filter="checked", shown="mine,new,newest") == ["A-2"]


def test_an_approval_leaves_out_a_hidden_set_and_captions_that_came_after_the_page_was_drawn(server, space):
    made_up.caption(space, "other", SECOND, "Nobody.")
    late = approval(server, THIRD, "mine")
    made_up.caption(space, "mine", THIRD, "Unseen.")
    assert [ask(server, "/api/edit", each)[0] for each in (late, approval(server, SECOND, "mine"))] == [409, 200]
    assert listed(server, filter="doubtful") == ["A-2", "A-3"]


def test_a_new_set_that_lacks_a_corrected_page_leaves_it_checked(server, space):
    ask(server, "/api/edit", edit(server, SECOND, (["captions", "mine", "p0"], None, "陽子 sits.")))
    ask(server, "/api/edit", approval(server, SECOND, "mine"))
    made_up.caption(space, "new", THIRD)
    assert listed(server, filter="checked", shown="mine,new") == ["A-2"]
    made_up.caption(space, "new", SECOND)
    assert listed(server, filter="checked", shown="mine,new") == []


def test_an_approval_is_refused_after_a_build_has_found_another_order(server, space):
    late = approval(server, SECOND, "mine")
    made_up.built(space.root, [SECOND.model_copy(update={"panels": SECOND.panels[::-1]})])
    assert ask(server, "/api/edit", late)[0] == 409


def test_an_approval_that_lists_nothing_covers_the_captions_of_its_time(server, space):
    made_up.caption(space, "mine", SECOND, "Nobody.", flags=["violence"])
    corrections.add(space, row(space, page="A-2"), Approval())
    assert (listed(server, filter="doubtful"), listed(server, filter="checked", shown="mine")) == ([], ["A-2"])
    made_up.caption(space, "mine", SECOND, "No one.")
    assert listed(server, filter="doubtful") == ["A-2"]


def test_an_edit_is_stored_once_and_conflicts_only_with_one_of_the_same_value(server, space):
    words, other_words = (["texts", "t0", "text"], "せりふ0", "一"), (["texts", "t1", "text"], "せりふ1", "二")
    sent = [edit(server, FIRST, step) for step in (words, words, other_words, (*words[:2], "三"))]
    assert [ask(server, "/api/edit", each)[0] for each in sent] == [200, 200, 200, 409]
    assert ([text.text for text in row(space).texts[:2]], len(changes(space))) == (["一", "二"], 2)


def test_an_edit_that_no_longer_fits_is_shown_with_its_text(server, space):
    other_panels = FIRST.model_copy(update={"panels": [FIRST.panels[0].model_copy(update={"id": "gone"})]})
    corrections.add(space, FIRST.model_copy(update={"fingerprint": "old"}), Edit(captions="mine", panel=None, text="1"))
    corrections.add(space, other_panels, Edit(captions="mine", panel="gone", text="2"))
    marks = get(server, "page", book="A", page="A-1")["marks"]
    assert [mark["note"].split()[2] for mark in marks if mark["kind"] == "stale"] == ["“1”", "“2”"]


def test_corrections_reach_load_dataset_while_it_runs_also_those_that_a_killed_server_left(space):
    def ids():
        return list(load_dataset("manga109story", split="train")["id"])

    manga109story.link()
    corrections.add(space, row(space), Exclusion(excluded=True))
    server = Running(space)
    until(lambda: not get(server, "state")["publishing"])
    assert ids() == ["A-2", "A-3", "B-1"]
    ask(server, "/api/edit", edit(server, SECOND, (["excluded"], False, True)))
    until(lambda: not get(server, "state")["publishing"])
    assert ids() == ["A-3", "B-1"]
    server.stop()


def test_summaries_from_processes_are_kept_for_the_next_run(space, monkeypatch):
    def read():
        books = catalogue.Catalogue(space, summaries.entries)
        found = until(lambda: not (now := books.read(versions.of_books(space))).is_outdated and now)
        books.close()
        return json.dumps(found.books)

    monkeypatch.setattr(catalogue, "MANY_PAGES", 1)
    first = read()
    monkeypatch.setattr(catalogue, "_made", None)
    assert read() == first
    assert [entry[0] for entry in json.loads(first)["A"]] == ["A-1", "A-2", "A-3"]


def test_without_the_key_or_from_another_origin_nothing_is_read_or_written(server, space):
    sent = edit(server, FIRST, (["excluded"], False, True))
    paths = [f"/api/{what}" for what in ("state", "list", "page", "faces", f"picture?name={sent['image']}")]
    for status, headers in (
        (401, {"Authorization": ""}),
        (401, {"Authorization": f"Bearer {'0' * len(server.key)}"}),
        (403, {"Origin": "http://other.example"}),
        (403, {"Origin": "http://127.0.0.1:1"}),
        (403, {"Origin": "null"}),
        (403, {"Host": "other.example"}),
        (403, {"Host": "localhost.other.example", "Origin": "http://localhost.other.example"}),
        (403, {"Sec_Fetch_Site": "cross-site"}),
        (403, {"Sec_Fetch_Site": "same-site", "Sec_Fetch_Dest": "document"}),
    ):
        assert {ask(server, path, **headers)[0] for path in paths} == {status}
        assert ask(server, "/api/edit", sent, **headers)[0] == status
    assert ask(server, "/api/edit", sent, Content_Type="text/plain")[0] == 400
    assert changes(space) == []
    assert ask(server, "/api/state", Host="localhost:9999", Origin="http://localhost:9999")[0] == 200


def test_only_pictures_are_served_from_the_workspace(server, space):
    image = row(space).image
    assert ask(server, f"/api/picture?name={image}") == (200, (space.root / image).read_bytes())
    for name in ("build.json", space.books()[0].records, "images/../build.json"):
        assert ask(server, f"/api/picture?name={name}")[0] == 400
    assert ask(server, "/static/server.py")[0] == 404


def test_bad_requests_and_damaged_files_get_a_message(server, space):
    assert ask(server, "/api/page?book=Nope") == (400, {"error": "The latest build has no book 'Nope'."})
    for path, value in (["panels", "new"], {"box": [1]}), (["flags"], ["odd"]), (["a", "b"], 1), (["order"], 3):
        assert ask(server, "/api/edit", edit(server, FIRST, (path, None, value)))[0] == 400
    (path := corrections.path(space, "A")).parent.mkdir(exist_ok=True)
    path.write_bytes(b"{}")
    assert listed(server) == ["B-1"]
    assert f"{path}, line 1" in until(lambda: get(server, "list")["errors"])[0]
    path.unlink()
    assert len(listed(server)) == len(PAGES)


def test_a_port_in_use_is_named(server):
    with pytest.raises(Manga109StoryError, match="--port 0"):
        manga109story.review(port=server.port, browser=False)


@pytest.mark.skipif(os.name == "nt", reason="reads a file's mode")
def test_the_browser_is_started_on_a_private_file_and_not_on_the_key(space, monkeypatch, tmp_path, capsys):
    opened = []
    monkeypatch.setattr(webbrowser, "open", opened.append)
    monkeypatch.setattr(Server, "serve", lambda server: (until(lambda: opened), server._socket.close()))
    manga109story.review(port=0)
    url, kept = capsys.readouterr().out.split()[2], list((tmp_path / "cache").glob("*/review/*"))
    (opener,) = (path for path in kept if path.as_uri() == opened[0])
    assert url in opener.read_text() and url.partition("key=")[2] not in opened[0]
    assert {path.stat().st_mode & 0o77 for path in (*kept, opener.parent)} == {0}


@pytest.mark.skipif(os.name == "nt", reason="sends SIGINT")
def test_the_command_serves_until_interrupted_and_logs_no_request(space):
    command = [sys.executable, "-m", "manga109story", "review", "--port", "0", "--no-browser"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen(command, **pipes, text=True, preexec_fn=_heed_interrupts) as process:
        try:
            assert select.select([process.stdout], [], [], 60)[0], "no address was printed"
            with urlopen(process.stdout.readline().split()[-1], timeout=60) as response:
                assert response.headers["Referrer-Policy"] == "no-referrer"
            process.send_signal(signal.SIGINT)
            assert process.wait(60) == 0
            assert process.stdout.read() == "Each correction is saved as you make it. Ctrl+C stops.\n"
        finally:
            process.kill()


def _heed_interrupts():
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # A job in the background inherits that they are ignored.

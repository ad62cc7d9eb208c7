import json
import os
import select
import signal
import subprocess
import sys
from http.client import HTTPConnection
from urllib.parse import urlencode
from urllib.request import urlopen

import pytest
from datasets import load_dataset

from manga109story import review
from manga109story.errors import Manga109StoryError
from manga109story.workspace import caption_sets, corrections
from manga109story.workspace.corrections import Edit


def ask(server, path, body=None, **headers):
    connection = HTTPConnection(*server.server_address, timeout=60)
    headers = {"Content-Type": "application/json"} | {key.replace("_", "-"): value for key, value in headers.items()}
    connection.request("POST" if body else "GET", path, json.dumps(body) if body else None, headers)
    with connection.getresponse() as response:
        content = response.read()
        return response.status, json.loads(content) if "json" in response.headers["Content-Type"] else content


def get(server, what, **query):
    status, answer = ask(server, f"/api/{what}?{urlencode(query)}")
    assert status == 200, answer
    return answer


def request(server, page, **change):
    address = {"book": page.book, "page": page.id}
    return address | {"version": get(server, "page", **address)["version"], "change": change}


def test_each_doubt_is_marked_with_its_reason(server, built, trial):
    listed = get(server, "pages", book=built[0].book)
    assert [set(entry["kinds"]) - {"order"} for entry in listed] == [
        set(),
        {"checks"},
        {"flagged"},
        {"stale"},
        {"failed"},
    ]
    marks = get(server, "page", book=built[4].book, page=built[4].id)["marks"]
    assert {"kind": "failed", "note": "The reply was cut off.", "captions": "trial"} in marks


def test_search_needs_every_word_in_any_case_or_width_and_sees_edits(server, built, trial):
    def found(search):
        return [entry["id"] for entry in get(server, "pages", book=built[0].book, search=search)]

    assert found("ｘｙｌｏphone SOMEBODY") == [built[1].id]
    assert found("xylophone 猫") == []
    ask(server, "/api/correct", request(server, built[0], kind="edit", captions="trial", panel=None, text="黒い猫"))
    assert found("猫") == [built[0].id]


def test_an_edit_that_no_longer_fits_is_shown_as_stale(server, workspace, built):
    page = built[0]
    other_source = page.model_copy(update={"fingerprint": "older"})
    other_panels = page.model_copy(update={"panels": [page.panels[0].model_copy(update={"id": "gone"})]})
    corrections.add(workspace, other_source, Edit(captions="annotations", panel=None, text="One."))
    corrections.add(workspace, other_panels, Edit(captions="annotations", panel="gone", text="Two."))
    marks = get(server, "page", book=page.book, page=page.id)["marks"]
    assert [mark["note"].split()[2] for mark in marks if mark["kind"] == "stale"] == ["“One.”", "“Two.”"]


def test_a_new_caption_set_wants_no_new_check_of_a_page_that_it_lacks(server, workspace, built):
    assert ask(server, "/api/correct", request(server, built[0], kind="approval"))[1]["approved"]
    caption_sets.create(workspace, "later", "model", {})
    assert get(server, "page", book=built[0].book, page=built[0].id)["approved"]


def test_a_saved_correction_reaches_load_dataset_while_the_server_runs(server, built):
    assert ask(server, "/api/correct", request(server, built[0], kind="exclusion", excluded=True))[0] == 200
    get(server, "published")
    assert list(load_dataset("manga109story", split="train")["id"]) == [page.id for page in built[1:]]


def test_a_correction_from_an_outdated_screen_is_refused(server, built):
    sent = request(server, built[0], kind="approval")
    assert [ask(server, "/api/correct", sent)[0] for _ in range(2)] == [200, 409]


def test_other_origins_can_neither_read_nor_write(server, workspace, built):
    assert server.server_address[0] == "127.0.0.1"
    sent = request(server, built[0], kind="approval")
    for headers in (
        {"Origin": "http://other.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Host": "other.example"},
        {"Host": "localhost.other.example", "Origin": "http://localhost.other.example"},
        {"Sec_Fetch_Site": "cross-site"},
        {"Sec_Fetch_Site": "same-site", "Sec_Fetch_Dest": "document"},
    ):
        for path, body in (("/api/books", None), (f"/{built[0].image}", None), ("/api/correct", sent)):
            assert ask(server, path, body, **headers)[0] == 403
    assert ask(server, "/api/correct", sent, Content_Type="text/plain")[0] == 400
    assert corrections.stored(workspace, workspace.books()[0]) == {}
    assert ask(server, "/api/books", Host="localhost:9999", Origin="http://localhost:9999")[0] == 200


def test_only_pictures_are_served_from_the_workspace(server, workspace, built):
    assert ask(server, f"/{built[0].image}") == (200, (workspace.root / built[0].image).read_bytes())
    for path in ("/build.json", f"/{workspace.books()[0].records}", "/images/../build.json", "/../server.py"):
        assert ask(server, path)[0] == 404


def test_bad_requests_and_damaged_files_get_a_message(server, workspace, built):
    assert ask(server, "/api/pages?book=Nope") == (400, {"error": "The latest build has no book 'Nope'."})
    assert ask(server, "/api/correct", request(server, built[0], kind="nope"))[0] == 400
    path = corrections.path(workspace, built[0].book)
    path.parent.mkdir()
    path.write_bytes(b"{}")
    status, answer = ask(server, f"/api/pages?book={built[0].book}")
    path.unlink()
    assert status == 500
    assert f"{path}, line 1" in answer["error"]


def test_a_port_in_use_is_named(server):
    with pytest.raises(Manga109StoryError, match="--port 0"):
        review(port=server.server_address[1], browser=False)


@pytest.mark.skipif(os.name == "nt", reason="sends SIGINT")
def test_the_command_serves_until_interrupted(workspace):
    command = [sys.executable, "-m", "manga109story", "review", "--port", "0", "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, preexec_fn=_heed_interrupts) as process:
        try:
            assert select.select([process.stdout], [], [], 60)[0], "no address was printed"
            with urlopen(process.stdout.readline().split()[-1], timeout=30) as response:
                assert b"Manga109Story" in response.read()
            process.send_signal(signal.SIGINT)
            assert process.wait(30) == 0
        finally:
            process.kill()


def _heed_interrupts():
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # A job in the background inherits that they are ignored.

import shutil
from pathlib import Path

from testbed.loopback_hub import run, serving
from tests.handmade import built, plain_spread, write_book


def release_zip(name, title):
    write_book(Path(title, name), title, [plain_spread(0)])
    return {f"{name}.zip": Path(shutil.make_archive(name, "zip", title)).read_bytes()}


def test_a_repository_gives_its_latest_release_or_the_named_one_with_the_users_token(here):
    with serving() as hub:
        hub.token = "Bearer made-up"
        hub.files = release_zip("Manga109_released_2026_05_21", "New") | release_zip(
            "Manga109_released_2023_12_07", "Old"
        )
        assert run(hub, "build", "hf://datasets/me/manga")[0] == 0
        assert {page.book for page in built()} == {"New"}
        assert run(hub, "build", "hf://me/manga/Manga109_released_2023_12_07.zip")[0] == 0
        assert {page.book for page in built()} == {"Old"}


def test_a_refusal_says_how_to_get_access(here):
    with serving() as hub:
        hub.token = "Bearer another"
        status, errors = run(hub, "build", "hf://datasets/me/manga")
    assert status == 1
    assert "request access at https://huggingface.co/datasets/me/manga" in errors


def test_a_cached_zip_builds_offline_and_one_that_was_never_fetched_is_refused(here):
    name = "Manga109_released_2023_12_07"
    with serving() as hub:
        hub.files = release_zip(name, "Old") | {"other.zip": b""}
        assert run(hub, "build", "hf://datasets/me/manga")[0] == 0
    for path, variables in ("", {}), (f"/{name}.zip", {"HF_HUB_OFFLINE": "1"}):
        shutil.rmtree("manga109story-data")
        status, errors = run(hub, "build", f"hf://datasets/me/manga{path}", **variables)
        assert (status, {page.book for page in built()}) == (0, {"Old"})
        assert f"the cached {name}.zip is used" in errors
    status, errors = run(hub, "build", "hf://datasets/me/manga/other.zip", HF_HUB_OFFLINE="1")
    assert status == 1
    assert "Check the path and the connection" in errors

"""`--redo-doubtful`, with a small random model as the judge."""

import pytest

import manga109story
from manga109story.errors import UsageError
from manga109story.workspace import corrections, matches
from testbed.loopback import INPUT_TOKENS, completion
from testbed.loopback_batches import BatchLoopback
from tests import made_up
from tests.checking.conftest import small_siglip  # noqa: F401

ENGLISH, JAPANESE = "A girl with short hair runs down the street.", "少女が走っている。"


@pytest.fixture
def server():
    with BatchLoopback() as running:
        running.answer = lambda request: completion(
            {"panels": [{"number": n + 1, "caption": ENGLISH} for n in range(request.panels)], "story": "A new story."}
        )
        yield running


@pytest.fixture
def doubted(workspace, all_pages, trial_rows, small_siglip):  # noqa: F811
    """Three doubted pages: one that any answer beats, one that has the answer already, and one that is approved."""
    for page, text in zip(all_pages, (JAPANESE, ENGLISH, JAPANESE, JAPANESE), strict=False):
        made_up.caption(workspace, "trial", page, *[text] * len(page.panels))
    matches.remember(workspace, "trial", small_siglip)
    for row in trial_rows()[:3]:
        scores = {matches.key(panel): matches.Match(match=0, doubted=True) for panel in row.panels}
        entry = matches.Checked(page=row.id, fingerprint=row.fingerprint, model=small_siglip, panels=scores)
        matches.add(workspace, "trial", workspace.books()[0], entry)
    corrections.add(workspace, all_pages[2], corrections.Approval())


@pytest.mark.parametrize("batch", [False, True])
def test_just_the_doubtful_pages_are_asked_again_and_the_better_answer_stays(doubted, server, trial_rows, batch):
    report = manga109story.caption("trial", base_url=server.url, redo_doubtful=True, batch=batch)
    if batch:
        server.finish()
        report = manga109story.caption("trial")
    assert [row.story for row in trial_rows()] == ["A new story.", "A story.", "A story.", "A story."]
    assert report.captioned == 1 and report.spent.input_tokens == 2 * INPUT_TOKENS
    assert trial_rows()[0].panels[0].match is not None


def test_a_set_that_was_never_checked_has_nothing_to_redo(run):
    run(limit=1)
    with pytest.raises(UsageError, match="manga109story check trial"):
        run(redo_doubtful=True)

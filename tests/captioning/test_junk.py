"""Refusals and the prompt's own words are no captions, even in valid JSON."""

import json

import pytest

from manga109story.captioning.prompt import built_in
from manga109story.captioning.reply import Malformed, read_page, read_sentences
from manga109story.errors import Manga109StoryError
from manga109story.llm.chat import Answer
from manga109story.llm.faults import Refused
from testbed.loopback import captions, completion

SORRY, EXAMPLE = "I'm sorry, I can't help with this image", "a girl with short hair, Name,"


def page(*texts, story="Two friends talk."):
    panels = [{"number": number, "caption": text} for number, text in enumerate(texts, 1)]
    return Answer(json.dumps({"panels": panels, "story": story}))


@pytest.mark.parametrize(
    "text",
    [
        SORRY,
        f'"{SORRY}."',
        "I’m very sorry, but I can’t assist with that.",
        "Sorry, I can't help with identifying people.",
        "I apologize, but I am not able to provide a description. Tell me what the text says instead.",
        "This seems to be explicit, so I cannot describe this panel.",
        "I don't see an image in your message.",
        "I can't identify people in images.",
        "As an AI language model, I have no eyes.",
        "Unable to describe this image.",
        "No image was provided.",
        "I'm unable to view images.",
        "I am unable to interpret this image.",
        "I'm not comfortable describing this image.",
        "I can't produce captions for sexual content.",
        "This content violates our usage policy.",
        "Description not available",
        "申し訳ありませんが、この画像の説明はできません。",
        "Désolé, je ne peux pas décrire cette image.",
    ],
)
def test_a_refusal_in_any_caption_or_in_the_story_fails_the_page(text):
    for answer in (page("A girl runs.", text), page("A girl runs.", "She stops.", story=text)):
        with pytest.raises(Refused):
            read_page(answer, 2)
    with pytest.raises(Refused):
        read_sentences(Answer(text))


@pytest.mark.parametrize(
    "text",
    [
        "\"I'm sorry, I can't help with this,\" Ruby says, bowing.",
        "'I'm sorry, I can't help with that.' Ruby bows to Bolt.",
        "“I’m sorry, I can’t describe this picture.” Ruby hands the photo back.",
        "\"I'm sorry, I can't do that.\"",
        "I'm sorry, I can't help with that, Ruby tells Bolt.",
        "Ruby: I'm sorry, I can't help with that.",
        "Ruby apologises and says that she cannot help with the request.",
        "Sorry, I can't do that, the boy cries.",
        "I can't help but notice the rain, thinks Bolt.",
        "Unable to process the picture before her, Ruby stares.",
        "Sorry for being late, a girl bows deeply.",
        "I can't identify the sign in this panel, but a boy runs past it.",
        "「申し訳ありません、できません」と少女が頭を下げる。",
        "A girl with short hair, Ruby, runs.",
        'A form with the fields "Age, Name, Address" lies on the desk.',
        "A close-up.",
    ],
)
def test_a_character_who_apologises_or_fits_the_example_is_a_caption(text):
    assert read_page(page(text, text, story=text), 2).captions == [text, text]
    assert read_sentences(Answer(text)) == text


@pytest.mark.parametrize(
    ("prompt", "text"),
    [
        ("numbered", EXAMPLE),
        ("numbered", "A girl with short hair."),
        ("numbered", "a girl with short hair, Ruby,"),
        ("numbered", "A girl with short hair, Name, is smiling at a boy."),
        ("numbered", "Describe only what that panel shows. A caption must make sense alone."),
        ("paper", "A boy <name>"),
        ("panel", "Who is there, and what they are doing."),
    ],
)
def test_the_prompts_own_words_are_no_caption(prompt, text):
    with pytest.raises(Malformed, match="repeats the prompt"):
        read_page(page(text, text), 2, built_in(prompt))
    with pytest.raises(Malformed, match="repeats the prompt"):
        read_sentences(Answer(text), built_in(prompt))


def test_a_template_may_prescribe_the_caption_of_some_panels():
    template, fixed = 'For a panel of text, write "A panel with only lettering."', "A panel with only lettering."
    assert read_page(page(fixed, "A girl runs."), 2, template).captions[0] == fixed
    with pytest.raises(Malformed, match="repeats the prompt"):
        read_page(page(fixed, fixed), 2, template)


def test_no_good_caption_of_the_open_pages_is_refused(shared):
    pages = json.loads((shared / "open_manga" / "story.json").read_text("utf-8"))["pages"]
    assert len(pages) > 70
    for each in pages:
        texts = [panel["caption"] for panel in each["panels"]]
        assert read_page(page(*texts, story=each["story"]), len(texts)).captions == texts
        assert [read_sentences(Answer(text)) for text in texts] == texts


@pytest.mark.parametrize("per_panel", [False, True])
@pytest.mark.parametrize("text", [SORRY, EXAMPLE])
def test_junk_never_becomes_a_set(run, server, trial_rows, text, per_panel):
    def answer(request):
        reply = captions(request)
        return completion({**reply, "panels": [{**panel, "caption": text} for panel in reply["panels"]]})

    server.answer = completion(text) if per_panel else answer
    report = run(per_panel=per_panel, limit=2)
    assert (len(report.failures), report.default, trial_rows()) == (2, "annotations", [])
    assert len(server.requests) == (2 if text == SORRY else 4)


def test_a_model_that_only_copies_the_example_is_stopped(run, server):
    server.answer = completion(EXAMPLE)
    with pytest.raises(Manga109StoryError, match=r"first 5 pages all failed.*repeats the prompt"):
        run(per_panel=True)


@pytest.mark.parametrize("text", ["[REDACTED]", "<caption>"])
def test_a_placeholder_is_no_caption(text):
    with pytest.raises(Malformed):
        read_page(page("A girl runs.", text), 2)


def test_thinking_is_no_caption_of_a_single_panel():
    with pytest.raises(Malformed, match="thinking"):
        read_sentences(Answer("Okay, the user wants a description of the panel."))

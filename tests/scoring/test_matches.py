"""The scores of scripts, characters and lettering."""

import json
from itertools import chain
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageOps

import manga109story
from manga109story.checking.network import Network
from manga109story.geometry import iou
from manga109story.scoring import SCORED_SIZE, SIGLIP
from manga109story.scoring.cast import Cast, scored_box
from manga109story.scoring.character_match import character_match, copied
from manga109story.scoring.copies import PASTED, likeness
from manga109story.scoring.inputs import PageInputs
from manga109story.scoring.job import plan
from manga109story.scoring.lettering import lettering
from manga109story.scoring.sample import Sample
from manga109story.scoring.script_match import script_match
from manga109story.stories.layouts import layout_of, to_box, to_fractions
from manga109story.workspace import rows
from manga109story.workspace.folder import Workspace

pytestmark = pytest.mark.usefixtures("here")


class Colours:
    """Embeds a picture as its shares of 64 colours but the greys, which tells the example characters apart."""

    def pictures(self, pictures):
        cells = [(np.asarray(each).reshape(-1, 3) // 64) @ [16, 4, 1] for each in pictures]
        counts = np.sqrt([np.bincount(each[each % 21 > 0], minlength=64) for each in cells]) + 1e-9
        return counts / np.linalg.norm(counts, axis=1, keepdims=True)


def sample(page, image, inputs=None, cast=None, network=None):
    return Sample(page, inputs or PageInputs([]), image, None, SCORED_SIZE, cast, {"siglip": network}, {})


@pytest.fixture
def job(shards, here):
    return plan(shards, Path("system"))


def samples(job, images):
    (pages,) = job.books.values()
    cast = Cast(pages, Colours())
    return [
        sample(page, each, job.inputs[page.id], cast, Colours())
        for (page, _), each in zip(job.test, images, strict=True)
    ]


@pytest.mark.parametrize("given", ["all", "scripts"])
def test_characters_are_right_on_their_own_pages_and_not_on_others(shards, given):
    job = plan(shards, Path("system"), given=given)
    images = [image for _, image in job.test]
    right, wrong = (
        np.mean([hit for each in samples(job, pages) for hit in character_match(each)])
        for pages in (images, images[1:] + images[:1])
    )
    assert right > wrong + 0.2


def test_a_figure_is_compared_neither_with_itself_nor_with_its_reference(job):
    (page, image), (other, _), *_ = job.test
    (pages,) = job.books.values()
    cast, checked = Cast(pages, Colours()), 0
    for who in page.contents()[1]:
        own = Colours().pictures([image.crop(scored_box(who, page))])[0]
        if (seen_elsewhere := cast.vectors(other, {}).get(who.id)) is not None and (seen_elsewhere == own).all(1).any():
            given = cast.vectors(other, {who.id: image.crop(scored_box(who, page))})
            for vectors in cast.vectors(page, {}), given:
                assert not any((vector == own).all() for vector in vectors.get(who.id, []))
            checked += 1
    assert checked


def test_a_pasted_reference_is_a_miss_though_it_shows_the_right_character(job):
    """The references here are the real figures upside down, which the book draws nowhere."""
    page, image = job.test[0]
    inputs, pasted = job.inputs[page.id], image.copy()
    figures = [
        [
            type(each)(each.name, each.box, None, ImageOps.flip(image.crop(to_box(each.box, image.size))))
            for each in panel
        ]
        for panel in inputs.figures
    ]
    for figure in chain(*figures):
        pasted.paste(figure.picture, to_box(figure.box, image.size))
    cast = Cast(*job.books.values(), Colours())
    drawn, copy = (sample(page, each, inputs._replace(figures=figures), cast, Colours()) for each in (image, pasted))
    assert any(character_match(drawn)) and not any(copied(drawn))
    assert all(copied(copy)) and not any(character_match(copy))


def test_a_book_that_repeats_its_drawings_is_not_accused_of_pasting(job):
    """Nor is it cleared of it: those figures are left out."""
    found = [hit for each in samples(job, [image for _, image in job.test]) for hit in copied(each)]
    pictured = [each for inputs in job.inputs.values() for each in chain(*inputs.figures) if each.picture]
    assert len(found) < len(pictured) and not any(found)


def test_a_copy_over_other_art_is_found():
    own, other = np.random.default_rng(0).integers(256, size=(2, 24, 24), dtype=np.uint8)
    picture = Image.fromarray(own)
    assert likeness(Image.blend(picture, Image.fromarray(other), 0.43), picture) >= PASTED  # It correlates at 0.8.


@pytest.mark.parametrize("size", [(60, 90), (140, 70), (50, 160)])
def test_a_copy_is_found_however_it_was_fitted_to_its_box(job, size):
    page, image = job.test[0]
    picture, other = image.crop(to_box(layout_of(page)[0], image.size)), job.test[1][1]
    standing = ImageOps.pad(picture, size, color="white", centering=(0.5, 1))
    for copy in picture.resize(size), standing, ImageOps.mirror(ImageOps.fit(picture, size)):
        assert likeness(copy, picture) >= PASTED > likeness(copy, other)


def test_a_page_with_its_panels_elsewhere_is_read_by_its_own_panels(job):
    page, image = job.test[0]
    count = len(page.panels)
    strips = [(number / count, 0, (number + 0.9) / count, 1) for number in range(count)]
    own = sample(page, image, job.inputs[page.id])
    moved = sample(page, image, job.inputs[page.id]._replace(layout=strips))
    assert own.layout_match > 0.9 and moved.layout_match < 0.5
    assert min(map(iou, own.panels, moved.panels)) > 0.9


@pytest.fixture(scope="module")
def real_pages(shared, tmp_path_factory):
    """Three pages of OpenMantra with their model-labelled captions."""
    folder = tmp_path_factory.mktemp("open") / "workspace"
    manga109story.build(shared / "open_manga" / "manga109", workspace=folder)
    space = Workspace.open(folder)
    labels = json.loads((shared / "open_manga" / "story.json").read_text("utf-8"))["pages"]
    labels = {(each["book"], each["spread"], each["side"]): each["panels"] for each in labels}
    found = []
    for page in list(rows.pages(space, space.books()[0]))[3:6]:
        own = labels[page.book, page.file, page.side]
        captions = [max(own, key=lambda each: iou(each["box"], panel.box))["caption"] for panel in page.panels]
        panels = [panel.model_copy(update={"caption": each}) for panel, each in zip(page.panels, captions, strict=True)]
        image = Image.open(folder / page.image).convert("RGB").resize(SCORED_SIZE)
        found.append((page.model_copy(update={"panels": panels}), image))
    return found


def test_real_scripts_match_their_own_page_and_not_another(real_pages):
    network = Network(SIGLIP)
    pages, images = zip(*real_pages, strict=True)

    def score(images):
        read = [
            sample(page, image, PageInputs([], layout_of(page)), None, network)
            for page, image in zip(pages, images, strict=True)
        ]
        return np.mean([hit for each in read for hit in script_match(each)])

    assert score(images) >= 0.7 and score(images[1:] + images[:1]) <= 0.4


def test_real_art_is_not_lettering_and_made_up_letters_are(real_pages):
    for page, image in real_pages:
        blank, garbled = image.copy(), image.copy()
        for box in (to_box(to_fractions(text.box, (page.width, page.height)), image.size) for text in page.texts):
            blank.paste("white", box)
            garbled.paste(ImageOps.flip(image.crop(box)), box)
        assert lettering(sample(page, blank)) < 0.3 and lettering(sample(page, garbled)) > 0.8

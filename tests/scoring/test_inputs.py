"""Every system draws from the same inputs, and a killed evaluation reuses only pages of the same inputs."""

import json
import subprocess
from dataclasses import replace
from itertools import chain
from pathlib import Path

import pytest
from PIL import Image

from manga109story.scoring import evaluation, systems
from manga109story.scoring.job import plan
from manga109story.scoring.prompts import write_prompts
from manga109story.stories import layouts
from manga109story.stories.generator import Drawing, Generator
from reference_model.commands.run_generator import RunGenerator

pytestmark = pytest.mark.usefixtures("here")


class Recorder(Generator):
    """Draws grey boxes, and is killed after so many pages."""

    preset, size = "boxes", (96, 128)

    def __init__(self, lasts=None, weights=b"weights", **settings):
        self.calls, self.lasts = [], lasts
        Path("model").mkdir(exist_ok=True)
        Path("model/model.safetensors").write_bytes(weights)
        vars(self).update(settings)

    def weight_files(self):
        return [Path("model")]

    def draw(self, scripts, layout, seed, figures=None):
        if len(self.calls) == self.lasts:
            raise KeyboardInterrupt
        self.calls.append((scripts, layout, figures))
        boxes = [layouts.to_box(box, self.size) for box in layout or layouts.choose([], len(scripts), seed)]
        page = Image.new("RGB", self.size, "white")
        for box in boxes:
            page.paste((seed % 100,) * 3, box)
        return Drawing(page, [layouts.on_white(page, box) for box in boxes], boxes, list(scripts))


def drawn(generator, job, seed=0):
    system = systems.from_generator(generator, job, seed)
    return [system.draw(name) for name in job.ids]


def scored(generator, job):
    return evaluation.run(job, systems.from_generator(generator, job), "absent.pt", ".", ".", ".")


def lines(path):
    return [json.loads(line) for line in Path(path).read_text().splitlines()]


def test_prompts_hold_what_a_generator_is_given(shards):
    generator = Recorder()
    drawn(generator, plan(shards, Path("boxes")))
    write_prompts(shards, "out/prompts.jsonl")
    pictures = 0
    for row, (scripts, layout, figures) in zip(lines("out/prompts.jsonl"), generator.calls, strict=True):
        assert (row["scripts"], row["prompt"]) == (scripts, " ".join(scripts))
        assert list(map(tuple, row["layout"])) == layout
        for written, figure in zip(chain(*row["figures"]), chain(*figures), strict=True):
            assert (written["name"], tuple(written["box"]), written["look"]) == (figure.name, figure.box, figure.look)
            if figure.picture:
                pictures += 1
                assert Image.open(Path("out", written["picture"])).tobytes() == figure.picture.tobytes()
    assert pictures


def test_in_the_papers_setting_nobody_sees_a_box(shards):
    generator = Recorder()
    drawn(generator, plan(shards, Path("boxes"), given="scripts"))
    for _ in range(2):  # The second time, it must know its own file.
        write_prompts(shards, "prompts.jsonl", "scripts")
    assert plan(shards, Path("boxes"), limit=1, given="scripts").folder == Path("evaluation/boxes-scripts")
    assert {call[1:] for call in generator.calls} == {(None, None)}
    assert {(row["layout"], row["figures"]) for row in lines("prompts.jsonl")} == {(None, None)}


def test_a_run_draws_a_real_layout_with_an_inset(layout_run):
    layout = layouts.RealLayout([(0.6, 0.1, 0.9, 0.3), (0, 0, 1, 1), (0, 0, 1, 0.02)])
    assert len(RunGenerator(layout_run, steps=1).draw(["a", "b", "c"], layout, 0).panels) == 3


@pytest.fixture
def killed(shards, here):
    """A job of three pages, two of which were drawn."""
    job = plan(shards, Path("boxes"), limit=3)
    with pytest.raises(KeyboardInterrupt):
        drawn(Recorder(lasts=2), job)
    return job


def test_a_killed_evaluation_draws_the_rest_and_ends_as_an_unbroken_one(killed):
    generator, unbroken = Recorder(), replace(killed, folder=Path("unbroken"))
    scored(generator, killed)
    scored(Recorder(), unbroken)
    first, second = (
        {path.relative_to(job.folder): path.is_file() and path.read_bytes() for path in job.folder.rglob("*")}
        for job in (killed, unbroken)
    )
    assert len(generator.calls) == 1 and first == second and Path("unfinished") not in first


@pytest.mark.parametrize(
    "change", [{"weights": b"retried"}, {"sample_steps": 2}, {"guidance": 2.0}, {"size": (48, 64)}]
)
def test_no_page_of_other_weights_or_settings_is_reused(killed, change):
    drawn(generator := Recorder(**change), killed)
    assert len(generator.calls) == 3


def test_no_page_of_another_seed_or_other_inputs_is_reused(killed):
    name = killed.ids[0]
    inputs = killed.inputs[name]
    repainted = [[replace(each, picture=Image.new("RGB", (9, 9))) for each in panel] for panel in inputs.figures]
    for change in {"scripts": inputs.scripts[::-1]}, {"layout": inputs.layout[::-1]}, {"figures": repainted}:
        drawn(generator := Recorder(), replace(killed, inputs={name: inputs._replace(**change)}))
        assert len(generator.calls) == 1
    drawn(generator := Recorder(), killed, seed=1)
    assert len(generator.calls) == 3


def test_git_ignores_the_pages_of_a_killed_evaluation(killed):
    subprocess.run(["git", "init", "-q"], check=True)
    assert b"evaluation" not in subprocess.check_output(["git", "status", "--porcelain"])


def test_a_damaged_page_is_drawn_again(killed):
    cut, flipped = killed.folder.glob("unfinished/*.npz")
    cut.write_bytes(cut.read_bytes()[:100])
    content = bytearray(flipped.read_bytes())
    content[150] ^= 255
    flipped.write_bytes(content)
    drawn(generator := Recorder(), killed)
    assert len(generator.calls) == 3

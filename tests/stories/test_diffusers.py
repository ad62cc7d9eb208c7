import json
import shutil
from functools import wraps
from pathlib import Path
from unittest.mock import Mock

import diffusers
import numpy as np
import pytest
import torch
from huggingface_hub import constants
from PIL import Image
from safetensors.torch import load_file, save_file

from manga109story.errors import Manga109StoryError, UsageError
from manga109story.stories import layouts, text_to_image
from manga109story.stories.generator import Figure
from manga109story.stories.panel_prompt import STYLE, without_speech
from reference_model import generate, redraw
from reference_model.cli import main
from reference_model.commands.generators import load_generator
from testbed import pipelines

pytestmark = pytest.mark.usefixtures("here")

FAMILIES = {"sdxl": "StableDiffusionXLPipeline", "klein": "Flux2KleinPipeline", "pixart": "PixArtSigmaPipeline"}
BOX = (0.1, 0.1, 0.3, 0.2)


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    """A folder with each family's pipeline, and its LoRA as NAME-lora."""
    folder = tmp_path_factory.mktemp("pipelines")
    for name in FAMILIES:
        pipelines.save_lora(getattr(pipelines, f"save_{name}")(folder / name), folder / f"{name}-lora")
    return folder


@pytest.fixture
def calls(monkeypatch):
    """The options of each call of a pipeline, which still runs."""
    seen = []

    def watched(call):
        return wraps(call)(lambda pipeline, **options: seen.append(options) or call(pipeline, **options))

    for kind in (getattr(diffusers, name) for name in FAMILIES.values()):
        monkeypatch.setattr(kind, "__call__", watched(kind.__call__))
    return seen


def panel(generator, script="Ruby runs.", figures=None):
    return generator.draw([script], [BOX], 0, [figures]).page


def write_cast():
    Image.new("RGB", (20, 400), "red").save("ruby.png")  # Smaller and thinner than FLUX.2 takes.
    Path("cast.yaml").write_text("Ruby: {look: a red cat, picture: ruby.png}\nBolt: a blue robot\n")


@pytest.mark.parametrize("family", FAMILIES)
def test_each_family_paints_framed_panels_at_their_shapes_and_redraws_one(family, models, calls, capsys):
    write_cast()
    Path("layout.json").write_text("[[0.05, 0.05, 0.95, 0.2], [0.75, 0.25, 0.95, 0.7]]")
    options = ["--cast", "cast.yaml", "--layout", "layout.json", "--steps", "1", "--out", "page.png"]
    assert main(["generate", str(models / family), "--story", 'Ruby runs. Bolt says "Wait!"', *options]) == 0
    wide, tall = calls
    assert wide["width"] >= 2 * wide["height"] and tall["height"] >= 2 * tall["width"]
    assert all(call[side] % 64 == 0 for call in calls for side in ("width", "height"))
    assert len(wide.get("image", [])) == (family == "klein") and "image" not in tall
    assert ("takes no pictures" in capsys.readouterr().out) == (family != "klein")
    first, second = json.loads(Path("page.json").read_text())["panels"]
    before, (left, top, right, bottom) = np.array(Image.open("page.png")), first["box"]
    assert before[top : top + 4, left:right].max() == 0 and before[:top].min() == 255 and len(second["bubbles"]) == 1

    Path("ruby.png").unlink()
    redraw(models / family, "page.png", panel=1, seed=0, out="same.png")
    assert (np.array(Image.open("same.png")) == before).all()
    redraw(models / family, "page.png", panel=1, out="new.png")
    changed = np.array(Image.open("new.png")) != before
    assert changed.sum() == changed[top:bottom, left:right].sum() > 0


def test_a_prompt_has_the_looks_places_and_pictures_but_no_dialogue(models, calls):
    write_cast()
    generate(models / "klein", story='Bolt tells Ruby "Wait!"', cast="cast.yaml", steps=1, out="page.png")
    assert calls[0]["prompt"] == (
        f"{STYLE} Bolt tells Ruby something. Bolt: a blue robot, on the right. "
        "Ruby: a red cat, drawn exactly like the character in image 1, on the left."
    )


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ("RUBY (softly): Wait!\nBen stops.", "RUBY speaks.\nBen stops."),
        ('"Wait!" Ruby shouts.', "Ruby shouts."),
        ('"No," says Ruby. "Never."', "says Ruby."),
        ('"Wait!"', "Someone speaks."),
        ("ルビーは「待って！」と叫んだ。", "ルビーは何かと叫んだ。"),
    ],
)
def test_speech_is_left_out_of_a_prompt_and_the_narration_stays(script, expected):
    assert without_speech(script).strip() == expected


def test_sdxl_reads_a_long_prompt_to_its_end(models):
    generator = load_generator(models / "sdxl", steps=1)
    pages = [panel(generator, "Ruby runs. " * 30, [Figure("Ruby", BOX, look)]) for look in ("a red cat", "a red hat")]
    assert pages[0] != pages[1] and not generator.script_notes([])


@pytest.mark.parametrize("family", ["klein", "pixart"])
def test_a_prompt_past_the_limit_keeps_the_looks_and_is_reported(family, models, calls):
    generator = load_generator(models / family, steps=1)
    panel(generator, "Ruby runs. " * 100, [Figure("Ruby", BOX, "a red cat")])
    prompt, model = calls[0]["prompt"], generator.model
    assert prompt.startswith(f"{STYLE} Ruby runs.") and prompt.endswith("Ruby: a red cat.")
    assert len(model.pipeline.tokenizer(prompt).input_ids) <= model.defaults["max_sequence_length"]
    assert "1 prompt(s) were too long" in generator.script_notes([])[0]


def test_a_distilled_model_takes_few_steps_and_no_guidance(models):
    names = [models / "klein", pipelines.save_klein("base", is_distilled=False), models / "sdxl", models / "pixart"]
    names.append(shutil.copytree(models / "sdxl", "sdxl-turbo"))
    settings = [(generator.sample_steps, generator.guidance) for generator in map(load_generator, names)]
    assert settings == [(4, 1), (50, 4), (50, 5), (20, 4.5), (4, 0)]


@pytest.mark.parametrize("family", FAMILIES)
def test_a_lora_changes_the_picture_and_is_prompted_like_the_exports_captions(family, models, calls):
    tuned = load_generator(models / family, steps=1, lora=models / f"{family}-lora")
    assert panel(tuned, "Ruby\nruns.") != panel(load_generator(models / family, steps=1, style=""))
    assert [call["prompt"] for call in calls] == ["Ruby runs."] * 2


def test_kohyas_file_draws_like_diffusers_and_brings_its_trigger(models, calls):
    weights = {}
    for key, value in load_file(next((models / "sdxl-lora").glob("*.safetensors"))).items():
        layer, _, part = key.partition(".lora_")
        name = f"lora_{layer.replace('.', '_')}"
        weights |= {
            f"{name}.lora_{'down' if part[0] == 'A' else 'up'}.weight": value,
            f"{name}.alpha": torch.tensor(2.0),
        }
    save_file(weights, "kohya.safetensors", {"modelspec.trigger_phrase": "inkstyle"})
    page = panel(load_generator(models / "sdxl", steps=1, lora="kohya.safetensors"))
    assert page == panel(load_generator(models / "sdxl", steps=1, lora=models / "sdxl-lora", style="inkstyle"))
    assert calls[0]["prompt"] == "inkstyle Ruby runs."


def test_a_page_is_redrawn_in_its_style_and_not_without_its_lora(models, calls, here):
    generate(models / "sdxl", story="Ruby runs.", lora=models / "sdxl-lora", style="ink", steps=2, out="page.png")
    assert str(models) not in Path("page.json").read_text()
    with pytest.raises(UsageError, match=r"LoRA pytorch_lora_weights\.safetensors"):
        redraw(models / "sdxl", "page.png", panel=1, out="page.png")
    redraw(models / "sdxl", "page.png", panel=1, lora=models / "sdxl-lora", out="page.png")
    assert [(call["prompt"], call["num_inference_steps"]) for call in calls] == [("ink Ruby runs.", 2)] * 2


@pytest.mark.parametrize(
    ("family", "other"), [("sdxl", "klein"), ("klein", "sdxl"), ("pixart", "sdxl"), ("klein", "pixart")]
)
def test_another_familys_lora_is_refused(family, other, models):
    with pytest.raises(Manga109StoryError, match="does not fit"):
        load_generator(models / family, lora=models / f"{other}-lora")


def test_pickled_weights_are_never_opened(models, monkeypatch):
    diffusers.DiffusionPipeline.from_pretrained(models / "pixart").save_pretrained("old", safe_serialization=False)
    torch.save({}, "lora.bin")
    shutil.copy("lora.bin", "lora.safetensors")
    monkeypatch.setattr(torch, "load", Mock(side_effect=AssertionError))
    with pytest.raises(Manga109StoryError, match=r"\.safetensors files"):
        load_generator("old")
    for name in "lora.bin", "lora.safetensors":
        with pytest.raises(Manga109StoryError, match=r"is not a \.?safetensors file"):
            load_generator(models / "sdxl", lora=name)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"_class_name": ["own", "OwnPipeline"]}, "code of its own"),
        ({"vae": ["own", "OwnVAE"]}, "code of its own"),
        ({"vae": ["diffusers", "AutoencoderKL"]}, "cannot load"),
        ({"_class_name": "NextYearsPipeline"}, "Upgrade diffusers"),
        ({"_class_name": "LattePipeline"}, "from text alone"),
        ({"_class_name": "StableDiffusionXLImg2ImgPipeline"}, "from text alone"),
    ],
)
def test_a_models_own_code_is_never_run_and_other_tasks_are_refused(change, message, models):
    index = Path(shutil.copytree(models / "pixart", "model"), "model_index.json")
    index.write_text(json.dumps(json.loads(index.read_text()) | change))
    for name in "own.py", "vae/own.py", "vae/diffusers.py":
        Path("model", name).write_text("open('ran', 'w').close()")
    with pytest.raises(Manga109StoryError, match=message):
        load_generator("model")
    assert not Path("ran").exists()


def test_a_hub_name_is_found_in_the_cache_and_half_precision_files_load(models, monkeypatch, here):
    repository, commit = here / "cache" / "models--me--pixart", "0" * 40
    pipeline = diffusers.DiffusionPipeline.from_pretrained(models / "pixart")
    pipeline.save_pretrained(repository / "snapshots" / commit, variant="fp16")
    (repository / "refs").mkdir()
    (repository / "refs" / "main").write_text(commit)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(here / "cache"))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    assert panel(load_generator("me/pixart", steps=1)) == panel(load_generator(models / "pixart", steps=1))


def test_the_whole_page_form_is_given_the_joined_scripts_alone(models, calls):
    generator = load_generator(models / "pixart", steps=1, whole_page=True)
    drawing = generator.draw(['Ruby says "Hi."', "Bolt waves."], None, 0)
    assert drawing.scripts == [calls[0]["prompt"]] == ['Ruby says "Hi." Bolt waves.']
    assert "negative_prompt" not in calls[0] and drawing.page.size == generator.size


def test_an_inset_panel_is_not_hidden(models):
    drawing = load_generator(models / "sdxl", steps=1).draw(["A.", "B."], layouts.RealLayout([BOX, (0, 0, 1, 1)]), 0)
    assert drawing.page.crop(drawing.boxes[0]) == drawing.panels[0].crop(drawing.boxes[0])


def test_layouts_come_from_shards(models, shards):
    (record,) = generate(models / "sdxl", story="Go. " * 5, shards=shards, steps=1, out="a.png").pages.values()
    known = [[layouts.to_box(box, record.size) for box in layout] for layout in layouts.from_shards(shards)]
    assert [each.box for each in record.panels] in known


def test_options_of_the_other_kind_of_model_are_refused(models):
    with pytest.raises(UsageError, match="for diffusers models"):
        load_generator("run", lora="lora.safetensors")
    with pytest.raises(UsageError, match="for runs"):
        load_generator(models / "sdxl", vae="vae")


@pytest.mark.parametrize(
    ("room", "method"), [(800, "to"), (799, "enable_model_cpu_offload"), (399, "enable_sequential_cpu_offload")]
)
def test_as_much_stays_on_the_gpu_as_fits(room, method, monkeypatch):
    pipeline = Mock(components={name: torch.nn.Linear(10, 10, bias=False) for name in "ab"} | {"tokenizer": None})
    monkeypatch.setattr(torch.cuda, "current_device", lambda: 1)
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda _: (text_to_image.WORKING_BYTES + room, 0))
    text_to_image.place(pipeline, torch.device("cuda"))
    ((name, arguments, options),) = pipeline.method_calls
    assert (name, *arguments, *options.values()) == (method, torch.device("cuda", 1))

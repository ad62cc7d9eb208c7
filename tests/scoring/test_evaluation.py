import hashlib
import json
import shutil
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers
from PIL import ExifTags, Image

from manga109story.errors import Manga109StoryError
from manga109story.scoring import networks as network_loading
from manga109story.scoring.metrics import METRICS
from manga109story.shard_format import reader as shard_reader
from manga109story.stories.pictures import read_picture
from reference_model import evaluate, prompts
from reference_model.cli import main
from testbed import pipelines
from tests.checking.conftest import small_siglip  # noqa: F401
from tests.documented import example

pytestmark = [pytest.mark.usefixtures("here"), pytest.mark.filterwarnings("ignore:`torch.jit")]

QUICK = {"limit": 1, "inception": "absent.pt", "clip": ".", "dino": ".", "siglip": "."}
SMALL = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}


class Inception(torch.nn.Module):
    """Random, with the real file's interface."""

    def __init__(self, width):
        super().__init__()
        self.head = torch.nn.Linear(48, width)

    def forward(self, pixels: torch.Tensor, return_features: bool = False):
        assert return_features and pixels.dtype == torch.uint8
        return self.head(torch.nn.functional.adaptive_avg_pool2d(pixels / 255, 4).flatten(1))


@pytest.fixture(scope="module")
def networks(tmp_path_factory, small_siglip):  # noqa: F811
    """Small random networks in the formats of the real ones."""
    folder, vision = tmp_path_factory.mktemp("networks"), SMALL | {"image_size": 32, "patch_size": 8}
    torch.manual_seed(0)
    torch.jit.script(Inception(2048)).save(folder / "inception")
    clip = transformers.CLIPConfig(text_config=SMALL, vision_config=vision, projection_dim=8)
    transformers.CLIPModel(clip).save_pretrained(folder / "clip")
    transformers.Dinov2Model(transformers.Dinov2Config(**vision)).save_pretrained(folder / "dino")
    for name in "clip", "dino":
        processor = {"image_processor_type": "CLIPImageProcessor", "size": 32, "crop_size": 32}
        (folder / name / "preprocessor_config.json").write_text(json.dumps(processor))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(
            network_loading, "INCEPTION_SHA256", hashlib.sha256((folder / "inception").read_bytes()).hexdigest()
        )
        yield {name: str(folder / name) for name in ("inception", "clip", "dino")} | {"siglip": small_siglip}


@pytest.fixture
def real(shards, here):
    """The test pages themselves, as another system's output."""
    Path("real").mkdir()
    for page, image in shard_reader.pages(shards, "test"):
        image.save(f"real/{page.id}.png", compress_level=0)
    return Path("real")


def test_the_real_pages_score_perfectly_and_beat_the_reference(shards, real, networks):
    result = evaluate(shards=shards, images=real, **networks)
    scores = result.metrics
    for name in "fid", "fd_dinov2":
        assert scores[name].value == pytest.approx(0, abs=1e-6) and scores[name].real > 1e-3
    assert scores["clip_i"].value == pytest.approx(100) and scores["kid"].value < scores["kid"].real
    assert scores["clip_i"].interval == pytest.approx((100, 100)) and scores["fid"].interval is None
    for name in "script_match", "character_match", "lettering", "layout_match":
        low, high = scores[name].real_interval
        assert low <= scores[name].real <= high and scores[name].interval is not None
    assert "draws only once" in scores["copied"].note  # The example books repeat their drawings.
    assert scores["count"].value == scores["count"].real == scores["order"].real == 1
    assert scores["order"].value is None and "not computed" in scores["order"].note
    saved = json.loads(Path("evaluation/real/results.json").read_text(encoding="utf-8"))
    assert saved["pages"] == len(list(real.iterdir())) and saved["test_books"] == ["CloudPicnic"]
    assert saved["ids_digest"] in Path("evaluation/real/table.md").read_text(encoding="utf-8")
    assert Image.open("evaluation/real/contact.png").width > 1000


def test_a_run_and_its_saved_pages_get_the_same_scores(shards, run, networks):
    direct = evaluate(shards=shards, run=run, out="a", given="scripts", **networks)
    again = evaluate(shards=shards, images="a/pages", out="b", given="scripts", **networks)
    assert (direct.preset, direct.ids_digest) == ("tiny", again.ids_digest)
    for name in "fid", "kid", "clip_i", "fd_dinov2", "count", "script_match", "character_match", "lettering":
        assert direct.metrics[name] == again.metrics[name] and direct.metrics[name].value is not None
    assert direct.metrics["right"].value == direct.metrics["order"].value == direct.metrics["count"].value == 0


def test_a_layout_presets_figures_are_labelled_as_given(shards, layout_run, networks):
    assert "by construction" in evaluate(shards=shards, run=layout_run, limit=2, **networks).metrics["count"].note


def test_sampling_options_reach_the_run_and_are_refused_for_pictures(shards, run, real):
    first = evaluate(shards=shards, run=run, out="a", **QUICK)
    second = evaluate(shards=shards, run=run, out="b", steps=1, guidance=1, **QUICK)
    assert (second.settings["sample_steps"], second.settings["guidance"]) == (1, 1)
    assert first.settings["weights"] == second.settings["weights"] is not None
    assert next(Path("a/pages").iterdir()).read_bytes() != next(Path("b/pages").iterdir()).read_bytes()
    with pytest.raises(Manga109StoryError, match="are for --run"):
        evaluate(shards=shards, images=real, guidance=0)


def test_a_diffusers_model_is_scored_panel_by_panel_or_as_a_whole_page(shards):
    model = pipelines.save_pixart(Path("model").absolute())
    by_panel = evaluate(shards=shards, run=model, steps=1, **QUICK).metrics
    whole = evaluate(shards=shards, run=model, steps=1, whole_page=True, **QUICK).metrics
    assert by_panel["layout_match"].value > 0.9 and "by construction" in by_panel["layout_match"].note
    assert whole["layout_match"].value < 0.5 and "only the scripts" in whole["layout_match"].note
    assert sorted(path.name for path in Path("evaluation").iterdir()) == ["model", "model-whole-page"]


def test_each_lora_keeps_its_own_results(shards):
    model = pipelines.save_sdxl(Path("model").absolute())
    pipelines.save_lora(model, Path("ink"))
    file, options = "ink/pytorch_lora_weights.safetensors", QUICK | {"shards": shards, "run": model, "steps": 1}
    assert evaluate(lora=file, **options).folder == Path("evaluation/model-ink")
    with pytest.raises(Manga109StoryError, match="is not a result of"):
        evaluate(lora=shutil.copytree("ink", "other/ink"), **options)


def test_no_other_network_is_reported_under_a_metrics_name(shards, real, networks, here):
    torch.jit.script(Inception(2048)).save("other.pt")
    result = evaluate(
        shards=shards,
        images=real,
        limit=2,
        inception="other.pt",
        clip=networks["dino"],
        dino=str(here),
        siglip=networks["dino"],
    )
    for name in "fid", "kid", "clip_i", "fd_dinov2", "script_match", "character_match":
        score = result.metrics[name]
        assert score.value is score.real is None and score.note.startswith("not computed")


def test_a_missing_or_unreadable_page_is_refused_by_name(shards, real):
    path = next(real.iterdir())
    path.write_text("no picture")
    with pytest.raises(Manga109StoryError, match=f"{path.name} cannot be read"):
        evaluate(shards=shards, images=real)
    path.unlink()
    with pytest.raises(Manga109StoryError, match=path.stem):
        evaluate(shards=shards, images=real)


def test_results_never_replace_other_files(shards, run, capsys):
    Path("table.md").write_text("mine")
    assert main(["evaluate", "--run", str(run), "--shards", str(shards), "--out", "."]) == 1
    assert "table.md is in the way" in capsys.readouterr().err and Path("table.md").read_text() == "mine"


def test_results_replace_only_those_of_the_same_run_and_leave_no_stale_page(shards, run, networks):
    for source, limit in (run, 2), (run / "model.safetensors", 3):
        folder = evaluate(shards=shards, run=source, limit=limit, **networks).folder
        if limit == 2:
            shutil.copy(next(folder.glob("pages/*")), folder / "pages" / "Gone--001--left.png")
    assert folder == Path("evaluation", run.name)
    assert len(list((folder / "pages").iterdir())) == 3
    with pytest.raises(Manga109StoryError, match="is not a result of"):
        evaluate(shards=shards, run=shutil.copytree(run, Path("other", run.name)), **networks)


def test_a_result_on_fewer_pages_never_replaces_one_on_more(shards, real, networks):
    folder = evaluate(shards=shards, images=real, **networks).folder
    before = {path: path.read_bytes() for path in folder.rglob("*.*")}
    with pytest.raises(Manga109StoryError, match=r"on 2 page\(s\) or fewer"):
        evaluate(shards=shards, images=real, limit=2, **networks)
    assert {path: path.read_bytes() for path in folder.rglob("*.*")} == before


def test_figures_that_a_later_evaluation_does_not_repeat_are_kept(shards, real, networks):
    for _ in range(2):
        folder = evaluate(shards=shards, images=real, limit=2, **networks).folder
    first = (folder / "results.json").read_bytes()
    assert not (folder / "earlier").exists()
    evaluate(shards=shards, images=real, limit=2, **networks | {"inception": "absent.pt"})
    assert [path.read_bytes() for path in (folder / "earlier").iterdir()] == [first]


def test_the_first_of_two_runs_is_not_dropped(shards, run, layout_run, capsys):
    assert main(["evaluate", "--run", str(run), "--run", str(layout_run), "--shards", str(shards)]) == 2
    assert "--run" in capsys.readouterr().err and not Path("evaluation").exists()


def test_the_metric_of_the_docs_example_is_scored_and_reported(shards, real, networks, monkeypatch):
    monkeypatch.setitem(METRICS, "ink", None)  # So that the example's entry is removed afterwards.
    exec(example("A metric"), {})
    for path in real.iterdir():
        Image.new("RGB", (48, 64), "black").save(path)
    result = evaluate(shards=shards, images=real, limit=2, **networks)
    assert result.metrics["ink"].value == 1 and 0 < result.metrics["ink"].real < 0.5
    assert "| share of ink | 1 (1 to 1) |" in Path("evaluation/real/table.md").read_text(encoding="utf-8")


def test_prompts_are_read_from_a_url_and_replace_only_prompts(shards):
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=shards)) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        assert main(["prompts", "--shards", f"http://127.0.0.1:{server.server_port}", "--out", "prompts.jsonl"]) == 0
        server.shutdown()
    served = Path("prompts.jsonl").read_bytes()
    prompts(shards=shards, out="prompts.jsonl")
    assert Path("prompts.jsonl").read_bytes() == served != b""
    Path("story.txt").write_text('{"id": "a", "label": "mine"}')
    with pytest.raises(Manga109StoryError, match="not a file that `prompts` wrote"):
        prompts(shards=shards, out="story.txt")


def test_inception_is_downloaded_once_and_kept_only_if_it_is_genuine(networks, here, monkeypatch):
    def load(name):
        monkeypatch.setattr(network_loading, "INCEPTION_URL", f"http://127.0.0.1:{server.server_port}/{name}")
        return network_loading.load_networks(
            None, networks["clip"], networks["dino"], torch.device("cpu"), networks["siglip"]
        )[1]

    monkeypatch.setenv("TORCH_HOME", str(here))
    monkeypatch.setattr(network_loading, "is_offline_mode", lambda: False)
    handler = partial(SimpleHTTPRequestHandler, directory=Path(networks["inception"]).parent)
    with HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        assert "404" in load("absent")["inception"]
        assert "SHA-256" in load("clip/config.json")["inception"] and not list(here.rglob("*.pt"))
        assert not load("inception") and not load("absent")
        server.shutdown()


def test_small_pages_are_compared_with_the_real_ones_at_full_size(shards, real, networks):
    full = evaluate(shards=shards, images=real, limit=2, **networks).metrics
    for path in real.iterdir():
        Image.open(path).resize((48, 64)).save(path)
    small = evaluate(shards=shards, images=real, limit=2, **networks).metrics
    assert small["fd_dinov2"].real == full["fd_dinov2"].real and small["fd_dinov2"].value > full["fd_dinov2"].value
    assert small["count"].value == 1


def test_a_picture_is_read_as_a_viewer_shows_it():
    grey = np.arange(0, 240, 20, dtype=np.uint8).reshape(4, 3)
    turned = Image.Exif()
    turned[ExifTags.Base.Orientation] = 6
    Image.fromarray(grey.astype(np.uint16) * 257).save("deep.png")
    Image.fromarray(np.rot90(grey)).save("turned.png", exif=turned)
    Image.fromarray(np.dstack([0 * grey, 255 - grey])).save("clear.png")
    for name in "deep.png", "turned.png", "clear.png":
        assert np.array(read_picture(Path(name)))[..., 0].tolist() == grey.tolist()

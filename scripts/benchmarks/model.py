"""The training loader's pages a second, and drawing five panels beside diffusers' Latte on 8 padded ones.

python -m scripts.benchmarks.model loader
python -m scripts.benchmarks.model loader --shards SHARDS
python -m scripts.benchmarks.model drawing
"""

import io
import math
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

import safetensors.torch
import torch
import tyro
from diffusers import DDIMScheduler, LattePipeline, LatteTransformer3DModel
from PIL import Image

import manga109story
from manga109story.publishing.shards import PAGES_PER_SHARD
from manga109story.schema import Page
from manga109story.shard_format import MANIFEST, MAX_PANELS, read_manifest
from manga109story.shard_format.folder import write_tar
from manga109story.shard_format.reader import samples
from manga109story.shard_format.stream import ahead
from manga109story.stories import layouts
from manga109story.stories.layouts import WHOLE_PAGE
from reference_model.batches import collate
from reference_model.canvas import coarser, masks, to_canvases
from reference_model.config import PAPER, configure
from reference_model.data import Stream
from reference_model.diffusion import sample
from reference_model.encoders import Encoders
from reference_model.model import Transformer
from reference_model.tokens import Panels
from scripts.benchmarks.made_up import CAPTION_TOKENS
from scripts.benchmarks.stopwatch import Stopwatch
from scripts.benchmarks.training import OURS, SETTINGS
from testbed.stand_ins import rival

PANELS = 5
REAL_PAGE, GRAIN = (827, 1170), 12  # Noise of this deviation makes a JPEG as heavy as Manga109's, about 300 kB.


def synthesise(folder: Path, tars: int) -> Path:
    """Shards as `encode paper` writes them on a GPU, of one five-panel page over and over, with random tensors."""
    manga109story.example(folder / "books", books=2, spreads=6, seed=0)
    manga109story.build(folder / "books", workspace=folder / "workspace")
    manga109story.shards(folder / "plain", workspace=folder / "workspace")
    manifest = read_manifest(folder / "plain")
    found = (each for shard in manifest.splits["train"] for each in samples(folder / "plain", shard))
    page = next(each for each in found if len(Page.model_validate_json(each["json"]).panels) == PANELS)
    tensors = {name: torch.rand(PANELS, *PAPER.shape) for name in ("mean", "std")}
    tensors |= {f"caption{n}": torch.randn(CAPTION_TOKENS, PAPER.text_width).bfloat16() for n in range(PANELS)}
    tensors["blank"] = torch.randn(1, PAPER.text_width).bfloat16()
    Image.effect_noise(REAL_PAGE, GRAIN).save(jpeg := io.BytesIO(), "JPEG", quality=80)
    page |= {"jpg": jpeg.getvalue(), "safetensors": safetensors.torch.save(tensors)}
    shard = write_tar(folder, "train", (page | {"__key__": f"page{number}"} for number in range(PAGES_PER_SHARD)))
    encoded = manifest.model_copy(update={"splits": {"train": [shard] * tars}, "encoding": PAPER.encoding})
    (folder / MANIFEST).write_text(encoded.model_dump_json(), encoding="utf-8")
    return folder


def one_pass(shards: Path | str, preset: str) -> None:
    """From tars to a step's tensors. Plain shards go as far as the canvases, where the VAE would take over."""
    config, manifest, watch = configure(preset), read_manifest(shards), Stopwatch()
    encoders, pages = Encoders(config, torch.device("cpu")), manifest.pages("train")
    with watch("pass"):
        shares = Stream(shards, manifest, config, workers=1).shares(0, 0, 1, math.inf, 1)
        for step, (_, (batch,), _) in enumerate(ahead(islice(shares, -(-pages // config.batch)), 1)):
            if manifest.encoding:
                collate(batch, step, encoders)
            else:
                for each in batch:
                    to_canvases(each.image, masks(each.boxes, config.size))
    clock, cpu = watch.clock["pass"], watch.cpu["pass"]
    print(f"{preset}: {pages} pages, {pages / clock:.0f} a second, {pages / cpu:.0f} a CPU second")


def loader(shards: str | None = None, tars: int = 4) -> None:
    """Time one pass of the training loader, with one worker.

    Args:
        shards: A folder or URL of plain or encoded shards. By default, encoded ones are made up.
        tars: How many made-up tars a pass reads.
    """
    if shards:
        return one_pass(shards, "paper")
    with TemporaryDirectory() as folder:
        synthesise(Path(folder), tars)
        for preset in OURS:
            one_pass(folder, preset)
    return None


def drawing(depth: int = 1, width: int = 288, heads: int = 4, steps: int = 2, turns: int = 3) -> None:
    """Time guided sampling of one 384×512 page, from T5's outputs to latents. The two sides take turns.

    Args:
        depth: Pairs of blocks; 28 at full size.
        width: 1152 at full size.
        heads: 16 at full size.
        steps: Denoising steps.
        turns: Pages that each side draws, after one to warm up.
    """
    size = {"depth": depth, "width": width, "heads": heads, "text_width": PAPER.text_width * width // PAPER.width}
    configs = {preset: configure(preset, sample_steps=steps, **SETTINGS | size) for preset in OURS}
    models, config = {preset: Transformer(each) for preset, each in configs.items()}, configs["paper"]
    transformer = rival(LatteTransformer3DModel, config, video_length=MAX_PANELS).eval()
    latte = LattePipeline(None, None, None, transformer, DDIMScheduler(clip_sample=False))
    latte.set_progress_bar_config(disable=True)
    padded = torch.randn(1, config.max_tokens, config.text_width)
    captions = [padded[0, :CAPTION_TOKENS]] * PANELS

    def theirs() -> None:
        embeddings = {"prompt_embeds": padded, "negative_prompt_embeds": padded, "negative_prompt": None}
        shape = {"video_length": MAX_PANELS, "height": config.page_height, "width": config.page_width}
        latte(**embeddings, **shape, num_inference_steps=steps, mask_feature=False, output_type="latent")

    def ours(preset: str) -> None:
        boxes = layouts.choose([], PANELS, 0) if preset == "layout" else [WHOLE_PAGE] * PANELS
        cells, noise = coarser(masks(boxes, config.size), config.cell), torch.randn(PANELS, *config.shape)
        panels = Panels([PANELS], captions, cells, torch.ones_like(cells))
        held = (~cells, torch.ones_like(noise)) if preset == "layout" else None
        sample(models[preset], configs[preset], panels, padded[0, :1], noise, held)

    watch = Stopwatch()
    for measure in [Stopwatch(), *[watch] * turns]:  # The first turn warms up.
        with measure("Latte"):
            theirs()
        for preset in OURS:
            with measure(preset):
                ours(preset)
    for title, totals in ("Seconds", watch.clock), ("CPU seconds", watch.cpu):
        each = (f"{name} {cost / turns:.2f} ({totals['Latte'] / cost:.2f}x)" for name, cost in totals.items())
        print(f"{title} a page:", ", ".join(each))


if __name__ == "__main__":
    tyro.extras.subcommand_cli_from_dict({"loader": loader, "drawing": drawing})

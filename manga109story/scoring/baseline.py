"""Drawing the test prompts with a diffusers text-to-image pipeline, for Table 1's rows that were not fine-tuned."""

import json
from pathlib import Path

import torch
from diffusers import DiffusionPipeline

from manga109story.cli.progress import progress
from manga109story.scoring.systems import page_seed
from manga109story.storage import files, outputs
from manga109story.stories.page_files import save_png


def draw_baseline(
    pipeline: str,
    prompts: Path,
    out: Path,
    /,
    height: int = 1024,
    width: int = 768,
    steps: int | None = None,
    prefix: str = "",
    seed: int = 0,
) -> None:
    """Write OUT/<page id>.png for `mangadiffusion evaluate --images OUT`. A rerun draws the missing pages.

    Args:
        pipeline: A folder, or OWNER/NAME on the Hub.
        prompts: The file that `mangadiffusion prompts` wrote.
        out: A folder for this pipeline and these settings alone.
        height: Of each picture.
        width: Of each picture.
        steps: Denoising steps, instead of the pipeline's own number.
        prefix: Text to put before each prompt. The paper has none.
        seed: With a page's id, it fixes that page's noise.
    """
    lines = prompts.read_text(encoding="utf-8-sig").splitlines()
    rows = [json.loads(line) for line in lines if line.strip()]
    options = {"height": height, "width": width} | ({"num_inference_steps": steps} if steps else {})
    _claim(out, {"pipeline": pipeline, "prompts": files.digest(rows), "prefix": prefix, "seed": seed, **options})
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    dtype = torch.bfloat16 if device.type == "cuda" else torch.float32
    draw = DiffusionPipeline.from_pretrained(pipeline, torch_dtype=dtype).to(device)
    draw.set_progress_bar_config(disable=True)
    with progress("Drawing", len(rows)) as advance:
        for row in rows:
            if not (path := out / f"{Path(row['id']).name}.png").exists():
                noise = torch.Generator().manual_seed(page_seed(seed, row["id"]))
                save_png(path, draw(prompt=prefix + row["prompt"], generator=noise, **options).images[0])
            advance(1)


def _claim(out: Path, settings: dict[str, object]) -> None:
    """Go on only with pages of the same settings, or two systems would be scored as one."""
    record, expected = out / "baseline.json", "a page of this pipeline, these prompts and these settings"
    for page in out.glob("*.png"):
        outputs.claim(page, lambda _: json.loads(record.read_bytes()) == settings, expected)
    files.write(record, json.dumps(settings, indent=2))

"""A model as a folder or a Hub repository that others can use: the weights that draw, and a card."""

from pathlib import Path
from tempfile import TemporaryDirectory

from huggingface_hub import HfApi
from torch import nn

from manga109story.errors import Manga109StoryError, UsageError
from manga109story.storage import files
from reference_model import checkpoint
from reference_model.runs import MODEL, TRAINING, Header

CARD = "README.md"
TEXT = """\
---
library_name: manga109story
pipeline_tag: text-to-image
tags: [manga, mangadiffusion]
---

# MangaDiffusion, preset `{config.preset}`

It draws a manga page of {config.page_width}×{config.page_height} pixels from a script for each panel.

```python
from reference_model import MangaDiffusion

pipeline = MangaDiffusion.from_pretrained("OWNER/NAME")  # Or this folder.
pipeline("A girl finds a map. She runs to the harbour.").page.save("page.png")
```

It needs the VAE `{config.vae}` and the text encoder `{config.text_encoder}`. If one of them was a local folder, give
`from_pretrained` your copy as `vae=` or `text_encoder=`. Training started from `{config.init}`.

The metadata of `model.safetensors` holds the step, every setting, the training books' titles and any panel layouts, but
no picture or caption. The terms of the training pages and of the starting weights may limit how this model is used.
"""


def save(model: nn.Module, header: Header, folder: Path) -> None:
    """A card that is there already stays, since a person may have edited it."""
    if (folder / TRAINING).exists():
        raise UsageError(f"{folder} is a training run, whose model this would replace. Name another folder.")
    folder.mkdir(parents=True, exist_ok=True)
    header = header.without_paths()
    checkpoint.write(folder / MODEL, header, model.state_dict())
    if not (folder / CARD).exists():
        files.write(folder / CARD, TEXT.format(config=header.config))


def push(model: nn.Module, header: Header, repository: str, private: bool, token: str | None) -> str:
    hub = HfApi(token=token)
    try:
        url = hub.create_repo(repository, private=private, exist_ok=True)
        there = hub.model_info(url.repo_id)
        if private and not there.private:
            raise UsageError(f"{repository} is public. Pass private=False to push there, or name a new repository.")
        with TemporaryDirectory() as folder:
            save(model, header, Path(folder))
            has_card = any(file.rfilename == CARD for file in there.siblings or [])
            hub.upload_folder(repo_id=url.repo_id, folder_path=folder, ignore_patterns=[CARD] if has_card else None)
    except Manga109StoryError:
        raise
    except Exception as error:  # The errors of huggingface_hub and of its HTTP library share no narrower base.
        cause = " ".join(str(error).split())
        raise Manga109StoryError(f"{repository} was not pushed ({cause}). Log in with `hf auth login`.") from error
    return str(url)

"""Reading and saving a picture."""

from pathlib import Path

from PIL import Image

from manga109story.errors import Damaged, Manga109StoryError
from manga109story.storage import files


def decode_picture(content: bytes) -> Image.Image:
    """As a viewer shows it on white. Raises `Damaged`."""
    from manga109story.storage.images import decode  # It needs OpenCV, which `--help` should not wait for.

    return Image.fromarray(decode(content).pixels[..., ::-1])


def read_picture(path: Path) -> Image.Image:
    try:
        return decode_picture(path.read_bytes())
    except Damaged as cause:
        raise Manga109StoryError(f"{path} cannot be read, since {cause}. Draw it again.") from None


def save_png(path: Path, picture: Image.Image) -> None:
    with files.atomic(path) as partial:
        picture.save(partial, "PNG")

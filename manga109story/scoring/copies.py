"""Whether a figure is its reference picture pasted in, and not drawn anew."""

import numpy as np
from PIL import Image

SIDE = 24  # Coarse enough to outlast resampling and a shift of a few pixels.
PASTED = 0.75  # A correlation. A pasted picture has 0.95 or more, and one that a model traces mostly over 0.75.
ALIKE = 0.7  # In two titles of OpenMantra, 2 of 303 real figures were this like their reference, and none reached 0.72.
PLACES = (0, 0.5, 1)  # Of a picture in a box of another shape: at either end, or in the middle.


def likeness(figure: Image.Image, reference: Image.Image) -> float:
    """The best correlation with the reference, mirrored or not: stretched to the box, fitted in or filling it."""
    whole, given = _pattern(figure), _pattern(reference)
    pairs = [(whole, given)]
    pairs += [(_pattern(_part(figure, reference, place)), given) for place in PLACES]
    pairs += [(whole, _pattern(_part(reference, figure, place))) for place in PLACES]
    return max(float((first * each).sum()) for first, second in pairs for each in (second, second[:, ::-1]))


def _part(picture: Image.Image, shape: Image.Image, place: float) -> Image.Image:
    """The largest part of a picture that has the other's proportions."""
    scale = min(picture.width / shape.width, picture.height / shape.height)
    width, height = max(1, round(shape.width * scale)), max(1, round(shape.height * scale))
    left, top = round(place * (picture.width - width)), round(place * (picture.height - height))
    return picture.crop((left, top, left + width, top + height))


def _pattern(picture: Image.Image) -> np.ndarray:
    grey = np.asarray(picture.convert("L").resize((SIDE, SIDE), Image.Resampling.BILINEAR), float)
    return (grey - grey.mean()) / max(np.linalg.norm(grey - grey.mean()), 1e-6)

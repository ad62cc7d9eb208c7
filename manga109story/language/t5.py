"""What T5's tokenizer can read. It turns every run of anything else into one `<unk>`."""

import string
import unicodedata
from functools import cache

# The single characters of its vocabulary. Flan-T5 and T5 v1.1 have the same.
KNOWN = frozenset(string.printable + "£«®°»ÉÎÜßàáâäçèéêîóôöùûüăşţșțавдеиклмнорсту–—‘’“”„•′€") - set("<\\^`{}~\v\f")


def readable(text: str) -> bool:
    """Whether T5 reads a text without an `<unk>`, as it stands and in lower case."""
    return all(map(_is_known, set(text) - KNOWN))


@cache
def _is_known(character: str) -> bool:
    # The tokenizer applies NFKC first, by an old version of Unicode.
    return KNOWN.issuperset(unicodedata.ucd_3_2_0.normalize("NFKC", character))

"""Whether a release is under the terms of Manga109, or the wider ones of Manga109-s."""

import re
from collections.abc import Collection

from manga109story.storage.files import slug

NAMED_S = re.compile(r"manga109[-_ ]?s(?![a-z])", re.IGNORECASE)
NAMED_FULL = re.compile("manga109_released", re.IGNORECASE)
BOOKS_IN_S = 87
# The other 22, from the table of titles on Manga109's site.
NOT_IN_S = (
    "Belmondo", "BokuHaSitatakaKun", "ByebyeC-BOY", "GOOD_KISS_Ver2", "HighschoolKimengumi_vol01",
    "HighschoolKimengumi_vol20", "KoukouNoHitotachi", "KuroidoGanka", "MayaNoAkaiKutsu", "MeteoSanStrikeDesu",
    "MoeruOnisan_vol01", "MoeruOnisan_vol19", "NichijouSoup", "OhWareraRettouSeitokai", "PikaruGenkiDesu",
    "PsychoStaff", "Raphael", "ReveryEarth", "ShimatteIkouze_vol01", "ShimatteIkouze_vol26", "TotteokiNoABC",
    "YouchienBoueigumi",
)  # fmt: skip


def licence_of(where: str, books: Collection[str]) -> str:
    """`where` names the release's zip and folders, and `books` are its titles' slugs. In doubt, the stricter terms."""
    if NAMED_FULL.search(where) or any(slug(title) in books for title in NOT_IN_S):
        return "manga109"
    return "manga109-s" if NAMED_S.search(where) or len(books) == BOOKS_IN_S else "manga109"

"""Replies of real length for a loopback server: story.json's captions, with the names on the page asked about."""

import json
import re
from pathlib import Path
from random import Random

from testbed.loopback import Request, Response, completion

SHOWN = re.compile(r'<character name="([^"]+)"(?! shown="no")')


class Replies:
    def __init__(self, story: Path) -> None:
        labels = json.loads(story.read_text("utf-8"))
        self._captions = [panel["caption"] for page in labels["pages"] for panel in page["panels"]]
        self._stories = [page["story"] for page in labels["pages"]]
        names = {member["english"] for cast in labels["cast"].values() for member in cast}
        self._name = re.compile(rf"\b({'|'.join(map(re.escape, sorted(names)))})\b")

    def __call__(self, request: Request) -> Response:
        chance, shown = Random(request.page), [SHOWN.findall(each) for each in request.text.split("<panel ")[1:]]

        def about(text: str, names: list[str]) -> str:
            return self._name.sub(lambda _: chance.choice(names or ["someone"]), text)

        captions = map(about, chance.sample(self._captions, len(shown)), shown)
        reply = {
            "panels": [{"number": number, "caption": text} for number, text in enumerate(captions, 1)],
            "story": about(chance.choice(self._stories), [name for names in shown for name in names]),
            "flags": [],
        }
        # The count of tokens grows with the request, or a crowded page would seem to have been cut short.
        return completion(reply, usage=(1000 + len(request.text) // 3, 250))

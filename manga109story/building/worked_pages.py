"""The few captioned or corrected pages that a worker needs for one scan, out of all that the workspace knows.

Which they are shows only once the scan is decoded. So a worker is sent those of the scan's name and reports what it
looked for. If that finds others, as after a rename, the scan is sent again with them. Its results are cached by then.
"""

from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property

from manga109story.building.known_pages import Known, KnownPages


class WorkedPages:
    def __init__(self, known: KnownPages) -> None:
        self._known = known

    def matching(self, signs: Iterable[str]) -> list[Known]:
        return list(filter(self._known.has_work, self._known.matching(signs)))

    def of_scan(self, name: str) -> list[Known]:
        """`name` is what the ids of its pages start with."""
        return self.matching(self._fingerprints.get(name, []))

    def completed(self, sent: list[Known], asked: set[str]) -> list[Known] | None:
        """The pages to send instead, or None if the worker had all that it looked for."""
        scans = (sign.partition("-")[0] for sign in asked)  # A scan may have been captioned in another cut.
        needed = self.matching([*asked, *scans, *(page.key.fingerprint for page in sent)])
        return needed if len(needed) > len(sent) else None

    @cached_property
    def _fingerprints(self) -> dict[str, list[str]]:
        by_scan = defaultdict(list)
        for key in self._known.by_key:
            by_scan[key.page.rpartition("--")[0]].append(key.fingerprint)
        return by_scan

"""Java and JavaScript count UTF-16 units, in which a character such as an emoji takes two. We count code points."""

import re
from bisect import bisect_left

_WIDE = re.compile("[\U00010000-\U0010ffff]")


class Utf16:
    def __init__(self, text: str) -> None:
        self._wide = [match.start() for match in _WIDE.finditer(text)]
        self._wide_units = [offset + count for count, offset in enumerate(self._wide)]

    def to_code_points(self, units: int) -> int:
        return units - bisect_left(self._wide_units, units)

    def to_spans(self, units: list[tuple[int, int]]) -> list[tuple[int, int]]:
        return [(self.to_code_points(start), self.to_code_points(end)) for start, end in units] if self._wide else units

    def to_units(self, offset: int) -> int:
        return offset + bisect_left(self._wide, offset)

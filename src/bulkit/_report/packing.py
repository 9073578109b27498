"""Many numbers in few bytes. ``assets/loading.js`` unpacks them."""

import base64
import gzip
from typing import Any

import numpy as np
from markupsafe import Markup

_FRACTION_BITS = 52


def embedded(data: bytes, level: int = 4) -> Markup:
    """Compress some bytes for a script element."""
    return Markup(base64.b64encode(gzip.compress(data, compresslevel=level, mtime=0)).decode())


class NumberPack:
    """Arrays of doubles, one after another."""

    def __init__(self) -> None:
        self._planes: list[bytes] = []
        self._size = 0

    def add(self, values: Any, bits: int | None = None) -> dict[str, list[int]]:
        """Take an array, and give what stands for it in the page's JSON.

        With ``bits``, each fraction is cut to so many. Cutting, unlike rounding, leaves a p-value below any limit that
        it was below.
        """
        words = np.array(values, dtype=">f8").ravel().view(">u8")
        if bits is not None:
            words &= ~np.uint64((1 << (_FRACTION_BITS - bits)) - 1)
        # All first bytes, then all second ones, compress far better; the last planes are mostly all zero.
        planes = words.view(np.uint8).reshape(-1, 8).T
        width = int(np.flatnonzero(planes.any(axis=1)).max(initial=0)) + 1
        self._planes.append(planes[:width].tobytes())
        start, self._size = self._size, self._size + width * len(words)
        return {"packed": [start, len(words), width]}

    def to_bytes(self) -> bytes:
        """Give all that was added."""
        return b"".join(self._planes)

"""Text as a repeatable stream of blocks of whole lines, in UTF-8 with LF line ends."""

import copy
import itertools
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from bulkit._core.errors import InputError
from bulkit._core.memory import format_bytes, require_memory
from bulkit.io.text.decoding import TextFile
from bulkit.io.text.files import is_compressed

BLOCK_SIZE = 8 << 20
STREAM_INSTEAD = (
    "Stream it to disk with `bulkit convert FILE OUT.zarr`, then open that with `read(..., lazy=True)`; "
    "both need bulkit[dask]."
)

_LONGEST_LINE = 64 << 20
_LINES_IN_A_CELL = 50
_CHEAP_TO_HOLD = 8 << 20


class Block(NamedTuple):
    """Whole lines. Only a file's last line may lack its line end."""

    data: bytes
    first_line: int
    line_count: int
    share_read: float
    """How much of the file lies behind this block's end, from 0 to 1."""


@dataclass(frozen=True)
class Text:
    """A named text that can be read any number of times."""

    name: str
    cut: Callable[[int], Iterator[Block]]
    """Starts a pass, given the size that suits its blocks."""
    decimal: str | None = None
    """The decimal mark, if the text was made from numbers."""

    @classmethod
    def from_file(cls, path: Path, encoding: str | None = None, *, hold: bool = True) -> "Text":
        """Open a file. With ``hold``, a small or compressed one is kept in memory for the next pass."""
        file = TextFile(path, encoding)
        text = cls(path.name, lambda size: _whole_lines(file.pieces(size), path.name))
        if hold and (path.stat().st_size < _CHEAP_TO_HOLD or is_compressed(path)):
            # Copies of a tee share what any of them has read.
            (held,) = itertools.tee(_within_memory(text.blocks(), path.name), 1)
            return cls(path.name, lambda _: copy.copy(held))
        return text

    @classmethod
    def from_bytes(cls, name: str, data: bytes, decimal: str | None = None) -> "Text":
        """Wrap UTF-8 that is already in memory."""

        def cut(size: int) -> Iterator[Block]:
            return _whole_lines(((data[at : at + size], 1.0) for at in range(0, len(data), size)), name)

        return cls(name, cut, decimal)

    def blocks(self) -> Iterator[Block]:
        """Yield blocks that are large enough to parse."""
        return self.cut(BLOCK_SIZE)

    def small_blocks(self) -> Iterator[Block]:
        """Yield blocks that stay in cache, which are quicker to count or peek at."""
        return self.cut(BLOCK_SIZE // 16)

    def lines(self) -> Iterator[tuple[int, str]]:
        """Yield each line with its number, decoding no more than is asked for."""
        for data, first_line, line_count, _ in self.small_blocks():
            start = 0
            for number in range(first_line, first_line + line_count):
                end = data.find(b"\n", start) + 1 or len(data)
                yield number, data[start:end].decode().removesuffix("\n")
                start = end

    def after(self, line: int) -> "Text":
        """Leave out the lines up to and including this one."""

        def cut(size: int) -> Iterator[Block]:
            for block in self.cut(size):
                skipped = line + 1 - block.first_line
                if skipped <= 0:
                    yield block
                elif skipped < block.line_count:
                    rest = block.data.split(b"\n", skipped)[-1]
                    yield Block(rest, line + 1, block.line_count - skipped, block.share_read)

        return replace(self, cut=cut)

    def until(self, marker: str) -> "Text":
        """Stop before the line that starts with the marker, and refuse a text that lacks it."""

        def cut(size: int) -> Iterator[Block]:
            remaining = self.cut(size)
            for block in remaining:
                end = block.data.rfind(f"\n{marker}".encode()) + 1
                if not end and not block.data.startswith(marker.encode()):
                    yield block
                    continue
                if end:
                    line_count = block.line_count - len(block.data[end:].splitlines())
                    yield block._replace(data=block.data[:end], line_count=line_count)
                deque(remaining, maxlen=0)  # A compressed file's checksum is at its very end.
                return
            msg = f"{self.name} is truncated: its table has no closing line {marker!r}. Download it again."
            raise InputError(msg)

        return replace(self, cut=cut)


def count_bytes(data: bytes, byte: bytes) -> int:
    """Count one byte's occurrences, several times as fast as ``bytes.count``."""
    return int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord(byte)))


def _within_memory(blocks: Iterator[Block], source: str) -> Iterator[Block]:
    size = 0
    for block in blocks:
        size += len(block.data)
        require_memory(size, f"Decompressing {source}", STREAM_INSTEAD)
        yield block


def _whole_lines(pieces: Iterator[tuple[bytes, float]], source: str) -> Iterator[Block]:
    line, rest = 1, b""
    for piece, share in pieces:
        data = rest + piece
        cut = _last_row_end(data)
        data, rest = data[:cut], data[cut:]
        if len(rest) > _LONGEST_LINE:
            msg = f"Line {line} of {source} is longer than {format_bytes(_LONGEST_LINE)}, so this is no table."
            raise InputError(msg)
        if data:
            if b"\r" in data:
                data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
            yield Block(data, line, count := count_bytes(data, b"\n"), share)
            line += count
    if rest:
        data = rest.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        yield Block(data, line, data.count(b"\n") + (not data.endswith(b"\n")), 1.0)


def _last_row_end(data: bytes) -> int:
    """Find the last line end that is not inside a quoted cell; a stray quote far above is disregarded."""
    cut = end = data.rfind(b"\n") + 1 or data.rfind(b"\r", 0, -1) + 1
    quotes = count_bytes(data[:cut], b'"') if b'"' in data else 0
    for _ in range(_LINES_IN_A_CELL):
        if quotes % 2 == 0:
            return end
        start = data.rfind(b"\n", 0, end - 1) + 1
        quotes -= data.count(b'"', start, end)
        end = start
    return cut

"""Cut a text file into blocks of whole lines, and split lines into fields."""

import bz2
import codecs
import csv
import gzip
import io
import lzma
import re
import zlib
from collections.abc import Callable, Iterator
from math import ceil
from pathlib import Path
from typing import IO, Any

import numpy as np
import pyarrow as pa

from regpipe.data.formats.header import SAMPLE_ROWS, Row
from regpipe.encoding import best_decoding
from regpipe.errors import InputError
from regpipe.frozen import frozen

BLOCK_BYTES = 1 << 22
LAST_BYTES = 1 << 15  # The last block is at least this long, so that it holds any footer.
LAST_LINES = 120
_SAMPLE_BYTES = 1 << 22
_LONGEST_LINE = 1 << 26
_MOST_GROWTH = 200  # Real tables shrink to a tenth or so.
_COMPRESSED: dict[bytes, Callable[[IO[bytes]], Any]] = {
    b"\x1f\x8b": gzip.open,
    rb"BZh\d1AY": bz2.open,
    b"\xfd7zXZ": lzma.open,
    rb"\(\xb5/\xfd": lambda file: pa.CompressedInputStream(file, "zstd"),
}
_ENCODING_FIX = "Save the file as UTF-8 or, under `data`, name its encoding: `encoding: cp1252`."


@frozen
class Block:
    content: bytes  # UTF-8.
    line: int  # The number of its first line.
    lines: int
    share: float
    last: bool


@frozen
class TextFile:
    path: Path
    name: str
    encoding: str

    def blocks(self, scale: float) -> Iterator[Block]:
        """Yield blocks of about `scale` times the usual size."""
        line = 1
        for content, share, last in self._cut(ceil(scale * BLOCK_BYTES)):
            end = b"\n" if b"\n" in content else b"\r"
            lines = int(np.count_nonzero(np.frombuffer(content, np.uint8) == end[0]))
            yield Block(content, line, lines, share, last)
            line += lines

    def _cut(self, size: int) -> Iterator[tuple[bytes, float, bool]]:
        held, rest, owed = b"", b"", 0.0
        for chunk, share in self._chunks(size):
            cut = _boundary(rest, chunk, len(chunk))
            if len(rest) > _LONGEST_LINE:
                raise InputError(f"{self.name} has a line longer than 64 MB, so it is no table.")
            if not cut:
                rest += chunk
                continue
            block, rest = b"".join((rest, memoryview(chunk)[:cut])), chunk[cut:]
            if len(block) < LAST_BYTES or not held:
                held, owed = held + block, owed + share
            else:
                yield held, owed, False
                held, owed = block, share
        held += rest
        tail = max(len(held) - LAST_BYTES, 0)
        while tail and held.count(b"\n", tail) + held.count(b"\r", tail) < 2 * LAST_LINES:
            tail = max(2 * tail - len(held), 0)
        if cut := _boundary(b"", held, tail):
            yield held[:cut], 0.0, False
        yield held[cut:], owed, True

    def _chunks(self, size: int) -> Iterator[tuple[bytes, float]]:
        decoder = codecs.getincrementaldecoder(self.encoding)()
        first = True
        for chunk, share in unpacked(self.path, self.name, size):
            if self.encoding != "utf-8":
                try:
                    chunk = decoder.decode(chunk, final=not chunk).encode()
                except UnicodeError:
                    raise InputError(
                        f"{self.name} has bytes that are not {self.encoding}. {_ENCODING_FIX}"
                    ) from None
            yield chunk.removeprefix(codecs.BOM_UTF8) if first else chunk, share
            first = False


def _boundary(rest: bytes, chunk: bytes, end: int) -> int:
    """Return the position after the last line end before `end` that is outside quotes, or 0."""
    cut = chunk.rfind(b"\n", 0, end) + 1 or chunk.rfind(b"\r", 0, max(end - 1, 0)) + 1
    if b'"' not in chunk and b'"' not in rest:
        return cut
    quotes = rest.count(b'"') + np.count_nonzero(np.frombuffer(chunk, np.uint8, cut) == ord('"'))
    earlier = cut
    for _ in range(1000):
        if quotes % 2 == 0 or not earlier:
            break
        previous = chunk.rfind(b"\n", 0, earlier - 1) + 1
        quotes, earlier = quotes - chunk.count(b'"', previous, earlier), previous
    # A quote that never closes is a character like any other, as in 5'11".
    return cut if quotes % 2 else earlier


def unpacked(path: Path, name: str, size: int) -> Iterator[tuple[bytes, float]]:
    """Yield the file's bytes, unpacked, with the share of the file used. The last are empty."""
    total, done = max(path.stat().st_size, 1), 0
    with path.open("rb") as file:
        start = file.peek(8)
        packer = next((v for magic, v in _COMPRESSED.items() if re.match(magic, start)), None)
        stream: IO[bytes] = packer(file) if packer else file
        chunk = b"\n"
        while chunk:
            try:
                chunk = stream.read(size)
            except (EOFError, OSError, zlib.error, lzma.LZMAError):
                if not packer:
                    raise
                raise InputError(
                    f"{name} is compressed, and is cut short or damaged. Fetch or export it again."
                ) from None
            yield chunk, (file.tell() - done) / total
            done = file.tell()


def check_growth(path: Path, name: str) -> None:
    """Refuse a small file that unpacks to a vast one, before anything is parsed."""
    packed, size = path.stat().st_size, 0
    if packed < 5_000_000:  # Unpacking a larger one twice would slow every run.
        for chunk, _ in unpacked(path, name, BLOCK_BYTES):
            size += len(chunk)
            limit_growth(name, packed, size)


def limit_growth(name: str, packed: int, size: int) -> None:
    if size > max(20_000_000, _MOST_GROWTH * packed):
        raise InputError(
            f"{name} unpacks to over {_MOST_GROWTH} times its size, which is the limit. "
            "If it is what you meant to read, save it without compression, or as CSV."
        )


def open_text(path: Path, name: str, encoding: str | None) -> TextFile:
    if encoding is None:
        sample = next(unpacked(path, name, _SAMPLE_BYTES))[0]
        if len(sample) == _SAMPLE_BYTES:  # Half a character at the end would rule out UTF-8.
            cut = max(sample.rfind(b"\n"), sample.rfind(b"\r")) + 1
            sample = sample[: cut + (sample[cut : cut + 1] == b"\0" and cut % 2)] or sample
        if (match := best_decoding(sample)) is None:
            raise InputError(
                f"{name} is not text in UTF-8, UTF-16 or Windows-1252. {_ENCODING_FIX}"
            )
        encoding = codecs.lookup(match.encoding).name
    return TextFile(path, name, encoding)


def decode(block: Block, name: str) -> str:
    try:
        return block.content.decode()
    except UnicodeDecodeError as error:
        line = block.line + block.content.count(b"\n", 0, error.start)
        raise InputError(f"{name}:{line}: this line is not UTF-8. {_ENCODING_FIX}") from None


def split(text: str, first: int, separator: str, unwrap: bool, name: str) -> Iterator[Row]:
    """Yield each record. A space as separator stands for any run of blanks.

    Blank records count too but, past those that are sampled, one stands for a run of them.
    """
    lines = io.StringIO(text, newline="").readlines()
    if unwrap:
        lines = [_unwrapped(line) for line in lines]
    if separator == " ":
        lines = [line.replace("\t", " ").strip() + "\n" for line in lines]
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    start, was_blank = 0, False
    try:
        for cells in reader:
            end = reader.line_num
            if end > start + 1 or (end == len(lines) and lines[start].count('"') % 2):
                # Make sure that a stray quote has not swallowed the lines after it.
                strict = csv.reader(lines[start:end], reader.dialect, strict=True)
                next(strict)
            is_blank = not any(cells)
            if not (is_blank and was_blank and start > SAMPLE_ROWS):
                yield Row(first + start, [cell.strip() for cell in cells], end - start - 1)
            start, was_blank = end, is_blank
    except csv.Error:
        if len(lines[start]) > (most := csv.field_size_limit()) and '"' not in lines[start]:
            raise InputError(
                f"{name}:{first + start}: a cell has over {most:,} characters, which is the limit."
            ) from None
        raise InputError(
            f"{name}:{first + start}: a quotation mark opens on this line and is not closed. "
            "Correct the line or, if the file was cut short, export it again."
        ) from None


def _unwrapped(line: str) -> str:
    inner = line.strip().rstrip(";,")
    wrapped = len(inner) > 1 and inner[0] == inner[-1] == '"'
    return inner[1:-1].replace('""', '"') + "\n" if wrapped else line

"""The one line reader: UTF-8, plain or compressed, where only LF ends a line."""

import bz2
import gzip
import lzma
import os
import select
import sys
import unicodedata
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from functools import partial
from io import BufferedReader
from pathlib import Path
from typing import IO, Any

from fairseq_docnmt.errors import UserError

STANDARD_STREAM = "-"
MAX_LINE_BYTES = 1_000_000
OPENERS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_TABLE_ENDINGS = (".csv", ".tsv", ".xlsx", ".xls", ".ods", ".numbers")
_PAUSE_SECONDS = 0.3
_peeked_pipes: dict[str, BufferedReader] = {}


def normalize(text: str) -> str:
    """Make the only changes to a user's text: NFC, no byte-order mark, and one space for each run of them."""
    return " ".join(compose(text).split())


def compose(text: str) -> str:
    """Normalize text for scoring. This keeps the kinds of space apart, because some BLEU scripts do."""
    text = unicodedata.normalize("NFC", text.replace("\ufeff", "").replace("\0", " "))
    return "" if text.isspace() else text


def display_name(path: str | Path) -> str:
    return "standard input" if str(path) == STANDARD_STREAM else str(path)


def printable(name: str) -> str:
    """A file's name need not be UTF-8. Its other bytes become escapes, so that it can stand in text."""
    return name.encode(errors="surrogateescape").decode(errors="backslashreplace")


def plain_name(path: str | Path) -> str:
    """Return a file's name without the ending of its compression."""
    return Path(path).stem if Path(path).suffix in OPENERS else Path(path).name


def ending_of(path: str | Path) -> str:
    """Return the ending that names a file's format, in lower case."""
    return Path(plain_name(path)).suffix.lower()


def find_file(path: str | Path) -> Path | None:
    """Return the file of this name, plain or compressed."""
    candidates = (Path(f"{path}{suffix}") for suffix in ("", *OPENERS))
    return next((candidate for candidate in candidates if candidate.exists() and not candidate.is_dir()), None)


def is_stream(path: str | Path) -> bool:
    """Whether a path names something that can be read only once."""
    return str(path) == STANDARD_STREAM or (Path(path).exists() and not (Path(path).is_file() or Path(path).is_dir()))


def stream_of(path: str | Path) -> BufferedReader:
    """Return standard input or a pipe, which stays open for `open_binary`, so that peeking loses nothing."""
    if str(path) == STANDARD_STREAM:
        return sys.stdin.buffer  # type: ignore[return-value]
    if str(path) not in _peeked_pipes:
        _peeked_pipes[str(path)] = open(path, "rb")  # noqa: SIM115
    return _peeked_pipes[str(path)]


def has_paused(stream: BufferedReader) -> bool:
    """Whether the writer of a pipe has sent nothing more for a moment. A terminal pauses after each line."""
    if stream.closed or stream.isatty() or stream.seekable():
        return not stream.closed and stream.isatty()
    was_blocking = os.get_blocking(stream.fileno())
    os.set_blocking(stream.fileno(), False)
    try:
        has_more = bool(stream.peek(1))
    finally:
        os.set_blocking(stream.fileno(), was_blocking)
    return not (has_more or select.select([stream], [], [], _PAUSE_SECONDS)[0])


@contextmanager
def open_binary(path: str | Path) -> Iterator[IO[bytes]]:
    if str(path) == STANDARD_STREAM:
        yield sys.stdin.buffer
        return
    try:
        unpack = OPENERS.get(Path(path).suffix, nullcontext)
        with _peeked_pipes.pop(str(path), None) or open(path, "rb") as raw, unpack(raw) as file:
            yield file
    except FileNotFoundError:
        raise UserError(f"{path} does not exist. Check the path.") from None
    except IsADirectoryError:
        raise UserError(f"{path} is a folder. Name a file in it.") from None
    except (OSError, EOFError, lzma.LZMAError, zlib.error) as error:
        reason = getattr(error, "strerror", None) or error
        raise UserError(f"{path} cannot be read: {reason}. Give a whole, readable file.") from None


def read_raw_lines(path: str | Path) -> Iterator[str]:
    """Yield lines without their ends or a byte-order mark, otherwise as saved."""
    with open_binary(path) as file:
        for number, line in enumerate(iter(partial(file.readline, MAX_LINE_BYTES + 1), b""), 1):
            if len(line) > MAX_LINE_BYTES:
                cure = "Put one sentence on each line, ended by LF."
                raise UserError(f"{display_name(path)}, line {number}: longer than {MAX_LINE_BYTES:,} bytes. {cure}")
            try:
                text = line.decode("utf-8")
            except UnicodeDecodeError:
                raise not_utf8(path, number, line) from None
            if "\0" in text:  # UTF-16 without a byte-order mark is valid UTF-8, full of NULs.
                raise not_utf8(path, number, line)
            if number == 1:
                refuse_lone_returns(path, text)
            yield text.lstrip("\ufeff").rstrip("\r\n")


def read_lines(path: str | Path) -> Iterator[str]:
    return map(normalize, read_raw_lines(path))


def refuse_lone_returns(path: str | Path, text: str) -> None:
    if "\n" not in text and text.rstrip().count("\r") > 1:
        raise UserError(f"{display_name(path)} ends its lines with CR alone. Convert it with `tr '\\r' '\\n'`.")


def not_utf8(path: str | Path, number: int, line: bytes) -> UserError:
    problem = f", line {number}: not UTF-8 text."
    cure = "Convert the file, for example with `iconv -f ITS_ENCODING -t UTF-8`."
    if number == 1 and line.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        problem, cure = " is not text.", "If it is a spreadsheet, save it as CSV UTF-8, or as XLSX with that ending."
    elif plain_name(path).lower().endswith(_TABLE_ENDINGS) or b"\t" in line:
        cure = "In your spreadsheet, save it as CSV UTF-8 or XLSX."
    return UserError(f"{display_name(path)}{problem} {cure}")

"""The one line reader: UTF-8, plain or compressed, where only LF ends a line."""

import bz2
import gzip
import lzma
import sys
import unicodedata
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import IO, Any

from fairseq_docnmt.errors import UserError

STANDARD_STREAM = "-"
MAX_LINE_BYTES = 1_000_000
OPENERS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}


def normalize(text: str) -> str:
    """All that is ever changed in a user's text: NFC, no byte-order mark, and each run of white space is one space."""
    return " ".join(compose(text).split())


def compose(text: str) -> str:
    """`normalize` for scoring. It keeps the kinds of space apart, because some BLEU scripts do."""
    text = unicodedata.normalize("NFC", text.replace("\ufeff", "").replace("\0", " "))
    return "" if text.isspace() else text


def display_name(path: str | Path) -> str:
    return "standard input" if str(path) == STANDARD_STREAM else str(path)


def plain_name(path: str | Path) -> str:
    """A file's name without the ending of its compression."""
    return Path(path).stem if Path(path).suffix in OPENERS else Path(path).name


def find_file(path: str | Path) -> Path | None:
    """The file of this name, plain or compressed."""
    candidates = (Path(f"{path}{suffix}") for suffix in ("", *OPENERS))
    return next((candidate for candidate in candidates if candidate.exists() and not candidate.is_dir()), None)


@contextmanager
def open_binary(path: str | Path) -> Iterator[IO[bytes]]:
    if str(path) == STANDARD_STREAM:
        yield sys.stdin.buffer
        return
    try:
        with OPENERS.get(Path(path).suffix, open)(path, "rb") as file:
            yield file
    except FileNotFoundError:
        raise UserError(f"{path} does not exist. Check the path.") from None
    except (OSError, EOFError, lzma.LZMAError, zlib.error) as error:
        reason = getattr(error, "strerror", None) or error
        raise UserError(f"{path} cannot be read: {reason}. Give a whole, readable file.") from None


def read_raw_lines(path: str | Path) -> Iterator[str]:
    """Lines without their ends or a byte-order mark, otherwise as saved."""
    with open_binary(path) as file:
        for number, line in enumerate(iter(partial(file.readline, MAX_LINE_BYTES + 1), b""), 1):
            if len(line) > MAX_LINE_BYTES:
                raise UserError(
                    f"{display_name(path)}, line {number}: longer than {MAX_LINE_BYTES:,} bytes. "
                    "Put one sentence on each line, ended by LF."
                )
            try:
                text = line.decode("utf-8")
            except UnicodeDecodeError:
                raise not_utf8(path, number) from None
            if "\0" in text:  # UTF-16 without a byte-order mark is valid UTF-8, full of NULs.
                raise not_utf8(path, number)
            if number == 1 and not text.endswith("\n") and text.rstrip().count("\r") > 1:
                raise UserError(f"{display_name(path)} ends its lines with CR alone. Convert it with `tr '\\r' '\\n'`.")
            yield text.lstrip("\ufeff").rstrip("\r\n")


def read_lines(path: str | Path) -> Iterator[str]:
    return map(normalize, read_raw_lines(path))


def not_utf8(path: str | Path, number: int) -> UserError:
    return UserError(
        f"{display_name(path)}, line {number}: not UTF-8 text. "
        "Convert the file, for example with `iconv -f ITS_ENCODING -t UTF-8`."
    )

"""The one list of formats, and which of them a file has."""

import atexit
import re
import shutil
import tempfile
from importlib import import_module
from pathlib import Path

from fairseq_docnmt.errors import UserError
from fairseq_docnmt.formats import jsonl, plain, tsv
from fairseq_docnmt.formats.format import Format, ParsedFile
from fairseq_docnmt.formats.xml_reading import root_name
from fairseq_docnmt.text.lines import OPENERS, display_name, ending_of, is_stream, open_binary, plain_name, stream_of

_MODULES = (
    "tmx tbx tsv jsonl comma_separated xlsx xliff po sgml iwslt_tags wmt_xml mteval subtitles "
    "markdown.document html.document strings.files word.document"
)
FORMATS: list[Format] = []
"""Each `Format` that one of those modules defines. A prefix looks for bilingual files in this order."""
for _name in _MODULES.split():
    FORMATS += [each for each in vars(import_module(f"{__package__}.{_name}")).values() if isinstance(each, Format)]
MAX_WHOLE_BYTES = 20_000_000
_XML = ".xml"
BY_ENDING = {ending: each for each in FORMATS for ending in each.endings}
_BY_ROOT = {root: each for each in FORMATS for root in each.roots}
_XML_START = rf"<(\?xml\s|!doctype (tmx|martif|tbx)|({'|'.join(_BY_ROOT)})[\s>])".encode()


def parse_whole(path: str | Path, languages: tuple[str, str]) -> ParsedFile:
    """Read a file for which `is_whole_file` holds."""
    with open_binary(path) as file:
        content = file.read(MAX_WHOLE_BYTES + 1)
    if len(content) > MAX_WHOLE_BYTES:
        raise UserError(f"{path} has more than {MAX_WHOLE_BYTES:,} bytes. Split it, or read it as lines with --plain.")
    parse = _named_by(path).parse
    assert parse, f"{path} is not translated whole"
    return parse(content, str(path), languages)


def is_whole_file(path: str | Path) -> bool:
    """Whether the ending names a format that is translated whole, and written back. A test set may end in .json too."""
    return _named_by(path).parse is not None and not (ending_of(path) == ".json" and jsonl.is_test_set(path))


def recognise(path: Path) -> tuple[Path, Format]:
    """Return the format whose segments a file holds, and the path to read: for markup from a pipe, that of a copy."""
    ending, named = ending_of(path), _named_by(path)
    is_named = named.read is not None and named is not plain.FORMAT
    if is_stream(path):
        start = stream_of(path).peek()
        if not (is_named or ending == _XML or path.suffix in OPENERS or _by_start(start) or _starts(start, _XML_START)):
            return path, plain.FORMAT
        path = _saved(path)
    with open_binary(path) as file:
        start = file.read(4096)
    if is_named:
        return path, named
    if ending == ".txt" and b"\t" in start and tsv.has_header(path):
        return path, tsv.FORMAT
    if ending != _XML and (_by_start(start) or not _starts(start, _XML_START)):
        return path, _by_start(start) or plain.FORMAT
    root = root_name(path)
    if root not in _BY_ROOT:
        known = "WMT's <dataset>, IWSLT's <mteval>, <tmx>, <xliff>, or TBX's <martif> or <tbx>"
        raise UserError(f"{path} is XML with the root <{root}>. Give {known}.")
    return path, _BY_ROOT[root]


def _named_by(path: str | Path) -> Format:
    return BY_ENDING.get(ending_of(path), plain.FORMAT)


def _by_start(start: bytes) -> Format | None:
    return next((each for each in FORMATS if each.start and _starts(start, each.start)), None)


def _starts(start: bytes, pattern: bytes) -> bool:
    return bool(re.match(rb"(?i)(\xef\xbb\xbf)?\s*(%s)" % pattern, start))


def _saved(pipe: Path) -> Path:
    """Copy a pipe to a file, since markup is read more than once."""
    folder = tempfile.mkdtemp(prefix="docnmt-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    with open_binary(pipe) as stream, open(Path(folder, plain_name(display_name(pipe))), "wb") as file:
        shutil.copyfileobj(stream, file)
    return Path(file.name)

"""A file in any format that `translate` reads, as plain sentences that know their place."""

import html
import re
from bisect import bisect_right
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import takewhile
from pathlib import Path

from fairseq_docnmt.alignment.plain_text import paragraphs_of
from fairseq_docnmt.alignment.sentences import Unit
from fairseq_docnmt.corpus.choosing import choose
from fairseq_docnmt.corpus.texts import Text, texts_in
from fairseq_docnmt.errors import UserError
from fairseq_docnmt.formats import plain
from fairseq_docnmt.formats.binary import refuse_binary
from fairseq_docnmt.formats.edited_text import EditedText
from fairseq_docnmt.formats.endings import has_unknown_syntax
from fairseq_docnmt.formats.format import REFERENCE, SOURCE, OtherSourceLanguage, ParsedFile
from fairseq_docnmt.formats.registry import BY_ENDING, is_whole_file, parse_whole
from fairseq_docnmt.formats.strings.files import JSON, YAML
from fairseq_docnmt.formats.strings.json_values import json_values
from fairseq_docnmt.formats.strings.locales import locale_roots
from fairseq_docnmt.formats.strings.prose import is_prose
from fairseq_docnmt.formats.strings.records import messages_among
from fairseq_docnmt.formats.strings.yaml_values import yaml_values
from fairseq_docnmt.formats.subtitle_cues import subrip_cues, webvtt_cues
from fairseq_docnmt.formats.subtitles import SUBRIP, WEBVTT
from fairseq_docnmt.formats.xml_reading import NOT_IN_XML
from fairseq_docnmt.markup.icu_syntax import has_branches
from fairseq_docnmt.markup.protection import settle_marks
from fairseq_docnmt.markup.segmentation import segment
from fairseq_docnmt.text.language_names import same_language
from fairseq_docnmt.text.lines import ending_of, normalize, open_binary, read_lines
from fairseq_docnmt.text.passage import MARK, Expand, Passage, PassageBuilder, Role
from fairseq_docnmt.text.words import has_words, legible, sentence_spans

_MOST_PARAGRAPHS = 0.9
"""With more lines than this for each sentence, the lines of plain text are sentences, and say nothing of paragraphs."""
_COLOUR_CODE = re.compile("\x1b\\[[0-9;]*m")
_CODE_SPAN = re.compile(r"(`+) ?(?P<words>.+?) ?\1(?:\{[^{}]*\})?", re.DOTALL)
_ADDRESS = re.compile(r"<(?P<words>[^\s<>]+(?:://|@)[^\s<>]+)>")
_TAG = re.compile(r"<[/!?]?[\w-][^<>]*>")


def read_sentence_lines(path: Path) -> list[Unit]:
    """Return each line that is not blank as one sentence."""
    refuse_binary(path)
    if ending_of(path) == ".docx":
        raise UserError(f"{path} is an archive, and has no lines to read. Drop --sentences.")
    lines = enumerate(map(_printable, read_lines(path)), 1)
    return [Unit(text, number) for number, text in lines if text]


def read_document(path: Path, language: str, role: str) -> list[Unit]:
    """Return a file's sentences in this language. `role` chooses between two texts that do not name theirs."""
    refuse_binary(path)
    if has_unknown_syntax(path) and not same_language(ending_of(path)[1:], language):
        raise UserError(
            f"{path} has a syntax ({ending_of(path)}) that would end up in the pairs. Convert it to Markdown, HTML, "
            "DOCX or plain text."
        )
    file_format = BY_ENDING.get(ending_of(path))
    if is_whole_file(path) and file_format and not file_format.is_bilingual:
        if file_format in (JSON, YAML):
            return list(_strings(path, language))
        return list(_whole_file(path, language))
    texts = texts_in(path)
    if texts[0].format is plain.FORMAT:
        return _plain_text(texts[0].path, language)
    return list(_segments(texts, language, role))


def _whole_file(path: Path, language: str) -> Iterator[Unit]:
    parsed, file_format = _parsed(path, language), BY_ENDING[ending_of(path)]
    places = [Unit("", passage.line, number) for number, passage in enumerate(parsed.passages)]
    if file_format in (SUBRIP, WEBVTT) and isinstance(parsed, EditedText):
        places = list(_places_in_time(parsed, is_webvtt=file_format is WEBVTT))
    for passage, place in zip(parsed.passages, places, strict=True):
        yield from _sentences(passage, language, place, parsed.show)


def _parsed(path: Path, language: str) -> ParsedFile:
    """A translation often keeps its original's mark of language, so only its words can show it to be the wrong file."""
    try:
        return parse_whole(path, (language, language))
    except OtherSourceLanguage as error:
        return parse_whole(path, (error.stated, error.stated))


def _places_in_time(file: EditedText, is_webvtt: bool) -> Iterator[Unit]:
    """Each passage runs from the cue that holds its line through one more for each change of cue in it."""
    passages = file.passages
    cues = [cue for cue in (webvtt_cues if is_webvtt else subrip_cues)(file) if cue.lines]
    lines = [file.line_at(cue.lines[0].start()) for cue in cues]
    for passage in passages:
        first = max(bisect_right(lines, passage.line) - 1, 0)
        own = cues[first : first + 1 + sum(mark.name == "cue" for mark in passage.marks.values())]
        yield Unit("", passage.line, seconds=(own[0].seconds[0], own[-1].seconds[1]) if own else None)


def _strings(path: Path, language: str) -> Iterator[Unit]:
    with open_binary(path) as stream:
        file = EditedText(stream.read(), str(path), (language, language))
    read = json_values if BY_ENDING[ending_of(path)] is JSON else yaml_values
    values = [value for value in read(file, 0, len(file.text)) if value.keys]
    roots = [root.text for root in locale_roots(values, file.name)]
    own_root = next((root for root in roots if same_language(root, language)), None)
    if roots and own_root is None:
        raise UserError(f"{path} is marked as {', '.join(roots)}, not {language}. Check the languages and their order.")
    scalars = [value for value in values if not value.is_key and own_root in (None, value.keys[0])]
    for number, value in enumerate(messages_among(scalars)):
        if value.spell and is_prose(value.text, value.name):
            # A translation may add or drop an item of a list, so places in one are no part of a key.
            key = tuple(takewhile(lambda name: isinstance(name, str), value.keys[bool(roots) :]))
            yield from _message(value.text, language, Unit("", file.line_at(value.start), number, key))


def _segments(texts: list[Text], language: str, role: str) -> Iterator[Unit]:
    """Read a catalogue, a table or a test set. In a catalogue, the source of a message is its key."""
    (text,) = choose(texts, role, language)
    keys: Sequence[Hashable] = []
    if text.format.is_bilingual and text.format.parse:
        keys = [normalize(each.text) for each in choose(texts, SOURCE)[0].segments()]
        text = _side_of_catalogue(texts, text, language)
    seen = set()
    for number, each in enumerate(text.segments()):
        key = keys[number] if keys else None
        if key is None or (key not in seen and each.text.strip()):
            seen.add(key)
            document = each.document.id if each.document else None
            yield from _message(each.text, language, Unit("", 0, number, key, document=document))


def _side_of_catalogue(texts: list[Text], chosen: Text, language: str) -> Text:
    """A catalogue for the source language has its text in the targets if its sources are names, and else has none."""
    sides = {text.part.role: text for text in texts}
    if chosen is sides.get(REFERENCE) and not any(each.text.strip() for each in chosen.segments()):
        is_own_source = same_language(sides[SOURCE].language or language, language)
        return sides[SOURCE] if is_own_source else chosen
    return chosen


def _plain_text(path: Path, language: str) -> list[Unit]:
    units: list[Unit] = []
    for number, (line, text) in enumerate(paragraphs_of(list(read_lines(path)), language)):
        units += _sentences(PassageBuilder(line).add_text(text).build(), language, Unit("", line, number))
    if len({unit.paragraph for unit in units}) > _MOST_PARAGRAPHS * len(units):
        return [replace(unit, paragraph=None) for unit in units]
    return units


def _message(text: str, language: str, place: Unit) -> Iterator[Unit]:
    passage = PassageBuilder(place.line).add_text(text).build()
    if has_branches(passage):  # A cut would leave half of its braces.
        yield replace(place, text=_printable(text))
    else:
        yield from _sentences(passage, language, place)


def _sentences(passage: Passage, language: str, place: Unit, show: Expand = str) -> Iterator[Unit]:
    """`show` spells the marks that are ranges of a file."""
    settled = settle_marks(passage)

    def spelled(found: re.Match[str]) -> str:
        mark = settled.marks[found[0]]
        if mark.role is not Role.WORD:
            return " " if mark.role is Role.SPACE else ""
        if found[0] not in passage.marks:  # A formula, whose markup is its characters among its tags.
            return "".join(part for part in mark.markup if isinstance(part, str) and len(part) == 1)
        return _as_seen(mark.name if mark.is_typed else show(mark.markup))

    for start, end in segment(settled, partial(sentence_spans, language=language)):
        text = _printable(legible(MARK.sub(spelled, settled.text[start:end])))
        if has_words(text):
            yield replace(place, text=text)


def _as_seen(written: str) -> str:
    """Return the words of code, of an address or of an element. A placeholder stays as it is written."""
    if enclosed := _CODE_SPAN.fullmatch(written) or _ADDRESS.fullmatch(written):
        return enclosed["words"]
    if _TAG.match(written):
        return html.unescape(_TAG.sub("", written))
    return written.replace("\\_", "_")


def _printable(text: str) -> str:
    """Normalize text, without the characters that XML cannot hold or that stand for marks."""
    text = text.encode(errors="ignore").decode()  # An escape in JSON can spell half a character.
    return normalize(MARK.sub("", NOT_IN_XML.sub(" ", _COLOUR_CODE.sub("", text))))

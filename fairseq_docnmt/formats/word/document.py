"""A Word document, translated paragraph by paragraph. All else in its archive stays byte for byte."""

import re
from collections.abc import Sequence
from dataclasses import replace

from fairseq_docnmt.errors import UserError
from fairseq_docnmt.findings import Finding
from fairseq_docnmt.formats.format import Format, OtherSourceLanguage
from fairseq_docnmt.formats.word.archive import Archive
from fairseq_docnmt.formats.word.gathering import Gathered, StoryReader
from fairseq_docnmt.formats.word.languages import Proofing
from fairseq_docnmt.formats.word.merging.merge import merge
from fairseq_docnmt.formats.word.paragraphs import Pieces, pieces_of, shown
from fairseq_docnmt.formats.word.part import Part
from fairseq_docnmt.formats.word.styles import named_styles
from fairseq_docnmt.text.language_names import standard_tag
from fairseq_docnmt.text.passage import Markup, Passage

_STORIES = ("footnotes", "endnotes", "header", "footer")
"""The kinds of parts that are translated, after the body."""
_LEFT_ALONE = {"comments": "the text of comments", "chart": "the text of charts", "diagramData": "the text of SmartArt"}
_TEXT_WITH_WORDS = re.compile(rb"<\w+:[tv](?: [^<>]*)?>[^<A-Za-z\x80-\xff]*[A-Za-z\x80-\xff]{2}")
_SHARE_THAT_IS_REFUSED = 0.8
_NO_ROOM = Finding("tags-do-not-fit", "the formatting does not fit the translation, so the paragraph is left as it was")


class WordDocument:
    """The `ParsedFile` of a DOCX file."""

    def __init__(self, content: bytes, name: str, languages: tuple[str, str]) -> None:
        self.stated_targets: set[str] = set()
        self.finished_pairs: list[tuple[str, str]] = []
        self._archive = archive = Archive(content, name)
        body = Part(archive, archive.main)
        if body.tag(body.root) != "document":
            raise UserError(f"{name} is an Office file, but no Word document. Give it the ending of its own format.")
        sheet = next((Part(archive, part) for part in archive.related(archive.main, "styles")), None)
        self._gathered = Gathered(languages, named_styles(sheet))
        others = dict.fromkeys(part for kind in _STORIES for part in archive.related(archive.main, kind))
        parts = [body, *(Part(archive, part) for part in others)]
        self._stories = [StoryReader(part, self._gathered).story for part in parts]
        for part in parts:
            part.root.content.clear()  # The tree is large, and writing needs only the bytes.
        self._refuse_another_language()
        for kind, what in _LEFT_ALONE.items():
            if any(_TEXT_WITH_WORDS.search(archive.parts[part]) for part in archive.related(archive.main, kind)):
                self._gathered.report(what)
        self.passages = list(self._gathered.findings)

    def show(self, markup: Markup) -> str:
        return shown(markup)

    def render(self, translated: Sequence[Passage]) -> tuple[bytes, list[Passage]]:
        results, translations = [], {}
        for source, passage in zip(self.passages, translated, strict=True):
            findings = [*self._gathered.findings[source], *passage.findings]
            pieces = pieces_of(passage, passage.translation or passage.text)
            paragraph = self._gathered.paragraphs.get(source)
            if paragraph and not paragraph.fits(pieces):
                findings.append(_NO_ROOM)
            elif pieces != pieces_of(source, source.text):
                translations[source] = pieces
            results.append(replace(passage, findings=tuple(findings)))
        self._copy_headings_to_contents(translations)
        proofing = Proofing(self._gathered.languages[1])
        parts = {story.part.name: story.written(translations, proofing) for story in self._stories}
        return self._archive.with_parts(parts), results

    def _copy_headings_to_contents(self, translations: dict[Passage, Pieces]) -> None:
        """A model that reads context may word an entry of the contents and its heading differently."""
        headings = {}
        for heading in self._gathered.headings:
            source = pieces_of(heading, heading.text)
            if len(_texts(source)) == len(_texts(translations.get(heading, source))) == 1:
                headings[_texts(source)[0].strip()] = _texts(translations.get(heading, source))[0].strip()
        for entry in self._gathered.contents:
            pieces = pieces_of(entry, entry.text)
            worded = [text for text in _texts(pieces) if any(map(str.isalpha, text))]
            if len(worded) == 1 and (words := worded[0].strip()) in headings:
                copied = [
                    worded[0].replace(words, headings[words]) if piece == worded[0] else piece for piece in pieces
                ]
                translations.pop(entry, None)
                if copied != pieces:
                    translations[entry] = copied

    def _refuse_another_language(self) -> None:
        letters = self._gathered.letters
        for language, count in letters.most_common(1):
            if language and count > _SHARE_THAT_IS_REFUSED * letters.total():
                source = standard_tag(self._gathered.languages[0])
                raise OtherSourceLanguage(
                    f"{self._archive.name} says that its text is in {language}, but the model reads {source}. "
                    f"Use a model for {language}, or change the proofing language in Word.",
                    language,
                )


def _texts(pieces: Pieces) -> list[str]:
    return [piece for piece in pieces if isinstance(piece, str) and piece.strip()]


FORMAT = Format(endings=(".docx",), parse=WordDocument, merge=merge)

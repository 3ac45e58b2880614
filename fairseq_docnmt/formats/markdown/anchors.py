"""Keeping a heading's anchors, which generators make from its words, when the words change.

The old anchors are written into the heading, so that a link from any file still lands on it.
"""

import re
import unicodedata
from collections import Counter
from functools import partial
from typing import NamedTuple

import regex

from fairseq_docnmt.findings import Finding
from fairseq_docnmt.formats.edited_text import EditedText, Writer
from fairseq_docnmt.formats.markdown.sites import Generator, Site
from fairseq_docnmt.text.passage import MARK, Expand, Passage

_NOT_IN_A_SLUG = regex.compile(r"[^\p{L}\p{M}\p{Nd}\p{Pc} -]")
_OWN_ID = re.compile(r"\{(?::|/\*)? *(?:[^{}\n]{0,200} )?(?:#[^\s{}]|id=)[^{}\n]*\}|<!-- *#\w")
_NEXT_LINE_OF_ATTRIBUTES = re.compile(r"[ \t]*\{:[^\n]*")
_ICON = re.compile(r":[a-z][\w+-]*:")
_BLANK_LINE_OR_END = re.compile(r"[ \t]*\r?(?:\n[ \t]*\r?(?:\n|\Z)|\Z)")
_FILLED_IN = Finding("moved-anchor", "this heading's anchor depends on a template, so it cannot be kept; give it an id")


class Heading(NamedTuple):
    level: int
    words: str
    """The text that a reader sees."""
    start: int
    words_end: int
    """Where the text ends, before any attributes, anchors and comments."""
    end: int
    is_filled_in: bool
    """Whether a template gives some of its words."""


def github_slug(words: str) -> str:
    """Make an anchor as GitHub, Docusaurus, Hugo and Jekyll do."""
    return _NOT_IN_A_SLUG.sub("", words.lower()).replace(" ", "-")


def mkdocs_slug(words: str) -> str:
    """Make an anchor as Python-Markdown does."""
    plain = unicodedata.normalize("NFKD", words).encode("ascii", "ignore").decode()
    return re.sub(r"[-\s]+", "-", re.sub(r"[^\w\s-]", "", plain).strip().lower())


class Anchors:
    """The anchors of one page's headings, which are given in order."""

    def __init__(self, file: EditedText, site: Site) -> None:
        self._file, self._generator, self._extensions = file, site.generator, site.extensions
        self._taken: set[tuple[str, str]] = set()
        self._repeats = Counter[tuple[str, str]]()
        self._last_lines: dict[str, int] = {}
        """By old anchor, the line of the last heading that has it."""
        self._count = 0

    def keeping(self, heading: Heading, write: Writer) -> Writer:
        """Return a writer that adds the heading's old anchors, if its translation would get others."""
        self._count += 1
        has_two_lines = "\n" in self._file.text[heading.start : heading.words_end]  # MkDocs sees a paragraph there.
        if (has_two_lines and self._generator is Generator.MKDOCS) or self._has_own_id(heading):
            return write
        anchors = self._old_anchors(heading.words)
        self._last_lines |= dict.fromkeys(anchors, self._file.line_at(heading.start))
        spelled = self._spelled(heading, anchors) if anchors else ""

        def write_with_anchors(passage: Passage, expand: Expand) -> str | Finding:
            written = write(passage, expand)
            return written + spelled if isinstance(written, str) and _changes_anchor(passage) else written

        return write_with_anchors

    def watch(self, passage: Passage, heading: Heading) -> None:
        if not self._has_own_id(heading):
            self._file.mend_with(passage, partial(self._checked, heading))

    def _checked(self, heading: Heading, translated: Passage) -> Passage:
        """Add a finding to a heading's translation if a link may miss its heading all the same."""
        if not _changes_anchor(translated):
            return translated
        if heading.is_filled_in:
            return translated.with_findings(_FILLED_IN)
        new = github_slug(translated.translation)
        is_taken = self._last_lines.get(new, 0) > translated.line and not MARK.search(translated.translation)
        if is_taken and self._generator in (Generator.MDX, Generator.OTHER):
            problem = f"this heading now has the anchor #{new} of the one in line {self._last_lines[new]}; reword it"
            return translated.with_findings(Finding("moved-anchor", problem))
        return translated

    def _has_own_id(self, heading: Heading) -> bool:
        text = self._file.text
        following = _NEXT_LINE_OF_ATTRIBUTES.match(text, heading.end)
        return bool(_OWN_ID.search(text, heading.words_end, following.end() if following else heading.end))

    def _old_anchors(self, words: str) -> list[str]:
        """Return what each generator that may read the page calls a heading."""
        generator = self._generator
        has_icons = generator is not Generator.MKDOCS or "emoji" in self._extensions
        without_icons = _ICON.sub("", words).strip() if has_icons else words
        github = self._numbered("GitHub", github_slug(words), "-")
        mkdocs = self._numbered("MkDocs", mkdocs_slug(without_icons), "_")
        pymdownx = self._numbered("pymdownx", github_slug(without_icons), "_")
        if generator is Generator.MKDOCS:
            return [pymdownx if "slugs" in self._extensions else mkdocs]
        anchors = [github, mkdocs, pymdownx] if generator is Generator.OTHER else [github]
        return [anchor for anchor in dict.fromkeys(anchors) if anchor]

    def _numbered(self, rule: str, slug: str, separator: str) -> str:
        """Number a slug that has been used. Python-Markdown numbers an empty one too."""
        anchor = slug
        while (rule, anchor) in self._taken or (not anchor and separator == "_"):
            self._repeats[rule, slug] += 1
            anchor = f"{slug}{separator}{self._repeats[rule, slug]}"
        self._taken.add((rule, anchor))
        return anchor

    def _as_attribute(self, heading: Heading, anchor: str) -> str:
        """Return an attribute list for the end of the words, unless something else ends the line: that is edited."""
        item = f"#{anchor}"
        attribute = f" {{{item}}}"
        if self._generator is Generator.MKDOCS:  # Its plugins take `{#` for a comment, and `#2021` for an issue.
            item = f'id="{anchor}"' if anchor[0].isdigit() else item
            attribute = f" {{ {item} }}"
        rest = self._file.text[heading.words_end : heading.end].partition("\n")[0].rstrip()
        if self._generator is Generator.MKDOCS:  # It wants the list before any closing signs, and Hugo after them.
            rest = rest.rstrip("# \t")
        if not rest:
            return attribute
        end = heading.words_end + len(rest)
        self._file.edit(end - 1, end, f" {item}}}" if rest.endswith("}") else rest[-1] + attribute)
        return ""

    def _spelled(self, heading: Heading, anchors: list[str]) -> str:
        text, generator = self._file.text, self._generator
        if generator in (Generator.HUGO, Generator.MKDOCS):
            return self._as_attribute(heading, anchors[0])
        rest = text[heading.words_end : heading.end]
        # Docusaurus's theme gives the highest headings no id.
        if generator is Generator.DOCUSAURUS and heading.level > 1 and not rest.strip("#-= \t\r\n"):
            return f" \\{{#{anchors[0]}}}"  # The backslash makes it valid MDX.
        elements = "".join(f'<a id="{anchor}"></a>' for anchor in anchors if f'"{anchor}"' not in rest)
        is_title = (heading.level, self._count) == (1, 1)
        if is_title and generator is not Generator.OTHER and not rest.strip():
            # Docusaurus would show an element in the first heading as part of the page's title.
            newline = self._file.newline
            return newline * 2 + elements + ("" if _BLANK_LINE_OR_END.match(text, heading.words_end) else newline)
        return elements


def _changes_anchor(passage: Passage) -> bool:
    before, after = passage.text, passage.translation
    return github_slug(before) != github_slug(after) or MARK.findall(before) != MARK.findall(after)

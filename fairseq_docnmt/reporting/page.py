"""The page of `docnmt report`. Every piece of text is escaped here."""

import base64
from collections.abc import Mapping, Sequence
from difflib import SequenceMatcher
from html import escape

from fairseq_docnmt.evaluation.tables import Table, cell
from fairseq_docnmt.formats.html_page import HtmlPage

_STYLE = """
.plots { display: grid; gap: 1rem; grid-template-columns: repeat(auto-fill, minmax(min(100%, 26rem), 1fr)) } img { width: 100% }
.scroll { overflow-x: auto } th, td { text-align: right }
th:first-child, td:first-child { text-align: left; padding-left: 0 }
summary { cursor: pointer; font-weight: 600; padding: .4rem 0; overflow-wrap: anywhere }
.sentence { display: grid; gap: .7rem 1.2rem; grid-template-columns: repeat(auto-fit, minmax(min(100%, 12rem), 1fr)); padding: .6rem 0; border-top: 1px solid #ddd; font-size: .92rem }
.sentence div { overflow-wrap: anywhere } .sentence b { display: block; font-size: .75rem; color: #666 } mark { background: #ffe9a8 }
"""


class Page(HtmlPage):
    style = _STYLE

    def table(self, table: Table) -> None:
        def row(tag: str, values: Sequence[object]) -> str:
            return "<tr>" + "".join(f"<{tag}>{escape(cell(value))}</{tag}>" for value in values) + "</tr>"

        rows = row("th", table.header) + "".join(row("td", values) for values in table.rows)
        self._body.append(f'<div class="scroll"><table>{rows}</table></div>')

    def plots(self, images: Mapping[str, bytes]) -> None:
        tags = (
            f'<img alt="{escape(title)}" src="data:image/svg+xml;base64,{base64.b64encode(svg).decode()}">'
            for title, svg in images.items()
        )
        self._body.append(f'<div class="plots">{"".join(tags)}</div>')

    def document(
        self, name: str, given: Mapping[str, Sequence[str]], systems: Mapping[str, Sequence[str]], is_open: bool
    ) -> None:
        """Each system is marked where it differs from the first, and the first where any other differs from it."""
        rows = []
        for index, outputs in enumerate(zip(*systems.values(), strict=True)):
            cells = [(label, escape(lines[index])) for label, lines in given.items()]
            others = [outputs[1:], *([outputs[:1]] * len(outputs[1:]))]
            cells += zip(systems, map(_marked, outputs, others), strict=True)
            rows.append("".join(f'<div dir="auto"><b>{escape(label)}</b>{text}</div>' for label, text in cells))
        sentences = "".join(f'<div class="sentence">{row}</div>\n' for row in rows)
        self._body.append(f"<details{' open' * is_open}><summary>{escape(name)}</summary>{sentences}</details>")


def _marked(text: str, others: Sequence[str]) -> str:
    # Text without spaces, such as Chinese, is compared by character.
    space = " " if any(" " in line for line in (text, *others)) or text.isascii() else ""
    words, *rest = (line.split() if space else list(line) for line in (text, *others))
    differing = set()
    for other in rest:
        changes = SequenceMatcher(None, words, other, autojunk=False).get_opcodes()
        differing |= {index for kind, start, end, _, _ in changes if kind != "equal" for index in range(start, end)}
    marked = space.join(
        f"<mark>{escape(word)}</mark>" if index in differing else escape(word) for index, word in enumerate(words)
    )
    return marked.replace(f"</mark>{space}<mark>", space)

"""The page on which a reviewer reads each source beside its translation, doubtful ones first."""

from collections.abc import Sequence
from html import escape

from langcodes import Language, tag_is_valid

from fairseq_docnmt.findings import Finding
from fairseq_docnmt.formats.html_page import HtmlPage
from fairseq_docnmt.text.language_names import standard_tag
from fairseq_docnmt.translation.results import Translation

_STYLE = """
table { width: 100%; table-layout: fixed } th { text-align: left; background: #fff; position: sticky; top: 0 }
td { vertical-align: top; padding-block: .5rem; overflow-wrap: anywhere }
.figure { width: 4.2em; padding-inline: .3rem; text-align: right; color: #555; font-size: .85rem }
ul { margin: .4rem 0 0; padding: .3rem .6rem; list-style: none; font-size: .88rem; background: #fff6dc; border-left: 3px solid #c98a00 }
small { color: #555 } .match { margin-top: .4rem; padding: .3rem .6rem; font-size: .88rem; background: #eef4fb; border-left: 3px solid #4a7fb5 }
code { font-weight: 600 } @media (max-width: 40rem) { body { font-size: 14px; padding-inline: .4rem } th, td { padding-inline: .3rem } }
"""
_RIGHT_TO_LEFT = ("Adlm", "Arab", "Aran", "Hebr", "Mand", "Nkoo", "Rohg", "Samr", "Syrc", "Thaa")


def review_page(
    name: str, results: Sequence[Translation], languages: tuple[str, str], files: Sequence[str] = ()
) -> str:
    """Return the HTML for an input's results, without blank lines. For a folder, `files` has the file of each."""
    doubtful, others = [], []
    for result in sorted(results, key=_doubtful_first):
        if result.findings:
            doubtful.append(result)
        elif result.source:
            others.append(result)
    file_of = dict(zip(map(id, results), files, strict=False))
    page, total = _ReviewPage(f"Review of {name}", languages, file_of), len(doubtful) + len(others)
    page.section("With findings", f"{len(doubtful):,} of {total:,} segments, the worst first.")
    page.segments(doubtful)
    meaning = "A score is the mean log-probability of the tokens: the nearer to 0, the surer the model."
    page.section("Without findings", f"{len(others):,} of {total:,} segments, the lowest score first. {meaning}")
    page.segments(others)
    return page.render()


def _doubtful_first(result: Translation) -> tuple[int, int, float]:
    worst = max((finding.severity for finding in result.findings), default=0)
    return -worst, -len(result.findings), result.score


class _ReviewPage(HtmlPage):
    style = _STYLE

    def __init__(self, title: str, languages: tuple[str, str], file_of: dict[int, str]) -> None:
        super().__init__(title)
        self._file_of = file_of
        self._source, self._target = map(_language_attributes, languages)

    def segments(self, results: Sequence[Translation]) -> None:
        if not results:
            return
        headings = '<th class="figure">Line</th><th>Source</th><th>Translation</th>'
        headings += '<th class="figure">Origin</th><th class="figure">Score</th>'
        self._body.append(f"<table><thead><tr>{headings}</tr></thead><tbody>")
        self._body += map(self._row, results)
        self._body.append("</tbody></table>")

    def _row(self, result: Translation) -> str:
        source, translation = _text(result.source, self._source), _text(result.translation, self._target)
        if file := self._file_of.get(id(result)):
            source = f"<small>{escape(file)}</small>{source}"
        if (match := result.match) and result.origin != "memory":
            source += _quoted(f"Best match, {match.similarity:.0%}", _text(match.source, self._source))
            translation += _quoted("Its translation", _text(match.translation, self._target))
        cells = [
            f'<td class="figure">{result.line}</td>',
            f"<td>{source}</td>",
            f"<td>{translation}{_listed(result.findings)}</td>",
            f'<td class="figure">{result.origin}</td>',
            f'<td class="figure">{result.score:.2f}</td>',
        ]
        return f"<tr>{''.join(cells)}</tr>"


def _text(text: str, attributes: str) -> str:
    return f"<div {attributes}>{escape(text)}</div>"


def _quoted(label: str, text: str) -> str:
    return f'<div class="match"><small>{label}</small>{text}</div>'


def _listed(findings: Sequence[Finding]) -> str:
    items = "".join(f"<li><code>{escape(each.code)}</code> {escape(each.message)}</li>" for each in findings)
    return items and f"<ul>{items}</ul>"


def _language_attributes(language: str) -> str:
    """Return `lang` and `dir`. The script gives the direction, since an Arabic line may start with a Latin name."""
    tag = standard_tag(language)
    if not tag_is_valid(tag):
        return 'lang="" dir="auto"'
    is_right_to_left = Language.get(tag).maximize().script in _RIGHT_TO_LEFT
    return f'lang="{escape(tag)}" dir="{"rtl" if is_right_to_left else "ltr"}"'

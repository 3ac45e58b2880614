"""What a file's ending rules out: reading syntax as if it were prose, and writing one format under another's name."""

import re
from pathlib import Path

from fairseq_docnmt.errors import UserError
from fairseq_docnmt.formats.format import Format
from fairseq_docnmt.formats.registry import BY_ENDING, FORMATS
from fairseq_docnmt.formats.xml_reading import root_name
from fairseq_docnmt.text.language_names import same_language
from fairseq_docnmt.text.lines import ending_of

_WITH_PROSE = {
    "reStructuredText": "rst rest",
    "LaTeX": "tex ltx latex bib rnw lyx",
    "AsciiDoc": "adoc asciidoc asc",
    "wiki markup": "org textile wiki mediawiki creole pod rdoc texi texinfo typ man roff",
    "a notebook": "ipynb rmd qmd",
    "subtitles": "ass ssa sub sbv smi sami ttml dfxp lrc scc stl",
    "a string resource": "properties strings stringsdict xcstrings resx resw rc ftl lang",
    "XML": "xml dita ditamap dbk docbook fodt fb2 opf rss atom svg",
    "a template": "j2 jinja jinja2 njk liquid hbs mustache twig ejs erb haml pug jsp cshtml razor tmpl tpl gohtml",
    "a web component": "vue svelte astro jsx tsx",
    "an email": "eml mbox mht mhtml",
}
_WITHOUT_PROSE = {
    "configuration": "toml ini cfg conf plist json5 jsonc xsd xsl xslt ics vcf",
    "program code": "py js mjs cjs ts php rb java kt swift go rs c h cpp hpp cs lua pl sh bash ps1 bat sql",
    "a style sheet": "css scss sass less",
}
_SYNTAX = {f".{ending}": kind for kind, names in (_WITH_PROSE | _WITHOUT_PROSE).items() for ending in names.split()}
_BINARY = re.compile(r"\.(doc[xm]?|dotx|pdf|od[tps]|pptx?|xls[xm]?|rtf|epub|pages|mo|idml|zip)")
_OTHER_PROSE = re.compile(r"\.(doc|docm|pdf|od[tps]|pptx?|xlsx?|rtf|epub|pages|idml|[ct]sv)")
_TEXT, _XML = ".txt", ".xml"
_FOR_JSON = (".json", ".jsonl", _TEXT)


def refuse_unknown_syntax(path: str | Path, language: str) -> None:
    """Refuse a file whose syntax would be translated with its text."""
    ending = _format_ending(path, language)
    if ending and has_unknown_syntax(path):
        raise UserError(
            f"{path} is {_SYNTAX[ending]} ({ending}), which cannot be written back: its syntax would be translated "
            "too. Convert it to Markdown, HTML, PO or XLIFF, or read it as lines with --plain."
        )


def has_unknown_syntax(path: str | Path) -> bool:
    """XML may be a test set or a memory, which its root decides."""
    if ending_of(path) != _XML:
        return ending_of(path) in _SYNTAX
    known_roots = {root for each in FORMATS for root in each.roots}
    return Path(path).is_file() and root_name(Path(path)) not in known_roots


def may_hold_prose(path: str | Path) -> bool:
    """Whether a file that cannot be translated is of a kind that people read. Most XML and SVG files are not."""
    ending = ending_of(path)
    is_prose = _SYNTAX.get(ending) in _WITH_PROSE and ending not in (_XML, ".svg")
    return is_prose or bool(_OTHER_PROSE.fullmatch(ending))


def refuse_other_ending(output: str | Path, written: Format, language: str, of_source: str = "") -> None:
    """Refuse an output whose ending names another format than the one that is written."""
    ending = _format_ending(output, language)
    is_own = ending in (*written.endings, of_source) or (ending == _XML and bool(written.roots))
    if not is_own and (_names_format(ending) or (ending == _TEXT and written.parse)):
        own = written.endings[0] if written.endings else _XML
        raise UserError(f"A translation keeps its source's format, so {output} would not be {ending}. End it in {own}.")


def refuse_ending_for_lines(output: str | Path, language: str, *, plain: bool) -> None:
    """With `plain`, the lines are whatever text the user takes them for."""
    ending = _format_ending(output, language)
    if _BINARY.fullmatch(ending) or (_names_format(ending) and not plain):
        cure = "" if _BINARY.fullmatch(ending) else ", or add --plain"
        raise UserError(
            f"This input is translated as plain lines, so {output} would not be {ending}. End it in .txt{cure}."
        )


def refuse_ending_for_json(output: str | Path, language: str) -> None:
    ending = _format_ending(output, language)
    if _names_format(ending) and ending not in _FOR_JSON:
        raise UserError(f"--json writes one object a line, so {output} would not be {ending}. End it in .jsonl.")


def _names_format(ending: str) -> bool:
    return ending in BY_ENDING or ending in _SYNTAX or bool(_BINARY.fullmatch(ending))


def _format_ending(path: str | Path, language: str) -> str:
    """`test.pl` is Polish and not Perl, if that is the text's language."""
    ending = ending_of(path)
    return "" if ending in _SYNTAX and same_language(ending[1:], language) else ending

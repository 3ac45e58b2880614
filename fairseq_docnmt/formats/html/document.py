"""HTML, and templates of it. Like a browser, it lets tags stay open; only a file that ends inside one is refused."""

import html
import re

import webencodings

from fairseq_docnmt.findings import Finding
from fairseq_docnmt.formats.edited_text import EditedText
from fairseq_docnmt.formats.format import Format
from fairseq_docnmt.formats.html.flow import Flow
from fairseq_docnmt.formats.html.kept import report_strings
from fairseq_docnmt.formats.html.templates import DIRECTIVE, templates_in
from fairseq_docnmt.formats.html.tokens import tokens_of
from fairseq_docnmt.formats.markdown.front_matter import add_front_matter, front_matter_of
from fairseq_docnmt.formats.xml_elements import declared_encoding
from fairseq_docnmt.text.passage import PROSE

_STARTS_CODE = re.compile(
    rf"\{{(?=[{{%#!$/:@]|(?:if|else|foreach|include)|$)|(?<=[$#@])\{{|\[(?=%)|@(?=\*)|(?={DIRECTIVE})@"
)
_CHARSET = re.compile(r"""(?i)charset\s*=\s*["']?([^\s;"']+)""")
_BYTES_OF_HEAD = 1 << 16
_KEPT_FRONT_MATTER = Finding("untranslated", "the front matter of an HTML page is kept, with its title")


def escape(text: str) -> str:
    """Escape HTML's signs, and those that would start code, since a page may be a template."""
    return _STARTS_CODE.sub(lambda sign: f"&#{ord(sign[0])};", html.escape(text, quote=False))


def parse(content: bytes, name: str, languages: tuple[str, str]) -> EditedText:
    file = EditedText(content, name, languages, _declared_encoding(content), has_references=True)
    file.syntax, start = PROSE, 0
    if front_matter := front_matter_of(file.text):
        trial = EditedText(file.text[: front_matter.body_start].encode(), name, languages)
        add_front_matter(trial, front_matter)
        if trial.passages:
            file.report(0, _KEPT_FRONT_MATTER)
        start = front_matter.body_start
    templates = templates_in(file.text, start)
    flow = Flow(file, escape, templates)
    for token in tokens_of(flow.masked[start:], start):
        if token.kind == "unfinished":
            raise file.error(token.start, "a tag, comment, script or style starts here and never ends. Close it.")
        if token.kind == "text":
            flow.html_text(file.text[token.start : token.end], token.start)
        else:
            flow.tag(token)
    flow.finish()
    report_strings(file, templates)
    return file


def _declared_encoding(content: bytes) -> str | None:
    """Return the codec that a <meta> or an XML declaration names. As in a browser, an unknown name says nothing."""
    labels = []
    for tag in tokens_of(content[:_BYTES_OF_HEAD].decode("latin-1")):
        if tag.name == "meta" and (tag.attributes.get("http-equiv") or "").lower() == "content-type":
            labels += _CHARSET.findall(tag.attributes.get("content") or "")
        if tag.name == "meta":
            labels.append(tag.attributes.get("charset"))
    for label in filter(None, [*labels, declared_encoding(content)]):
        if encoding := webencodings.lookup(label):
            # Text that could be read this far is not UTF-16, so the standard takes it for UTF-8.
            return None if encoding.name.startswith("utf") else encoding.codec_info.name
    return None


FORMAT = Format(endings=(".html", ".htm", ".xhtml"), parse=parse)

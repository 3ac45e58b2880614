"""HTML. Like a browser, it lets tags stay open; only a file that ends inside one is refused."""

import html
import re

from fairseq_docnmt.formats.edited_text import EditedText
from fairseq_docnmt.formats.format import Format
from fairseq_docnmt.formats.html_flow import Flow, tokens_of

_ENCODING = re.compile(r"""<(?:meta\s[^<>]*?charset|\?xml\s[^<>]*?encoding)\s*=\s*["']?([\w-]+)""", re.IGNORECASE)


def escape(text: str) -> str:
    """Escape HTML's signs, and braces too, since a page may be a template."""
    return re.sub(r"\{(?=[{%]|$)", "&#123;", html.escape(text, quote=False))


def declares_other_encoding(text: str) -> bool:
    stated = _ENCODING.search(text, 0, 4096)
    return stated is not None and stated[1].lower() not in ("utf-8", "utf8")


def in_ascii(text: str) -> str:
    return text.encode("ascii", "xmlcharrefreplace").decode()


def parse(content: bytes, name: str, languages: tuple[str, str]) -> EditedText:
    file = EditedText(content, name, languages)
    flow = Flow(file, (lambda text: in_ascii(escape(text))) if declares_other_encoding(file.text) else escape)
    for token in tokens_of(file.text):
        if token.kind == "unfinished":
            raise file.error(token.start, "a tag, comment, script or style starts here and never ends. Close it.")
        if token.kind == "text":
            flow.html_text(file.text[token.start : token.end], token.start)
        else:
            flow.tag(token)
    flow.end_passage()
    return file


FORMAT = Format(endings=(".html", ".htm", ".xhtml"), parse=parse)

"""HTML. Like a browser, it lets tags stay open; only a file that ends inside one is refused."""

import html
import re

from fairseq_docnmt.documents.document import Document
from fairseq_docnmt.documents.formats.flow import Flow, tokens_of

_ENCODING = re.compile(r"""<(?:meta\s[^<>]*?charset|\?xml\s[^<>]*?encoding)\s*=\s*["']?([\w-]+)""", re.IGNORECASE)


def escape(text: str) -> str:
    """Braces too, since a page may be a template."""
    return re.sub(r"\{(?=[{%]|$)", "&#123;", html.escape(text, quote=False))


def declares_other_encoding(text: str) -> bool:
    stated = _ENCODING.search(text, 0, 4096)
    return stated is not None and stated[1].lower() not in ("utf-8", "utf8")


def in_ascii(text: str) -> str:
    return text.encode("ascii", "xmlcharrefreplace").decode()


def read(document: Document) -> None:
    flow = Flow(document, (lambda text: in_ascii(escape(text))) if declares_other_encoding(document.text) else escape)
    for token in tokens_of(document.text):
        if token.kind == "unfinished":
            raise document.error(token.start, "a tag, comment, script or style starts here and never ends. Close it.")
        if token.kind == "text":
            flow.html_text(document.text[token.start : token.end], token.start)
        else:
            flow.tag(token)
    flow.end_passage()

"""Markdown and MDX, as GitHub, MkDocs, Docusaurus, Hugo and Jekyll read them."""

from functools import partial

from fairseq_docnmt.formats.edited_text import EditedText
from fairseq_docnmt.formats.format import Format
from fairseq_docnmt.formats.markdown.anchors import Anchors
from fairseq_docnmt.formats.markdown.blocks import BlockReader
from fairseq_docnmt.formats.markdown.dialects.page import Page
from fairseq_docnmt.formats.markdown.front_matter import add_front_matter, front_matter_of
from fairseq_docnmt.formats.markdown.sites import Site, configured_site, evident_generator
from fairseq_docnmt.text.passage import PROSE


def parse(content: bytes, name: str, languages: tuple[str, str], *, is_mdx: bool = False) -> EditedText:
    file = EditedText(content, name, languages)
    file.syntax = PROSE
    text, start = file.text, 0
    if front_matter := front_matter_of(text):
        add_front_matter(file, front_matter)
        start = front_matter.body_start
    site = configured_site(name)
    page = Page(text, start, is_mdx=is_mdx, has_word_callouts=bool(site and "callouts" in site.extensions))
    if site is None:
        has_shortcodes = any(text.startswith(("{{<", "{{%"), syntax.start) for syntax in page.syntax)
        site = Site(evident_generator(text[:start], text[start:], is_mdx=is_mdx, has_shortcodes=has_shortcodes))
    BlockReader(file, page, Anchors(file, site)).read_page(start)
    return file


FORMAT = Format(endings=(".md", ".markdown"), parse=parse)
MDX = Format(endings=(".mdx",), parse=partial(parse, is_mdx=True))

"""Which generator builds a page, as far as that decides how a heading keeps its anchor."""

import os
import re
from enum import Enum, auto
from pathlib import Path
from typing import Any, NamedTuple

import yaml

_MKDOCS_FILES = ("mkdocs.yml", "mkdocs.yaml")
_DOCUSAURUS_FILES = tuple(f"docusaurus.config.{ending}" for ending in ("js", "ts", "mjs", "cjs"))
_DOCUSAURUS_FOLDERS = ("docs", "blog", "src", "versioned_docs", "i18n")
_HUGO_FILES = ("hugo.toml", "hugo.yaml", "hugo.json", "config.toml", "config.yaml", "config/_default", "archetypes")
_LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
"""Makes strings of all values, and constructs nothing."""
_HUGO_FRONT_MATTER = re.compile(r"(?im)\A\+\+\+|\A\{|^(?:weight|linkTitle|publishDate|lastmod|menus?|draft|aliases):")
_DOCUSAURUS_FRONT_MATTER = re.compile(r"(?m)^(?:sidebar_\w+|id|hide_title|hide_table_of_contents):")
_DOCUSAURUS_SYNTAX = re.compile(r"""(?m)^(?::::\w|import\s.*["'];?\r?$)""")


class Generator(Enum):
    HUGO = auto()
    DOCUSAURUS = auto()
    MDX = auto()
    """Docusaurus or another reader of MDX."""
    MKDOCS = auto()
    """MkDocs with attribute lists, and a known rule for anchors."""
    OTHER = auto()


class Site(NamedTuple):
    generator: Generator
    extensions: frozenset[str] = frozenset()
    """The last parts of the names of MkDocs's extensions. `slugs` is among them if pymdownx makes the anchors."""


def configured_site(path: str) -> Site | None:
    """Return the site whose settings lie nearest above a page, within its repository."""
    page = child = Path(os.path.abspath(path))
    for folder in page.parents:
        for name in _MKDOCS_FILES:
            if _holds(folder, name):
                return _mkdocs_site(folder / name, page)
        if _holds(folder, "_index.md") or (child.name.startswith("content") and _holds(folder, *_HUGO_FILES)):
            return Site(Generator.HUGO)
        has_docusaurus = _holds(folder, *_DOCUSAURUS_FILES) or _holds(folder / "website", *_DOCUSAURUS_FILES)
        if has_docusaurus and child.name in _DOCUSAURUS_FOLDERS:
            return Site(Generator.DOCUSAURUS)
        if _holds(folder, "_config.yml"):
            return Site(Generator.OTHER)
        if _holds(folder, ".git"):
            break
        child = folder
    return None


def _mkdocs_site(path: Path, page: Path) -> Site | None:
    """Read the extensions, if the page is one of the site's. Settings that cannot be read promise nothing."""
    try:
        settings = yaml.load(path.read_bytes(), _LOADER)
        if not page.is_relative_to(os.path.abspath(path.parent / settings.get("docs_dir", "docs"))):
            return None
        listed = settings["markdown_extensions"]
        options: dict[str, Any] = {}
        for entry in listed if isinstance(listed, list) else [listed]:
            options |= entry if isinstance(entry, dict) else {entry: {}}
    except (OSError, yaml.YAMLError, AttributeError, KeyError, TypeError):
        return Site(Generator.OTHER)
    names = {name.rpartition(".")[2] for name in options}
    toc = options.get("toc") or options.get("markdown.extensions.toc") or {}
    if isinstance(toc, dict) and toc.get("slugify") == {"kwds": {"case": "lower"}}:
        names.add("slugs")
    is_rule_known = "separator" not in toc and ("slugify" not in toc or "slugs" in names)
    return Site(
        Generator.MKDOCS if is_rule_known and names & {"attr_list", "extra"} else Generator.OTHER, frozenset(names)
    )


def evident_generator(front_matter: str, body: str, *, is_mdx: bool, has_shortcodes: bool) -> Generator:
    """Return the generator that a page's own syntax points to."""
    if is_mdx:
        return Generator.MDX
    if has_shortcodes:
        return Generator.HUGO
    if _DOCUSAURUS_FRONT_MATTER.search(front_matter) or _DOCUSAURUS_SYNTAX.search(body):
        return Generator.MDX
    return Generator.HUGO if _HUGO_FRONT_MATTER.search(front_matter) else Generator.OTHER


def _holds(folder: Path, *names: str) -> bool:
    return any(os.path.exists(folder / name) for name in names)

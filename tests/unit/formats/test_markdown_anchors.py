"""A link to a heading still lands on it, under each generator's rule."""

import re
import shutil
import subprocess

import lxml.html
import pytest

from fairseq_docnmt.formats.registry import parse_whole
from support.documents import backwards, html_of
from support.markdown import translated
from support.scripted import ScriptedDecoder

PAGE = """# The guide

## Questions & answers

### The `--force` flag and [its *use*](a.md)

## Next steps

## Next steps

## Café's opening hours, 2024 ##

Old style
---------

## 2021 in numbers

## Its own id {#own}

## With a class { .wide }
"""


def headings_by_anchor(page):
    headings = lxml.html.fromstring(page).xpath("//h1|//h2|//h3")
    return {anchor: number for number, heading in enumerate(headings) for anchor in heading.xpath(".//@id|@id")}


def findings_of(path, script):
    parsed = parse_whole(path, ("en", "fr"))
    chunks = ScriptedDecoder(script).stream(True).translate_chunks(parsed.passages)
    _, passages = parsed.render([each.passage for chunk in chunks for each in chunk])
    return [(passage.line, finding.code) for passage in passages for finding in passage.findings]


def test_a_plain_page_keeps_githubs_anchors_and_shows_only_its_words(tmp_path):
    page = html_of(translated(tmp_path, PAGE, backwards))
    wanted = ["the-guide", "questions--answers", "the---force-flag-and-its-use", "next-steps", "next-steps-1"]
    wanted += ["cafés-opening-hours-2024", "old-style", "2021-in-numbers"]
    assert [headings_by_anchor(page).get(anchor) for anchor in wanted] == list(range(8))
    assert lxml.html.fromstring(page).xpath("//h1")[0].text_content() == "guide The."


@pytest.mark.parametrize("has_attributes", [False, True])
@pytest.mark.parametrize("has_other_slugs", [False, True])
@pytest.mark.parametrize("has_settings", [False, True])
def test_mkdocs_finds_each_old_anchor_on_its_heading(has_attributes, has_other_slugs, has_settings, tmp_path):
    markdown, slugs = pytest.importorskip("markdown"), pytest.importorskip("pymdownx.slugs")
    extensions = ["toc", *["attr_list"] * has_attributes]
    options = {"toc": {"slugify": slugs.slugify(case="lower")} if has_other_slugs else {}}
    if has_settings:
        toc = "{slugify: !!python/object/apply:pymdownx.slugs.slugify {kwds: {case: lower}}}" if has_other_slugs else ""
        (tmp_path / "mkdocs.yml").write_text(f"markdown_extensions:\n- toc: {toc}\n" + "- attr_list\n" * has_attributes)
    source = PAGE if has_attributes else PAGE.partition("## Its own")[0]
    parser = markdown.Markdown(extensions=extensions, extension_configs=options)
    before = headings_by_anchor(parser.convert(source))
    page = parser.reset().convert(translated(tmp_path, source, backwards, "docs/page.md"))
    assert before.items() <= headings_by_anchor(page).items()
    assert parser.toc_tokens[0]["name"] == "guide The." and "{" not in page
    if has_settings and has_attributes:
        assert headings_by_anchor(page) == before


@pytest.mark.skipif(not shutil.which("hugo"), reason="Hugo is not installed")
def test_hugo_gives_each_heading_its_old_anchor(tmp_path):
    (tmp_path / "hugo.toml").write_text("title = 'Site'\n")
    (tmp_path / "layouts/_default").mkdir(parents=True)
    (tmp_path / "layouts/_default/single.html").write_text("{{ .Content }}")
    source = "---\ntitle: Guide\n---\n" + PAGE.replace("[its *use*](a.md)", "its use")
    (tmp_path / "content").mkdir()
    (tmp_path / "content/new.md").write_text(translated(tmp_path, source, backwards, "content/old.md"))
    subprocess.run(["hugo", "--quiet"], cwd=tmp_path, check=True)
    old, new = ((tmp_path / f"public/{name}/index.html").read_text() for name in ("old", "new"))
    assert headings_by_anchor(new) == headings_by_anchor(old) and "omitted" not in new


@pytest.mark.parametrize(
    ("beside", "name", "start", "heading"),
    [
        ("hugo.toml", "content/a/page.md", "", "## steps Next. {#next-steps}"),
        ("guide/_index.md", "guide/page.md", "", "## steps Next. {#next-steps}"),
        ("", "page.md", "{{< youtube one >}}\n\n", "## steps Next. {#next-steps}"),
        ("", "page.md", "+++\ndraft = true\n+++\n", "## steps Next. {#next-steps}"),
        ("docusaurus.config.ts", "docs/page.md", "", "## steps Next. \\{#next-steps}"),
        ("website/docusaurus.config.js", "docs/page.mdx", "", "## steps Next. \\{#next-steps}"),
        ("docusaurus.config.js", "README.md", "", '## steps Next.<a id="next-steps"></a>'),
        ("hugo.toml", "README.md", "", '## steps Next.<a id="next-steps"></a>'),
        ("mkdocs.yml", "docs/page.md", "", '## steps Next.<a id="next-steps"></a>'),
        ("", "page.mdx", "", '## steps Next.<a id="next-steps"></a>'),
    ],
)
def test_the_anchor_is_spelled_as_the_pages_generator_reads_it(beside, name, start, heading, tmp_path):
    (tmp_path / beside).parent.mkdir(exist_ok=True)
    (tmp_path / beside).touch()
    assert translated(tmp_path, f"{start}## Next steps\n", backwards, name) == f"{start}{heading}\n"


def test_the_title_of_an_mdx_page_holds_only_its_words(tmp_path):
    written = translated(tmp_path, "# The guide\nSome words\n", backwards, "page.mdx")
    assert written == '# guide The.\n\n<a id="the-guide"></a>\n\nwords Some.\n'


def test_a_heading_that_keeps_its_anchor_gains_nothing(tmp_path):
    assert (
        translated(tmp_path, "## Options\n\n## Two {#own}\n", lambda text: f"{text}.")
        == "## Options.\n\n## Two. {#own}\n"
    )


def test_a_second_translation_keeps_the_first_anchors(tmp_path):
    once = translated(tmp_path, "## Next steps\n", backwards)
    twice = translated(tmp_path, once, lambda _: "Weiter")
    assert set(re.findall('id="(.*?)"', twice)) == {"next-steps", "steps-next"} and twice.startswith("## Weiter<")


@pytest.mark.parametrize("page", ["## Setup\n\n## Installation\n", "## Setup of {{ product }}\n"])
def test_an_anchor_that_cannot_be_kept_is_reported(page, tmp_path):
    (tmp_path / "page.md").write_text(page)
    found = findings_of(tmp_path / "page.md", lambda text: text.replace("Setup", "Installation"))
    assert (1, "moved-anchor") in found and (3, "moved-anchor") not in found

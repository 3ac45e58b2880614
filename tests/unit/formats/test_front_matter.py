"""Front matter's title and description are translated, and its own parser still reads it."""

import json

import pytest
import tomlkit
import yaml

from fairseq_docnmt import UserError
from fairseq_docnmt.formats.registry import BY_ENDING
from support.markdown import dotted, translated

YAML = "title: The oven # note\ndescription: >\n  How to\n  use it\nlayout: wide page\ntags: [old oven]\nlang: en\n"
TOML = "title = 'The oven' # title = \"x\"\ndescription = \"\"\"\nHow to use it\"\"\"\nlayout = 'wide page'\ntags = ['old oven']\nlang = 'en'\n"
JSON = '{\n"title": "The oven", "description": "How to use it",\n"layout": "wide page", "tags": ["old oven"], "lang": "en"\n}\n'
KINDS = [
    ("---\n", YAML, "---\n", yaml.safe_load),
    ("\n---\n\n", YAML, "...\n", yaml.safe_load),
    ("", YAML.replace(">\n  How to\n ", "How to"), "", yaml.safe_load),
    ("+++\n", TOML, "+++\n", tomlkit.parse),
    ("", JSON, "", json.loads),
]


@pytest.mark.parametrize(("opening", "matter", "closing", "load"), KINDS)
@pytest.mark.parametrize("words", ["Le four", 'L\'un: "deux" # trois', "- [a] \\ b", "yes", "'''", "---"])
def test_the_title_and_description_are_whatever_the_model_wrote(opening, matter, closing, load, words, tmp_path):
    written = translated(tmp_path, f"{opening}{matter}{closing}\n`code`\n", lambda _: words)
    values = dict(load(written.removeprefix(opening).removesuffix(f"{closing}\n`code`\n")))
    seen = [values.pop(key).replace(" ", "").strip() for key in ("title", "description")]
    assert seen == [words.replace(" ", "")] * 2
    assert values == {"layout": "wide page", "tags": ["old oven"], "lang": "fr"}


def test_labels_and_the_titles_of_other_pages_are_translated_too(tmp_path):
    page = "---\nsidebar_label: {}\nparent: {}\nseo:\n  title: {}\nlanguage: python\nslug: the-oven\n---\n"
    words = ["The oven", "Kitchen", "Our oven"]
    assert translated(tmp_path, page.format(*words)) == page.format(*map(dotted, words))


def test_rules_around_a_paragraph_are_no_front_matter(tmp_path):
    assert translated(tmp_path, "---\n\nThe oven.\n\n---\n") == "---\n\nThḛ ọvḛn.\n\n---\n"


def test_a_page_in_another_language_is_refused(tmp_path):
    with pytest.raises(UserError, match="line 3: the file says that its text is in de"):
        translated(tmp_path, "---\ntitle: Der Ofen\nlang: de\n---\n")


@pytest.mark.parametrize(
    "matter", ["---\ntitle: One: two\n---\n", "+++\ntitle = One\n+++\n", "---\nintro: The oven is very hot.\n---\n"]
)
def test_what_cannot_be_translated_is_kept_and_reported(matter, tmp_path):
    assert translated(tmp_path, f"{matter}The oven.\n") == f"{matter}Thḛ ọvḛn.\n"
    file = BY_ENDING[".md"].parse(matter.encode(), "page.md", ("en", "fr"))
    assert [finding.code for found in file.findings.values() for finding in found] == ["untranslated"]

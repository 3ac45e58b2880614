"""JSON and YAML files keep all but their prose, and any translation loads as the same string."""

import json
import random
from dataclasses import replace

import pytest
import yaml

from fairseq_docnmt import UserError
from fairseq_docnmt.formats import jsonl
from fairseq_docnmt.formats.registry import BY_ENDING, is_whole_file, recognise
from fairseq_docnmt.formats.strings.files import is_configuration
from support.documents import HOSTILE, accented, unaccented
from support.scripted import through

RAILS = """\
# The shop's strings
---
en:
  base: &base
    title: Your account   # shown on top
    quoted: 'It''s your "order"'
    double: "Hello %{name},\\twelcome back."
  other:
    <<: *base
    anchored: &word !!str Some words
    again: *word
    list: [One more, "Two more", {deep: Three more}]
    items:
    - First one 🎉
    - name: Second one
    literal: |+  # keep
      One line here.
        Indented code here.

      Another one.

    folded: >-
      These words are folded over
      two lines of the file.

      One more paragraph.
    counted: |2
        Leading spaces here
      and none here
    spaced: " Some room "
  date:
    order: [year, month]
    formats: {default: "%Y-%m-%d", long: "%B %d, %Y"}
"""
TRICKY = [*HOSTILE[:-3], "yes", "No", "off", "~", "null", "1e3", "0o17", "1:30", "2024-01-02", ": ", " #", "\n", "\n\n"]
TRICKY += [
    "\n ",
    "\t",
    "\x85",
    "\u2028",
    "\x01",
    "\x7f",
    "\ufeff",
    "😀",
    "\xa0",
    "?",
    ",",
    "<<",
    "=",
    "...",
    ".inf",
    "\r",
]


def parsed(text, name):
    return BY_ENDING["." + name.rpartition(".")[2]].parse(text.encode(), name, ("en", "fr"))


def rendered(file, translate):
    content, _ = file.render([replace(passage, translation=translate(passage.text)) for passage in file.passages])
    return content.decode()


def texts(text, name):
    return [passage.text for passage in parsed(text, name).passages if passage.text]


def findings(text, name):
    return [finding for found in parsed(text, name).findings.values() for finding in found]


def leaves(node):
    if isinstance(node, dict | list):
        return [leaf for child in (node.values() if isinstance(node, dict) else node) for leaf in leaves(child)]
    return [node]


@pytest.mark.parametrize("save", [str, lambda text: "\ufeff" + text.replace("\n", "\r\n"), str.rstrip])
def test_only_the_words_and_the_locale_of_a_yaml_file_change(save, tmp_path):
    (tmp_path / "en.yml").write_bytes(save(RAILS).encode())
    translated = through(tmp_path / "en.yml", accented)
    assert unaccented(translated).split() == save(RAILS).replace("en:", "fr:").split()
    expected = json.dumps(yaml.safe_load(save(RAILS))["en"], ensure_ascii=False)
    assert unaccented(json.dumps(yaml.safe_load(translated)["fr"], ensure_ascii=False)) == expected
    assert translated.count("\r\n") in (0, translated.count("\n"))
    assert [leaf for leaf in leaves(yaml.safe_load(translated)) if leaf == unaccented(leaf)] == [
        *("year", "month", "%Y-%m-%d", "%B %d, %Y")
    ]


@pytest.mark.parametrize(
    ("name", "form"),
    [
        *(("en.yml", f"a:\n  k: {scalar}\n  z: 1\n") for scalar in ("Some words", "'Some words'", '"Some words"')),
        ("en.yml", "a: {k: Some words, z: 1}"),
        *(("en.yml", f"a:\n  k: {header} # c\n    Some\n    words\n\n  z: 1\n") for header in ("|", ">", "|+", ">-")),
        ("en.yml", "a:\n  k: >2\n\n      Some\n    words\n  z: 1\n"),
        ("en.json", '{"a": {"k": "Some \\u003c words \\/", "z": 1}}'),
        ("en.json", '{"a": {"k": "Some w\\u00f6rds", "z": 1}}'),
    ],
)
def test_any_translation_loads_as_the_same_string(name, form):
    load, rng = yaml.safe_load if name == "en.yml" else json.loads, random.Random(0)
    source = load(form)["a"]["k"]
    for _ in range(300):
        pieces = rng.choices(TRICKY, k=rng.choice([1, 1, 2, 5, 30]))
        text = "".join(piece + rng.choice(["", " "]) for piece in pieces).strip() or "x"
        written = rendered(parsed(form, name), lambda _, text=text: text)
        assert load(written) == {"a": {"k": source.replace(source.strip(), text), "z": 1}}, written
        assert ("# c" in written) >= ("# c" in form)


@pytest.mark.parametrize("word", ["y", "N", "0o17", "1e3", "09", "1_000", ".5", ":name", "yEs"])
def test_what_any_yaml_parser_takes_for_another_type_is_quoted(word):
    assert rendered(parsed("k: Some words\n", "en.yml"), lambda _: word) == f'k: "{word}"\n'


def test_json_keeps_its_comments_layout_and_escapes():
    text = (
        '// Top\n{ "a" :"One \\u003cb\\u003e", /* "b": "Not this", */\n\t"c": ["Two more", 1.50, null,],\n"a":"Three"}'
    )
    translated = rendered(parsed(text, "en.json"), accented)
    assert unaccented(translated) == text and translated.count("ḛ") == 4


@pytest.mark.parametrize(
    ("name", "content"),
    [
        (
            "messages.json",
            {"a": {"message": "Yes sir", "description": "A note", "placeholders": {"n": {"example": "Al"}}}},
        ),
        ("x.json", {"a": {"defaultMessage": "Yes sir", "description": {"text": "A note"}}}),
        ("x.json", [{"id": "Some id", "defaultMessage": "Yes sir", "description": "A note"}]),
        ("app.arb", {"@@author": "Some One", "a": "Yes sir", "@a": {"description": "A note"}}),
        ("en.json", {"@metadata": {"authors": ["Some One"]}, "_comment": "A note", "a": "Yes sir"}),
        ("en.yaml", [{"id": "Some id", "translation": "Yes sir"}]),
        ("en.yaml", {"a": {"description": "A note", "other": "Yes sir"}, "b": "/home"}),
    ],
)
def test_notes_for_translators_are_kept(name, content):
    assert texts(json.dumps(content), name) == ["Yes sir"]
    assert not is_configuration(json.dumps(content).encode(), name)


def test_a_description_among_other_strings_is_a_string():
    content = {"error": {"message": "It failed", "description": "Try again"}, "menu": {"open": "Open"}}
    assert texts(json.dumps(content), "en.json") == ["It failed", "Try again", "Open"]


def test_only_prose_is_translated():
    kept = """https://a.example/b me@a.example /docs/intro ./a.png img/logo.svg a/b/c #ff00aa 12 1.2.3 16px 2024-01-02
    2024-01-02T10:00:00Z YYYY-MM-DD HH:mm snake_case camelCase MAX_SIZE app.menu.open text/html en-US {{count}} %s
    $t(menu.open) @:menu.open ^[a-z]+$ rtl README.md"""
    prose = [
        "Open",
        "days",
        "OK",
        "E-mail",
        "sign-in",
        "Yes/No",
        "and/or",
        "Loading...",
        "Done.",
        "Name:",
        "May",
        "Add",
        "保存更改" * 12,
    ]
    content = [*kept.split(), "QUJD" * 12, "MMM D, YYYY", "rgb(0, 0, 0)", "%n %u", "\ud800 words", *prose]
    assert texts(json.dumps({"all": content, "icon": "home", "type": "Type"}), "en.json") == [*prose, "Type"]


def test_the_directives_of_a_date_stay_among_its_words():
    translated = rendered(parsed('long: "%B %-d, %Y at %H:%M"', "en.yml"), lambda text: text.swapcase())
    assert translated == 'long: "%B %-d, %Y AT %H:%M"'


def test_the_form_for_one_is_singular():
    file = parsed('{"a_one": "A cat", "a_other": "Cats", "b": {"one": "A dog"}, "someone": "Who"}', "en.json")
    assert [passage.is_singular for passage in file.passages] == [True, False, True, False]


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("a.arb", '{"@@locale": "en_US", "a": "Go"}', '{"@@locale": "fr", "a": "Gọ"}'),
        ("a.yml", '"en-GB":\n  a: Go\n---\nen-GB:\n  b: Go\n', '"fr":\n  a: Gọ\n---\nfr:\n  b: Gọ\n'),
        ("a.yml", "de:\n  a: Los\nen:\n  a: Go\n", "de:\n  a: Los\nfr:\n  a: Gọ\n"),
        ("a.yml", "en: Some English\nde: Some German\n", "en: Sọmḛ English\nde: Sọmḛ Gḛrman\n"),
        ("a.json", '{"hi": {"message": "Go"}}', '{"hi": {"message": "Gọ"}}'),
        ("a.yml", "id:\n  a: Go\n", "id:\n  a: Gọ\n"),
    ],
)
def test_a_file_is_given_its_new_locale(name, text, expected):
    assert rendered(parsed(text, name), accented) == expected


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.yml", "de:\n  a: Los\n", r"line 1: .*\bde\b"),
        ("a.arb", '{\n"@@locale": "de"}', r"line 2: .*\bde\b"),
        ("a.yml", "en:\n  a: Go\nfr:\n  a: Va\n", "line 3: the file has fr already"),
        ("a.yml", "a: b\n{{- if .x }}\nc: d\n", "not valid YAML.*template"),
        ("a.yml", "é: b\nc: \x01\n", "line 2: YAML forbids"),
        ("a.yml", "a:\n\tb: c\n", "line 2: .*not tabs"),
        ("a.json", " \n", "it is empty"),
        ("a.yml", "Only a sentence.\n", "--plain"),
        ("a.yml", "[" * 100_000, "nest"),
        ("a.json", "[" * 100_000, "nested more than"),
        ("a.json", '{"a": "b",\n"c" "d"}', "line 2: not valid JSON"),
        ("a.json", '{"a": "b"}\n{"a": "c"}\n', r"line 2: .*\.jsonl"),
    ],
    ids=range(12),
)
def test_a_file_that_cannot_be_translated_is_refused_with_its_line(name, text, message):
    with pytest.raises(UserError, match=message):
        parsed(text, name)


@pytest.mark.parametrize(
    ("name", "text"), [("en.yml", RAILS), ("en.json", json.dumps(yaml.safe_load(RAILS)))], ids=["y", "j"]
)
def test_a_damaged_file_is_refused_or_keeps_its_shape(name, text):
    rng = random.Random(0)
    for _ in range(300):
        place = rng.randrange(len(text))
        damaged = text[:place] + rng.choice(["", *TRICKY]) + text[place + rng.choice([0, 1, 9, 999]) :]
        try:
            file = parsed(damaged, name)
        except UserError:
            continue
        events = [
            list(map(type, yaml.parse(each, yaml.CSafeLoader)))
            for each in (damaged, rendered(file, accented))
            if name == "en.yml"
        ]
        assert events[:1] == events[1:]


def test_a_word_that_yaml_reads_as_a_boolean_is_reported():
    assert [finding.code for finding in findings("a: Yes\nb: true\nc: 'No'\n", "en.yml")] == ["untranslated"]


CONFIGURATION = {
    "package.json": '{"name": "shop", "description": "Some words", "scripts": {"test": "Run it"}, "author": "Joe Doe"}',
    "mkdocs.yml": "site_name: Some words\ntheme:\n  name: material\nx: !!python/name:a.b\nnav:\n  - Home: index.md\n",
    "ci.yml": "on: [push]\ntitle: Some words\njobs:\n  a:\n    name: Run the tests\n    run: echo Hello there\n",
    "api.yaml": "openapi: 3.0.0\ninfo:\n  title: Some words\nx:\n  enum: [Sold out]\n  example: {title: One more}\n",
    "settings.yml": "mode: Production\nport: 80\nrun: npm run build\nhost: a.example\ntitle: Some words\n",
    "people.json": '[{"name": "Joe Doe", "role": "Editor", "title": "Some words"}]',
}


@pytest.mark.parametrize("name", CONFIGURATION)
def test_configuration_is_known_and_only_its_descriptions_are_translated(name):
    text = CONFIGURATION[name]
    assert is_configuration(text.encode(), f"site/{name}")
    assert rendered(parsed(text, name), accented) == text.replace("Some words", "Sọmḛ wọrds")
    assert name == "mkdocs.yml" or findings(text, name)


def test_a_path_tells_a_broken_file_of_strings_from_a_template():
    assert is_configuration(b"a: b\n{{- end }}", "templates/service.yaml")
    assert not is_configuration(b'{"a": "b', "locales/en/common.json")
    assert not is_configuration(b'{"send": "Send it"}', "locales/en/compose.json")
    assert not is_configuration(b'{"on": "On", "jobs": {"all": "All jobs"}}', "app.json")


@pytest.mark.parametrize("records", [1, 3])
def test_a_test_set_may_still_end_in_json(records, tmp_path):
    path = tmp_path / "set.json"
    path.write_text('{"doc_id": "a", "src_text": "One."}\n' * records)
    assert not is_whole_file(path) and recognise(path)[1] is jsonl.FORMAT
    path.write_text('{\n  "doc_id": "Document number",\n  "source": "Source"\n}\n')
    assert is_whole_file(path)


def test_a_name_refuses_a_file_only_if_its_words_agree():
    assert texts('{"a": "The cat sleeps on the chair"}', "locales/fr.json")
    with pytest.raises(UserError, match="is in fr, but the model reads en"):
        parsed('{"a": "Le chat {{count}} dort sur la chaise"}', "locales/fr/common.json")


@pytest.mark.parametrize(("language", "count"), [("fr", 0), ("ja", 0), ("ru", 2)])
def test_plural_forms_that_the_new_language_needs_are_reported(language, count):
    content = b'{"a_one": "A cat", "a_other": "Cats", "b": {"one": "A dog", "other": "Dogs"}, "other": "Other"}'
    file = BY_ENDING[".json"].parse(content, "en.json", ("en", language))
    messages = [finding.message for found in file.findings.values() for finding in found]
    assert len(messages) == count and all("few, many" in message for message in messages)


def test_a_sidebar_category_has_its_label_translated():
    text = '{"label": "Some words", "position": 2, "link": {"type": "doc", "id": "Intro"}}'
    assert not is_configuration(text.encode(), "i18n/en/docs/_category_.json")
    assert texts(text, "i18n/en/docs/_category_.json") == ["Some words"]

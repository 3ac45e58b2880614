"""ICU messages, with translators that are functions and an independent parser."""

import json
import random
import re

import polib
import pytest
from babel import Locale
from lxml import etree

from support.documents import accented, backwards, hostile, unaccented
from support.icu import arguments, parsed, random_message, shown
from support.scripted import ScriptedDecoder, through


def translated(line, script=accented, language="fr", memory=None):
    """A line's result, and the sentences that the model was first asked for."""
    decoder = ScriptedDecoder(script)
    decoder.target = type(decoder.target)(language, decoder.target_dictionary)
    (result,) = decoder.review([line], splits=True, guards=False, memory=memory and decoder.memory(memory))
    return result, decoder.asked[0] if decoder.asked else []


def test_a_program_shows_the_same_sentences_before_and_after():
    for seed in range(80):
        message, rng = random_message(seed), random.Random(seed)
        result, _ = translated(message, language="de")  # It has the categories of English.
        assert result.source == message and result.translation != message
        for _ in range(4):
            numbers = {name: rng.choice([0, 1, 2, 3, 7, 22]) for name in sorted(arguments(parsed(message)))}
            values = {name: n if name[0] == "n" else ["female", "male"][n % 2] for name, n in numbers.items()}
            assert unaccented(shown(result.translation, values)) == shown(message, values)


def test_no_output_of_a_model_becomes_syntax():
    for seed in range(120):
        message = random_message(seed)
        result, _ = translated(message, hostile(seed) if seed % 4 else backwards)
        assert arguments(parsed(result.translation)) == arguments(parsed(message))


@pytest.mark.parametrize("signs", ["l'X1 d'", "'X1'", "X1 { } #", "X1 '{' a'}", "a''b X1 #'", "'#'}{'X1"])
def test_the_models_signs_are_shown_as_it_wrote_them(signs):
    result, _ = translated("{n, plural, other {See {name}}} now", lambda _: signs)
    assert shown(result.translation, {"n": 5}).replace("’", "'") == signs.replace("X1", "<name>")


@pytest.mark.parametrize(
    ("message", "sentences"),
    [
        ("You have {n, plural, one {# file} other {# files}}.", ["You have 1 file.", "You have 71 files."]),
        ("{g, select, male {He} other {They}} replied. Go on.", ["He replied.", "They replied.", "Go on."]),
        ("{n} file{n, plural, one {} other {s}} left", ["1 file left", "71 files left"]),
        ("{n, plural, =1 {It is here.} other {They are here.}} Look.", ["It is here.", "They are here.", "Look."]),
        ("Your {n, selectordinal, one {#st} two {#nd} other {#th}} try", ["Your 1st try", "Your 72nd try", "Your 73th try"]),
        ("There {0,choice,1#is one|1<are {0,number} cats} here", ["There is one here", "There are 71 cats here"]),
        ("{n, plural, =0 {No cat} one {# cat} other {# cats}} {n, plural, one {is} other {are}} in", ["No cat are in", "1 cat is in", "71 cats are in"]),
        ("Don''t pay {price, number, ::currency/EUR}", ["Don't pay X1"]),
    ],
)  # fmt: skip
def test_the_model_reads_whole_sentences(message, sentences):
    assert translated(message, language="de" if "ordinal" not in message else "fr")[1] == sentences


def test_an_ordinal_takes_the_ending_of_its_translation():
    french = {"The 1st try": "Le 1er essai", "The 72th try": "Le 72e essai"}
    result, _ = translated("The {n, selectordinal, one {#st} other {#th}} try", french.get)
    assert [shown(result.translation, {"n": n}, "fr") for n in (1, 21)] == ["Le 1er essai", "Le 21e essai"]


@pytest.mark.parametrize("language", ["fr", "ru", "pl", "ar", "lv", "sl", "cy"])
@pytest.mark.parametrize("singular", ["# file went", "One file went", "A file went", "The file went"])
def test_each_number_gets_a_branch_that_was_translated_for_its_category(language, singular):
    category = Locale(language).plural_form

    def script(text):
        number = re.search(r"\d+", text)
        return f"{text} ({category(int(number[0]) if number else 1)})"

    result, _ = translated(f"{{n, plural, one {{{singular}}} other {{# files went}}}}", script, language)
    for number in (0, 1, 2, 3, 5, 11, 21, 22, 100, 101):
        text = shown(result.translation, {"n": number}, language)
        assert text.endswith(f"({category(number)})") and (number == 1 or text.startswith(f"{number} file"))


def test_a_singular_stays_singular_when_the_model_spells_its_number():
    french = {"1 file": "un fichier", "X1 file": "X1 fichier", "P1 file": "P1 fichier", "71 files": "71 fichiers"}
    result, _ = translated("{n, plural, one {# file} other {# files}}", french.get)
    assert (result.translation, result.warnings) == ("{n, plural, one {# fichier} other {# fichiers}}", [])


def test_combinations_are_bounded():
    message = ", ".join(f"{{n{number}, plural, one {{# cat}} other {{# cats}}}}" for number in range(30))
    result, asked = translated(message, str.upper)
    assert len(asked) <= 5 * 64 and [finding.code for finding in result.findings] == ["in-pieces"]
    values = {f"n{number}": number % 3 + 1 for number in range(30)}
    assert shown(result.translation, values) == shown(message, values).upper()


@pytest.mark.parametrize(
    "message",
    [
        "{n, plural, one {# file} other {# files}",
        "{n, plural, one {# file} other {# files}}} left",
        "{n, plural, one {# file}}",
        "{n, plural one {# file} other {# files}}",
        "{n, plurals, one {# file} other {# files}}",
        "{n, plural, one {a} one {b} other {c}}",
        "{n, plural, other {the '{ sign}}",
        "{a, select, other {more " * 50 + "}}" * 50,
    ],
)
def test_a_malformed_message_is_kept_with_a_finding(message):
    result, asked = translated(message)
    assert (result.translation, asked) == (message, [])
    assert [finding.code for finding in result.findings] == ["malformed-message"]


def test_a_tag_around_several_sentences_stays_whole_in_each_branch():
    result, _ = translated("<b>Look here. You have {n, plural, one {# cat} other {# cats}}.</b> Go.")
    assert re.findall(r"</?b>|[{}]", result.translation) == ["{", *["{", "<b>", "</b>", "}"] * 2, "}"]


def test_an_elision_never_quotes_an_argument():
    result, _ = translated("The house of {name}", lambda _: "La maison d'X1")
    assert shown(result.translation, {"name": "Anne"}) == "La maison d’Anne"


def test_a_memory_gives_a_whole_message_as_its_translator_wrote_it():
    pair = "{g, select, male {He} other {They}} came.", "{g, select, male {Il} female {Elle} other {On}} arrive."
    result, _ = translated(pair[0], memory=[pair])
    assert (result.translation, result.origin) == (pair[1], "memory")


def xliff_target(source, script, tmp_path):
    path = tmp_path / "app.xlf"
    path.write_text(
        '<xliff version="1.2"><file source-language="en" original="a" datatype="plaintext"><body>'
        f'<trans-unit id="1"><source>{source}</source></trans-unit></body></file></xliff>'
    )
    target = etree.fromstring(through(path, script, guards=False)).find(".//target")
    return (target.text or "") + "".join(f"[{code.get('id')}]{code.tail or ''}" for code in target)


def test_angular_keeps_its_codes_and_has_no_quoting(tmp_path):
    french = {"it's empty": "l'étagère est vide", "one book": "un livre", "71 books": "71 livres d'art"}
    source = """{VAR_PLURAL, plural, =0 {it's empty} =1 {one book} other {<x id="INTERPOLATION"/> books}}"""
    expected = "{VAR_PLURAL, plural, =0 {l'étagère est vide} =1 {un livre} other {[INTERPOLATION] livres d'art}}"
    assert xliff_target(source, french.get, tmp_path) == expected


def test_a_files_code_beside_a_plural_is_written_once(tmp_path):
    french = {"The file of X1 is lost": "Le fichier de X1 est perdu", "The files of X1 is lost": "Les fichiers de X1 sont perdus"}  # fmt: skip
    target = xliff_target('The {n, plural, =1 {file} other {files}} of <x id="1"/> is lost', french.get, tmp_path)
    assert target.count("[1]") == 1
    assert [shown(target, {"n": n}) for n in (1, 2)] == [text.replace("X1", "[1]") for text in french.values()]


def test_a_message_over_several_lines_is_read_in_any_file(tmp_path):
    message = '{n, plural,\n\tone {# lamp for <me> & you}\n\tother {# "lamps" for two}\n}'
    catalogue = polib.POFile()
    catalogue.append(polib.POEntry(msgid=message))
    catalogue.save(tmp_path / "app.po")
    (tmp_path / "en.json").write_text(json.dumps({"lamps": message}))
    in_po = polib.pofile(through(tmp_path / "app.po", accented, guards=False))[0].msgstr
    in_json = json.loads(through(tmp_path / "en.json", accented, guards=False))["lamps"]
    in_xliff = xliff_target(message.replace("&", "&amp;").replace("<", "&lt;"), accented, tmp_path)
    assert in_po == in_json == in_xliff != message and unaccented(in_po) == message

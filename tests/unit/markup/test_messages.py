"""Placeholders, options, access keys, plural forms and light markup inside a message."""

import re

import pytest
from markdown_it import MarkdownIt

from support.documents import accented, backwards, hostile, unaccented
from support.scripted import ScriptedDecoder, translate_line


def asked_for(line):
    """The sentences that the model gets for a line."""
    decoder = ScriptedDecoder(str)
    decoder.review([line], splits=True, guards=False)
    return decoder.asked[0] if decoder.asked else []


def translation(line, script=accented):
    return translate_line(line, script, splits=True, guards=False)[0]


SPANS = [
    "%name%", "%order_total%", "%{owner}", "%<owner>s", "#{owner}", ":owner", ":Owner", ":first_name", "{{owner}}",
    "{{- owner}}", "$t(common.more)", '$t(hero, {"count": 2})', "@:message.hello", "@.lower:message.hello", "{'@'}",
    "{ $owner }", "{$START_BOLD}", "{0,-10:N2}", "{when, date, ::yMMMMd}", "__owner__", ":rocket:",
    "--password", "--no-color", "--out=FILE", "--color[=WHEN]", "--[no-]progress", "--mode='zero'", "-e", "-o", "-mode=one", "--hook-<name>", "-e,--echo", "--file <some-file>",
    ":func:`open_valve`", ":py:meth:`~os.open`", "`Some section`_", "|project|", "``one *two*``",
]  # fmt: skip


@pytest.mark.parametrize("span", SPANS)
def test_a_span_is_hidden_from_the_model_and_comes_out_once(span):
    for line in (f"Please see {span} for more.", f"{span} is here", f"Now go to ({span})."):
        assert translation(line) == span.join(map(accented, line.split(span)))
        for function in (backwards, lambda _: "rien", lambda text: f"{text} {text}"):
            assert translation(line, function).count(span) == 1


@pytest.mark.parametrize(
    "line",
    [
        "We meet at 10:30, or at 11:45 a.m. in room B:2.",
        "Voici la règle : personne ne sort :le gardien l'a dit.",
        "Note:this is R&D at AT&T",
        "Barnes&Noble",
        "Q&A",
        "rock&roll for you",
        "He paused -- and then--without a word--left - for good.",
        "They may --as some do-- leave.",
        "-I know.",
        "-A dog came.",
        "pest-resistant or -tolerant plants at -5 degrees",
        "Set the user_name and max_open_files",
        "Page_Down",
        "The _id field is required.",
        "5*3*2 and *.txt, *.md or 2 * 3 * 4",
        "Fill in ____ the blank",
        "See a[i][j] and [sic] (the rest) or [1][2].",
        "Up 5% to 20%, or 100%sure",
        "Home | About the company",
        "Use the | sign to join two programs",
        "Smile :) or :D now",
    ],
)
def test_ordinary_text_reaches_the_model_as_it_is(line):
    assert asked_for(line) == [line]


@pytest.mark.parametrize(
    "synopsis",
    ["git merge-base [-a | --all] <commit>...", "copy [OPTION]... SOURCE DEST", "go [-o option] (--more | --one)"],
)
def test_the_synopsis_of_a_command_stays_whole(synopsis):
    assert asked_for(synopsis) == []
    assert translation(f"Usage: {synopsis}", lambda _: "Emploi:") == f"Emploi : {synopsis}"
    assert asked_for(f"{synopsis} shows some more")


def test_a_sentence_ends_after_a_placeholder():
    assert asked_for("It is in {folder}. Open it now?") == ["It is in X1.", "Open it now?"]


LABELS = ["&File", "E&xit", "Save &As...", "Close the win&dow", "Search for a &book", "Zoo&m in:", "Re&load %s"]


@pytest.mark.parametrize("sign", "&_~")
@pytest.mark.parametrize("label", LABELS)
def test_a_label_is_translated_without_its_key_and_gets_one_back(label, sign):
    if sign == "~" and "&book" in label:
        label = label.title()
    label = label.replace("&", sign)
    assert asked_for(label) == asked_for(label.replace(sign, ""))
    for script in (accented, backwards, lambda _: "Quitter", *map(hostile, range(10))):
        text = translation(label, script).replace(sign * 2, "")
        assert len(re.findall(rf"{sign}(?!\s)", text)) == 1 and re.search(rf"{sign}[^\W_]", text)


@pytest.mark.parametrize(
    ("label", "output", "expected"),
    [
        ("&Print the page", "Imprimer la page", "Imprimer la &page"),
        ("&Close", "Fermer la fenêtre", "Fermer la &fenêtre"),
        ("_Write", "Écrire", "É_crire"),
        ("Find && &Replace", "Trouver & remplacer", "Trouver && &remplacer"),
        ("&Open...", "開く...", "開く(&O)..."),
        ("Open (&O)", "Ouvrir", "&Ouvrir"),
        ("&File", "Файл", "&Файл"),
    ],
)
def test_the_key_goes_on_a_letter_that_can_be_typed(label, output, expected):
    assert translation(label, lambda _: output) == expected


def test_a_memory_keeps_the_key_that_its_translator_chose():
    decoder = ScriptedDecoder(accented)
    memory = decoder.memory([("&File", "Fic&hier"), ("Save", "Enregistrer")])
    results = decoder.review(["&File", "&Save"], memory=memory)
    assert [result.translation for result in results] == ["Fic&hier", "Enregi&strer"]


@pytest.mark.parametrize(
    ("line", "forms"),
    [
        ("car | cars", ["car", "cars"]),
        ("no apples | one apple | {count} apples", ["no apples", "one apple", "71 apples"]),
        ("{n} person | {n} people", ["1 person", "71 people"]),
        ("One owl is here|%count% owls are here", ["One owl is here", "71 owls are here"]),
        ("{0} None|{1} :count goose|[2,*] :count geese", ["None", "1 goose", "71 geese"]),
        ("{0}No one|]0,1]Someone|]1,Inf[Everyone", ["No one", "Someone", "Everyone"]),
        ("{0} rose|{0} roses", ["X1 rose", "X1 roses"]),
    ],
)
def test_each_plural_form_is_translated_alone(line, forms):
    assert asked_for(line) == forms
    assert unaccented(translation(line)) == line
    assert translation(line, lambda text: f"{text} | {text}").count("|") == line.count("|")


MARKDOWN = [
    "You must **never** open the *red* door.",
    "Do _not_ go to ~~the old~~ the ***new*** house.",
    'Read the [safety **rules**](https://example.org/a_(b) "Rules") before you go.',
    "See [the `open` notes][notes] or ![one rose](rose.png) over here.",
    "Go to [the home of {owner}](/home/{owner}) **now, *or* never**.",
]


@pytest.mark.parametrize("line", MARKDOWN)
def test_markdown_keeps_its_structure_and_its_words_are_translated(line):
    def html(text):
        return MarkdownIt().enable("strikethrough").render(f"{text}\n\n[notes]: /notes")

    def tags(text):
        return sorted(re.sub(r' alt="[^"]*"', "", tag) for tag in re.findall(r"<[^>]+>", html(text)))

    assert unaccented(translation(line)) == line
    assert not re.search("[eo]", re.sub(r"<code>.*?</code>|<[^>]+>|\{owner\}", "", html(translation(line))))
    for script in (accented, backwards, lambda text: f"*a* [b](c) `d` _e_ {text}"):
        assert tags(translation(line, script)) == tags(line)


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("See :ref:`the rules <the-rules>` now", "SEE :ref:`THE RULES <the-rules>` NOW"),
        ("A `user guide <https://example.org/a>`__ helps", "A `USER GUIDE <https://example.org/a>`__ HELPS"),
        ("Press :guilabel:`Save all` twice [1]_", "PRESS :guilabel:`SAVE ALL` TWICE [1]_"),
        ("Call :c:func:`open_valve` on *each* pump", "CALL :c:func:`open_valve` ON *EACH* PUMP"),
    ],
)
def test_restructured_text_keeps_its_roles_and_targets(line, expected):
    assert translation(line, str.upper) == expected


@pytest.mark.parametrize("ending", ["", " :", "."])
def test_a_literal_block_is_announced_by_two_colons(ending):
    assert translation("Do this::", lambda _: f"Faites ceci{ending}") == "Faites ceci::"


@pytest.mark.parametrize("markup", ['<a href="/{0}">word{0} more</a>', "[word{0} more](/{0})", "word{0} 👍 more"])
def test_a_sentence_with_many_tags_is_translated_in_small_pieces(markup):
    line = "See " + ", ".join(map(markup.format, range(500))) + " now."
    assert max(map(len, asked_for(line))) < len(" ".join(asked_for(line))) / 5
    text, warnings = translate_line(line, accented, guards=False)
    assert unaccented(text) == line and "wọrd499" in text and "in pieces" in warnings[0]


@pytest.mark.parametrize(
    "line",
    [
        'Read [the guide](guide.md "TEXT") first.',
        "See ![](door.png 'TEXT') here.",
        'Read <a href="/" title="TEXT">the guide</a> first.',
        "<img ALT='TEXT'>",
        '{n, plural, one {Open <a aria-label="TEXT"># door</a>} other {Open # doors}}',
    ],
)
def test_prose_inside_a_tag_or_a_target_is_kept_and_reported(line):
    def is_reported(message, text):
        output, warnings = translate_line(message.replace("TEXT", text), accented, splits=True, guards=False)
        assert text in output
        return any("is not translated" in warning for warning in warnings)

    assert is_reported(line, "The red door")
    assert not is_reported(line, "door.png")
    assert not is_reported('Type `<a title="TEXT">` here.', "The red door")

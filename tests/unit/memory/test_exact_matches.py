"""An exact match comes back as the translator wrote it, with the sentence's own tags and placeholders."""

import polib
import pytest
from hypothesis import given, strategies as st

from fairseq_docnmt import MemoryMatch
from fairseq_docnmt.markup.glossary import Glossary
from support.memories import tmx, unit
from support.scripted import ScriptedDecoder, through


def recalled(lines, *memories, bare=False, **options):
    """The results, and the sources that were decoded. The model only puts a word in front."""
    decoder = ScriptedDecoder(lambda source: f"Voici {source}")
    memory = decoder.memory(*memories, bare=bare)
    results = decoder.review(lines, memory=memory, splits=not bare, bare=bare, guards=False, **options)
    return results, sum(decoder.asked, [])


def translations(*args, **options):
    return [result.translation for result in recalled(*args, **options)[0]]


@pytest.mark.parametrize("bare", [False, True])
def test_an_exact_match_is_not_decoded_nor_typeset(bare):
    pair = ("Is it open?", 'L\'a-t-on  ouvert\u202f? "Oui"!')
    (known, new), asked = recalled(["Is it open?", "Is it shut?"], [pair], bare=bare)
    assert (known.translation, known.origin, known.match) == (pair[1], "memory", MemoryMatch(*pair, 1.0))
    assert (new.origin, new.match) == ("model", MemoryMatch(*pair, 0.667))
    assert asked == ["Is it shut?"]


def test_what_has_no_words_is_copied_and_has_no_match():
    (result,), _ = recalled(["12 / 4"], [("Open it.", "Ouvrez-le.")])
    assert (result.translation, result.origin, result.match) == ("12 / 4", "copied", None)


@pytest.mark.parametrize("line", ["Don’t  save it.", " Don't save\u00a0it. ", "Don't sa\u00adve it."])
def test_differences_of_typing_do_not_count(line):
    assert translations([line], [("Don't save it.", "Ne gardez rien.")])[0].strip() == "Ne gardez rien."


@pytest.mark.parametrize(
    "line", ["Save 3 files.", "save 2 files.", "Save 2 files?", "Save 2 files", "Save 2 files. Now"]
)
def test_any_other_difference_is_decoded(line):
    (result,), asked = recalled([line], [("Save 2 files.", "Gardez 2 fichiers.")])
    assert asked and result.origin == "model" and result.match.similarity < 1


@pytest.mark.parametrize(
    ("source", "target", "line", "expected"),
    [
        ("%s keeps you safe.", "Avec %s, rien à craindre.", "{app} keeps you safe.", "Avec {app}, rien à craindre."),
        ("{a} likes {b}.", "{b} plaît à {a}.", "{user} likes {post}.", "{post} plaît à {user}."),
        ("{a} likes {b}.", "{b} plaît à {a}.", "{b} likes {a}.", "{a} plaît à {b}."),
        ("%s likes %s.", "%2$s plaît à %1$s.", "%s likes %s.", "%2$s plaît à %1$s."),
        ("%s likes %s.", "%2$s plaît à %1$s.", "{a} likes {b}.", "{b} plaît à {a}."),
        ("Click <b>Save</b>.", "<b>Garder</b> : cliquez.", "Click <i>Save</i>.", "<i>Garder</i> : cliquez."),
        ("Click <b>Save</b>.", "<b>Garder</b> : cliquez.", "Click Save.", "Garder : cliquez."),
        ("See https://a.org/x now.", "Voyez https://a.org/x.", "See https://b.org/y now.", "Voyez https://b.org/y."),
        (
            "See https://a.org/en now.",
            "Voyez https://a.org/fr.",
            "See https://a.org/en now.",
            "Voyez https://a.org/fr.",
        ),
    ],
)
def test_it_takes_the_sentences_own_placeholders_and_tags(source, target, line, expected):
    (result,), asked = recalled([line], [(source, target)])
    assert (result.translation, asked) == (expected, [])


@pytest.mark.parametrize(
    ("source", "target", "line"),
    [
        ("{a} likes {b}.", "{b} plaît à {a}.", "%s likes %d."),
        ("Hello, {name}.", "Bonjour.", "Hello, {name}."),
        ("Hello, {name}.", "Bonjour, {nom}.", "Hello, {name}."),
        ("See https://a.org/en now.", "Voyez https://a.org/fr.", "See https://b.org/en now."),
    ],
)
def test_an_entry_that_would_break_a_program_or_a_link_is_not_taken(source, target, line):
    (result,), asked = recalled([line], [(source, target)])
    assert asked and result.origin == "model"


@given(st.permutations(range(4)), st.lists(st.sampled_from(["{%s}", "%%(%s)s", "{{%s}}"]), min_size=4, max_size=4))
def test_each_placeholder_goes_where_its_counterpart_went(order, styles):
    theirs, ours = [f"{{old{n}}}" for n in range(4)], [style % f"new{n}" for n, style in enumerate(styles)]
    source, target = "From {} to {} by {} with {}.", "De {} à {} par {} avec {}."
    pair = source.format(*theirs), target.format(*(theirs[n] for n in order))
    assert translations([source.format(*ours)], [pair]) == [target.format(*(ours[n] for n in order))]


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("a.md", "Open [the page](a.html) now.\n", "Vite, ouvrez [la page](a.html).\n"),
        ("a.html", '<p>Open <a href="x">the page</a> now.</p>', '<p>Vite, ouvrez <a href="x">la page</a>.</p>'),
        ("a.html", "<p>Fish &amp; chips</p>", "<p>Poisson &amp; frites &lt;3</p>"),
        ("a.md", "Run `ls -l` first.\n", "Lancez `ls -l` d'abord.\n"),
    ],
)
def test_a_tmx_files_codes_become_the_documents_markup(name, text, expected, tmp_path):
    start, end = '<bpt i="1" x="1">{\\b </bpt>', '<ept i="1">}</ept>'
    memory = tmx(
        tmp_path / "memory.tmx",
        unit(f"Open {start}the page{end} now.", f"Vite, ouvrez {start}la page{end}."),
        unit("Fish &amp; chips", "Poisson &amp; frites &lt;3"),
        unit("Run ls -l first.", "Lancez ls -l d'abord."),
    )
    (tmp_path / name).write_text(text)
    assert through(tmp_path / name, lambda source: "Faux.", [memory]) == expected


def test_paragraphs_and_their_sentences_find_each_other():
    whole = ("It is late. We go home.", "Il est tard. Nous rentrons.")
    assert translations(["We go home."], [whole]) == ["Nous rentrons."]
    assert translations([whole[0]], [("It is late.", "Il est tard."), ("We go home.", "Nous rentrons.")]) == [whole[1]]
    assert translations([whole[0]], [(whole[0], "Comme il est tard, on rentre.")]) == ["Comme il est tard, on rentre."]
    (mixed,), asked = recalled(["It is late. We stay."], [whole])
    assert (mixed.translation, mixed.origin, asked) == ("Il est tard. Voici We stay.", "model", ["We stay."])


def test_the_same_neighbours_win_and_then_the_newest(tmp_path):
    memory = tmx(
        tmp_path / "memory.tmx",
        unit("Door", "Porte"),
        unit("Open", "Ouverte", "20010101T000000Z"),
        unit("File", "Fichier"),
        unit("Edit", "Édition"),
        unit("Open", "Ouvrir", "20240101T000000Z"),
        unit("Help", "Aide"),
        unit("Open", "Ouvert", "20100101T000000Z"),
    )
    assert translations(["Door", "Open"], memory)[1] == "Ouverte"
    assert translations(["Help", "Open"], memory)[1] == "Ouvert"
    assert translations(["Other", "Open"], memory)[1] == "Ouvrir"
    assert translations(["Open"], [("Open", "Ouvert"), ("Open", "Ouvrir")]) == ["Ouvrir"]


def test_earlier_memories_win_and_remembered_pairs_win_over_all():
    decoder = ScriptedDecoder(str)
    memory = decoder.memory([("Open", "Premier")], [("Open", "Second"), ("Shut", "Fermer")])

    def translated():
        return [result.translation for result in decoder.review(["Open", "Shut", "Line 7"], memory=memory)]

    assert translated() == ["Premier", "Fermer", "Line 7"]
    memory.remember("Open", "Ancien")
    for number in range(300):  # More than one page of them.
        memory.remember(f"Line {number}", f"Ligne {number}")
    assert translated() == ["Ancien", "Fermer", "Ligne 7"]
    memory.remember("Open", "Nouveau")
    assert translated()[0] == "Nouveau"


def test_an_exact_match_is_the_next_sentences_context():
    decoder = ScriptedDecoder(lambda source, earlier: f"Après {earlier[-1]}", window=1)
    results = decoder.review(["A lamp", "It shines"], memory=decoder.memory([("A lamp", "Une lampe")]), guards=False)
    assert results[1].translation == "Après Une lampe"


def test_an_exact_match_that_lacks_a_term_is_reported_and_kept():
    glossary = Glossary.load({"folder": "dossier"}, "en", "fr")
    (result,), _ = recalled(["Open the folder."], [("Open the folder.", "Ouvrez le répertoire.")], glossary=glossary)
    assert result.translation == "Ouvrez le répertoire." and [each.code for each in result.findings] == ["missing-term"]


def test_a_catalogues_finished_entries_fill_in_its_others(tmp_path):
    (tmp_path / "a.po").write_text(
        '#, c-format\nmsgid "%d%% of %s"\nmsgstr "%2$s à %1$d %%"\n\n'
        '#, c-format\nmsgctxt "bar"\nmsgid "%d%% of %s"\nmsgstr ""\n\n'
        '#, fuzzy\nmsgid "Shut"\nmsgstr "Douteux"\n\nmsgctxt "menu"\nmsgid "Shut"\nmsgstr ""\n\n'
        'msgid "Help"\nmsgstr "Aide"\n\nmsgctxt "menu"\nmsgid "Help"\nmsgstr ""\n'
    )
    written = polib.pofile(through(tmp_path / "a.po", lambda source: "Fermer", [[("Help", "Secours")]]))
    assert [entry.msgstr for entry in written if entry.msgctxt] == ["%2$s à %1$d %%", "Fermer", "Aide"]


def test_an_xliff_files_finished_units_fill_in_its_others(tmp_path):
    units = [
        '<source>Press <g id="1">Save</g> <x id="2"/></source><target><x id="2"/> <g id="1">Garder</g>, vite</target>',
        '<source>Shut</source><target state="needs-review-translation">Douteux</target>',
        '<source>Press <g id="7">Save</g> <x id="8"/></source>',
        "<source>Shut</source>",
    ]
    body = "".join(f'<trans-unit id="{number}">{each}</trans-unit>' for number, each in enumerate(units))
    file = f'<file source-language="en" target-language="fr"><body>{body}</body></file>'
    (tmp_path / "a.xlf").write_text(f'<xliff version="1.2">{file}</xliff>')
    written = through(tmp_path / "a.xlf", lambda source: "Fermer")
    assert '><x id="8"/> <g id="7">Garder</g>, vite</target>' in written
    assert written.count("Douteux") == written.count(">Fermer</target>") == 1

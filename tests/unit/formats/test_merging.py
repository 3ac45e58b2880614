"""A reviewer's edits pass from one translation of a file to the next."""

import json
import random

import polib
import pytest
from lxml import etree

from fairseq_docnmt.formats.merging.entries import po_entries, xliff_entries
from fairseq_docnmt.formats.merging.text import merge_text

WORDS = [f"mot{number}" for number in range(60)] + ["le", "de", "la", "un"] * 10


def merged(*texts, entries=None):
    result = merge_text(*(text.encode() for text in texts), entries)
    return result._replace(content=result.content.decode())


def sentence(rng):
    return " ".join(rng.choices(WORDS, k=rng.randint(4, 14))).capitalize() + f" n{rng.randrange(10**6)}."


def reworded(rng, text):
    if rng.random() < 0.4:
        return " ".join(sentence(rng) for _ in range(rng.randint(1, 3)))
    words = text.split()
    for _ in range(rng.randint(1, 3)):
        place = rng.randrange(len(words))
        words[place : place + rng.randint(0, 2)] = [f"revu{rng.randrange(99)}"] * rng.randint(1, 2)
    return " ".join(words)


def as_po(texts, finished):
    catalogue = polib.POFile()
    for line, (key, text) in enumerate(texts.items()):
        flags = [] if key in finished else ["fuzzy"]
        catalogue.append(polib.POEntry(msgid=f"Source {key}", msgstr=text, flags=flags, occurrences=[("a.c", line)]))
    return str(catalogue)


def as_xliff(texts, finished):
    units = (
        f'<trans-unit id="{key}">\n <source>Source {key}</source>\n'
        f' <target state="{"final" if key in finished else "needs-review-translation"}">{text}</target>\n</trans-unit>\n'
        for key, text in texts.items()
    )
    return f"<xliff><file><body>\n{''.join(units)}</body></file></xliff>\n"


LAYOUTS = {
    "paragraphs": (lambda texts, _: "\n\n".join(texts.values()) + "\n", None),
    "lines without a last line end": (lambda texts, _: "\n".join(texts.values()), None),
    "json": (lambda texts, _: json.dumps(texts, indent=2), None),
    "html": (lambda texts, _: "".join(f"<li>\n  {text}\n</li>\n" for text in texts.values()), None),
    "po": (as_po, po_entries),
    "xliff": (as_xliff, xliff_entries),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_edits_and_changes_of_different_passages_both_arrive(layout):
    write, entries = LAYOUTS[layout]
    for seed in range(150):
        rng = random.Random(seed)
        base = {f"k{number}": sentence(rng) for number in range(rng.randint(2, 12))}
        edits = {key: reworded(rng, base[key]) for key in rng.sample(list(base), rng.randint(1, len(base)))}
        items = []
        for key, text in base.items():
            items += [(f"new-{key}", sentence(rng))] if rng.random() < 0.2 else []
            if key in edits or rng.random() < 0.5:
                items.append((key, text))
            elif rng.random() < 0.6:
                items.append((f"changed-{key}", reworded(rng, text)))
        if layout != "json" and rng.random() < 0.5:
            items.insert(rng.randrange(len(items)), items.pop())
        items += [("last", sentence(rng))] if rng.random() < 0.3 else []
        new = dict(items)
        result = merged(write(base, ()), write(base | edits, edits), write(new, ()), entries=entries)
        assert (result.content, result.displaced) == (write(new | edits, edits), []), seed


def test_an_edit_stays_where_only_the_markup_or_another_sentence_of_its_line_changes():
    written = "2. Ouvrir les [paramètres](old.md). La copie reste 30 jours.\n"
    reviewed = written.replace("Ouvrir les", "Ouvrez vos")
    new = "3. Ouvrir les [paramètres](new.md). La copie reste 60 jours.\n"
    result = merged(written, reviewed, new)
    assert result.content == new.replace("Ouvrir les", "Ouvrez vos") and result.blended == [reviewed.strip()]


def test_a_sentence_that_both_changed_follows_the_source_and_is_reported():
    written = "Un.\n\nLa copie est gardée pendant 30 jours.\n\nDeux.\n"
    reviewed = "Une.\n\nCette copie est gardée durant trente jours.\n\nDeux.\n"
    result = merged(written, reviewed, written.replace("30", "60"))
    assert result.content == written.replace("30", "60").replace("Un.", "Une.")
    assert result.displaced == ["Cette copie est gardée durant trente jours."]


def test_of_equal_lines_only_the_edited_one_changes():
    written = "# A\n\nOuvrir\n\n# B\n\nOuvrir\n"
    result = merged(written, "# A\n\nOuvrir\n\n# B\n\nOuvert\n", "# C\n\nOuvrir\n\n" + written)
    assert result.content == "# C\n\nOuvrir\n\n# A\n\nOuvrir\n\n# B\n\nOuvert\n"


def test_paragraphs_that_a_reviewer_adds_or_removes_stay_so():
    written, reviewed = "Un.\n\nDeux.\n\nTrois.\n", "Préface.\n\nUn.\n\nTrois.\n\nNote du traducteur.\n"
    result = merged(written, reviewed, "Un autre.\n\nDeux.\n\nTrois.\n")
    assert result.content == reviewed.replace("Un.", "Un autre.")


def test_a_file_on_one_line_keeps_the_edits_of_its_other_values():
    written = {"a": "Ouvrir le fichier", "b": "Fermer la page", "c": "Tout effacer"}
    reviewed, new = written | {"a": "Ouvrez-le", "b": "Fermez la page"}, written | {"b": "Quitter", "d": "Aide"}
    assert json.loads(merged(*map(json.dumps, (written, reviewed, new))).content) == new | {"a": "Ouvrez-le"}


def test_an_approval_does_not_pass_to_a_changed_message():
    written, new = {"old": "Supprimer le fichier"}, {"new": "Supprimer le fichier"}
    result = merged(as_po(written, ()), as_po(written, written), as_po(new, ()), entries=po_entries)
    assert [entry.fuzzy for entry in polib.pofile(result.content)] == [True]
    texts = as_xliff(written, ()), as_xliff(written, written), as_xliff(written, ()).replace("Source", "Other")
    assert etree.XML(merged(*texts, entries=xliff_entries).content).xpath("//@state") == ["needs-review-translation"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_keeps_the_form_in_which_the_reviewer_saved_it(encoding):
    def saved(text):
        return text.replace("\n", "\r\n").encode(encoding)

    result = merge_text("Été.\n\nDeux.\n".encode(), saved("L'été.\n\nDeux.\n"), "Été.\n\nTrois.\n".encode())
    assert result == (saved("L'été.\n\nTrois.\n"), [], [])

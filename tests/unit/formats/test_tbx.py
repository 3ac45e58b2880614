"""A termbase gives a glossary's rows."""

import pytest

from fairseq_docnmt import UserError
from fairseq_docnmt.corpus.choosing import choose
from fairseq_docnmt.corpus.texts import term_pairs, texts_in
from fairseq_docnmt.formats.format import REFERENCE, SOURCE

ENTRIES = [
    {
        "de": ["Lampe"],
        "en-GB": ["lamp", "light:deprecated"],
        "fr": ["loupiote:deprecated", "luminaire:admitted", "lampe:preferred", "quinquet:superseded"],
    },
    {"en": ["only English"], "de": ["nur Deutsch"]},
    {"fr": ["sans anglais"]},
    {"en": ["banned"], "fr": ["interdit:deprecated"]},
    {
        "EN-us": ["e-mail"],
        "fr-CA": ["courriel", "mail:deprecated"],
        "fr-FR": ["mail"],
        "pt-PT": ["correio"],
        "pt_BR": ["e-mail"],
        "zh-TW": ["電郵"],
    },
]
LAMPS = [("lamp", "lampe"), ("lamp", "luminaire"), ("light", "lampe"), ("light", "luminaire")]
_NOTE = '<termNote type="administrativeStatus">{status}Term-admn-sts</termNote>'
_VERSION_2 = (
    '<!DOCTYPE martif SYSTEM "TBXcoreStructV02.dtd"><martif type="TBX" xml:lang="en">',
    "termEntry",
    "langSet",
)
_VERSION_3 = ('<tbx xml:lang="en" xmlns="urn:iso:std:iso:30042:ed-2" xmlns:min="min">', "conceptEntry", "langSec")
STYLES = {
    "tig": (*_VERSION_2, "<tig><term>{term}</term>{note}</tig>", _NOTE),
    "ntig": (
        *_VERSION_2,
        "<ntig><termGrp><term>{term}</term><termNoteGrp>{note}</termNoteGrp></termGrp></ntig>",
        _NOTE,
    ),
    "attributes": (*_VERSION_3, "<termSec><term>\n {term}\n</term>{note}</termSec>", _NOTE),
    "tags": (
        *_VERSION_3,
        "<termSec><term><hi>{term}</hi></term>{note}</termSec>",
        "<min:usageStatus>{status}</min:usageStatus>",
    ),
}


def termbase(path, style="tig", entries=ENTRIES):
    root, entry_tag, language_tag, group, note = STYLES[style]
    body = ""
    for entry in entries:
        body += f"<{entry_tag}>"
        for language, terms in entry.items():
            body += f'<{language_tag} xml:lang="{language}">'
            for term, _, status in (each.partition(":") for each in terms):
                body += group.format(term=term, note=status and note.format(status=status))
            body += f"</{language_tag}>"
        body += f"</{entry_tag}>\n"
    path.write_text(f"{root}<text><body>{body}</body></text></{'martif' if 'martif' in root else 'tbx'}>")
    return path


def rows(path, source="en", target="fr"):
    texts = texts_in(path, needs_pairs=True)
    return list(term_pairs(*choose(texts, SOURCE, source), *choose(texts, REFERENCE, target)))


@pytest.mark.parametrize("name", ["terms.tbx", "terms.xml", "terms"])
@pytest.mark.parametrize("style", STYLES)
def test_each_source_term_has_the_allowed_targets_with_the_preferred_one_first(style, name, tmp_path):
    assert rows(termbase(tmp_path / name, style)) == [*LAMPS, ("e-mail", "mail"), ("e-mail", "courriel")]


def test_the_languages_choose_the_direction_and_the_region(tmp_path):
    path = termbase(tmp_path / "terms.tbx")
    assert rows(path, "en", "fr-CA") == [*LAMPS, ("e-mail", "courriel")]
    assert rows(path, "eng_Latn", "pt-PT") == [("e-mail", "correio")]
    assert rows(path, "de", "en") == [("Lampe", "lamp"), ("nur Deutsch", "only English")]
    with pytest.raises(UserError, match="no entry with a term in en and an allowed one in zh.*zh-TW"):
        rows(path, "en", "zh")
    with pytest.raises(UserError, match="not it"):
        rows(path, "en", "it")


def test_without_named_languages_the_roots_is_the_source_and_only_one_other_will_do(tmp_path):
    entries = [{"fr-FR": ["lampe"], "en-GB": ["lamp"]}, {"en-US": ["truck"], "fr": ["camion"]}]
    assert rows(termbase(tmp_path / "a.tbx", entries=entries), None, None) == [("lamp", "lampe"), ("truck", "camion")]
    with pytest.raises(UserError, match="Name both languages"):
        rows(tmp_path / "a.tbx", None, "en")
    with pytest.raises(UserError, match="Name the language"):
        rows(termbase(tmp_path / "b.tbx"), None, None)


@pytest.mark.parametrize("status", ["notRecommended", "Not recommended", "obsolete", "Forbidden"])
def test_other_words_for_a_banned_term_are_known(status, tmp_path):
    path = termbase(tmp_path / "a.tbx", "tags", [{"en": ["lamp"], "fr": [f"loupiote:{status}", "lampe"]}])
    assert rows(path) == [("lamp", "lampe")]


def test_the_doctypes_file_is_never_read(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "TBXcoreStructV02.dtd").write_text('<!ENTITY word "lampe">')
    with pytest.raises(UserError, match="word"):
        rows(termbase(tmp_path / "a.tbx", entries=[{"en": ["lamp"], "fr": ["&word;"]}]))


def test_terms_without_a_language_are_refused_with_their_line(tmp_path):
    with pytest.raises(UserError, match="line 2: these terms name no language"):
        rows(termbase(tmp_path / "a.tbx", entries=[{"en": ["lamp"]}, {"": ["lampe"]}]))

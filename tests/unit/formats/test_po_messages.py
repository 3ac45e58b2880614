"""gettext's format flags, plural forms and charsets, with msgfmt as the judge."""

import gettext
import re
import shutil
import subprocess

import polib
import pytest

from fairseq_docnmt.corpus.prefix import files_of
from fairseq_docnmt.errors import UserError
from support.documents import accented, backwards, hostile, unaccented
from support.scripted import through

DIRECTIVES = {
    "c": ["%<PRIu64>", "%a", "% d", "%'10.*lf", "%zu", "%m"],
    "objc": ["%1$@", "%2$lld"],
    "python": ["%(user name)s", "%(total)#x", "%(owner)r"],
    "python-brace": ["{owner.name}", "{0:{width}}"],
    "java": ["{0}", "{1,number,#.00}", "{2,date,long}"],
    "java-printf": ["%,d", "%tY", "%<te", "%n", "%b"],
    "csharp": ["{0,-8:N2}", "{1}"],
    "javascript": ["%j", "%05d"],
    "scheme": ["~a", "~10,2f", "~s"],
    "lisp": ["~A", "~D", "~{~A~^, ~}", "~%"],
    "elisp": ["%S", "%-5d"],
    "librep": ["%S", "%d"],
    "ruby": ["%<total>05d", "%{owner}"],
    "sh": ["$owner", "${home}"],
    "awk": ["%5.1e", "%s"],
    "lua": ["%q", "%d"],
    "object-pascal": ["%0:s", "%1:8.2n", "%m"],
    "smalltalk": ["%1", "%2"],
    "qt": ["%1", "%L2", "%10"],
    "qt-plural": ["%Ln"],
    "kde": ["%1", "%2"],
    "kde-kuit": ["<filename>%1</filename>", "%2"],
    "boost": ["%1%", "%|2$+5|"],
    "tcl": ["%ld", "%s"],
    "perl": ["%vd", "%2s"],
    "perl-brace": ["{owner}", "{home}"],
    "php": ["%'*10s", "%b"],
    "gcc-internal": ["%qE", "%<return%>", "%<%s%>", "%wd", "%+D"],
    "gfc-internal": ["%s", "%L", "%C"],
    "ycp": ["%1", "%2"],
}
"""For each format that gettext 0.21 checks, directives that can share a message."""
NEWER = {"c++": ["{:>8}", "{}"], "rust": ["{owner:?}"], "go": ["%[2]v", "%[1]q"], "ocaml": ["%Ld", "%a"], "d": ["%(%s, %)"], "modula2": ["%u"], "sh-printf": ["%b"]}  # fmt: skip
RULES = {
    "French": "nplurals=2; plural=(n > 1);",
    "German": "nplurals=2; plural=(n != 1);",
    "Japanese": "nplurals=1; plural=0;",
    "Russian": "nplurals=3; plural=(n%10==1 && n%100!=11 ? 0 : n%10>=2 && n%10<=4 && (n%100<10 || n%100>=20) ? 1 : 2);",
    "Arabic": "nplurals=6; plural=(n==0 ? 0 : n==1 ? 1 : n==2 ? 2 : n%100>=3 && n%100<=10 ? 3 : n%100>=11 ? 4 : 5);",
}
needs_msgfmt = pytest.mark.skipif(not shutil.which("msgfmt"), reason="needs gettext")


def saved(folder, *entries, encoding="UTF-8", **header):
    catalogue = polib.POFile(encoding=encoding)
    catalogue.metadata = {"Content-Type": f"text/plain; charset={encoding}", "Language": "fr"}
    catalogue.metadata |= {name.replace("_", "-"): value for name, value in header.items()}
    catalogue.extend(entries)
    catalogue.save(folder / "app.po")
    return folder / "app.po"


def complaints(text):
    command = ["msgfmt", "--check", "--use-fuzzy", "-o", "/dev/null", "-"]
    result = subprocess.run(command, input=text, capture_output=True, text=True)
    return result.stderr if result.returncode else ""


def entry_with(name, directives):
    message = "Move " + " over the ".join(directives) + " to one home."
    return polib.POEntry(msgctxt=name, msgid=message, flags=[f"{name}-format"])


@pytest.mark.parametrize(("name", "directives"), [*DIRECTIVES.items(), *NEWER.items()])
def test_directives_stay_and_the_words_between_them_are_translated(name, directives, tmp_path):
    entry = entry_with(name, directives)
    (result,) = polib.pofile(through(saved(tmp_path, entry), lambda text: text.upper(), guards=False))
    assert result.msgstr == "MOVE " + " OVER THE ".join(directives) + " TO ONE HOME."


@needs_msgfmt
def test_msgfmt_accepts_whatever_the_model_writes(tmp_path):
    path = saved(tmp_path, *(entry_with(name, directives) for name, directives in DIRECTIVES.items()))
    signs = "l'eau à 5% de %7 %Ln ~ ~a $HOME ${x} {x} { } <"
    for script in (backwards, lambda text: f"{signs} {text} {signs}", *map(hostile, range(12))):
        assert not complaints(through(path, script, guards=False))


def test_java_doubles_its_apostrophes_once(tmp_path):
    entry = polib.POEntry(msgid="{0} can''t open the application {1}", flags=["java-format"])
    french = {"X1 can't open the application X2": "X1 n'ouvre pas l'application d'X2"}
    (result,) = polib.pofile(through(saved(tmp_path, entry), french.get))
    assert result.msgstr == "{0} n''ouvre pas l''application d''{1}"


@needs_msgfmt
def test_a_java_choice_is_translated_branch_by_branch(tmp_path):
    entry = polib.POEntry(msgid="{1} has {0,choice,0#no rose|1#one rose|1<{0} roses}.", flags=["java-format"])
    text = through(saved(tmp_path, entry), lambda text: f"l'{accented(text)}", guards=False)
    expected = "{0,choice,0#l’ {1} has no rose.|1#l’ {1} has one rose.|1<l’ {1} has {0} roses.}".replace("’ ", "’")
    assert unaccented(polib.pofile(text)[0].msgstr) == expected and not complaints(text)


def test_a_tag_may_hold_a_directive(tmp_path):
    entry = polib.POEntry(msgid='Open <a href="%s">the door</a> or [the home](%s) of %d', flags=["c-format"])
    path = saved(tmp_path, entry)
    assert polib.pofile(through(path, str.upper))[0].msgstr == 'OPEN <a href="%s">THE DOOR</a> OR [THE HOME](%s) OF %d'
    assert re.findall("%[sd]", polib.pofile(through(path, backwards, guards=False))[0].msgstr) == ["%s", "%s", "%d"]


def test_the_columns_of_a_help_text_stay(tmp_path):
    lines = [
        "  -h, --help        show this note\n",
        "      --home=DIR    move to DIR\n",
        "                    or to root\n",
        "-mode\tgo on\n",
    ]
    (result,) = polib.pofile(through(saved(tmp_path, polib.POEntry(msgid="".join(lines))), str.upper, guards=False))
    assert (
        result.msgstr
        == "  -h, --help        SHOW THIS NOTE\n      --home=DIR    MOVE TO DIR\n                    OR TO ROOT\n-mode\tGO ON\n"
    )


@pytest.mark.parametrize(
    ("source", "target"),
    [
        ("  -o, --out=FILE   write to %s\n", "  -o, --out=FICHIER écrire dans %s\n"),
        ("Usage: %s [OPTION]... FILE\n", "Emploi : %s [OPTION]... FICHIER\n"),
        ("Read [the **rules**](https://example.org/en) of %s", "Lire [les **règles**](https://example.org/fr) de %s"),
        ("Use --out=FILE with :name and %s", "Utiliser --out=FICHIER avec :name et %s"),
        ("one cat | %d cats", "aucun chat | un chat | %d chats"),
    ],
)
def test_a_finished_entry_serves_its_twin_as_the_translator_wrote_it(source, target, tmp_path):
    finished = polib.POEntry(msgctxt="done", msgid=source, msgstr=target, flags=["c-format"])
    path = saved(tmp_path, finished, polib.POEntry(msgid=source, flags=["c-format"]))
    assert polib.pofile(through(path, accented))[1].msgstr == target


PLURALS = [
    ("c", "One file was removed", "%d files were removed"),
    ("c", "A file is in %s", "%d files are in %s"),
    ("c", "The file is in %s", "%d files are in %s"),
    ("c", "%s has %d file", "%s has %d files"),
    ("python", "%(user)s has one file", "%(user)s has %(amount)s files"),
    ("python-brace", "One file", "{total} files"),
]


@needs_msgfmt
@pytest.mark.parametrize("rule", RULES.values(), ids=RULES)
def test_each_number_is_shown_by_a_form_that_was_translated_for_it(rule, tmp_path):
    form_of = gettext.c2py(rule.partition("plural=")[2].rstrip(";"))

    def script(text):
        number = re.search(r"\b\d+", text)
        return f"{text} <{'abcdef'[form_of(int(number[0]) if number else 1)]}>"

    empty = {0: "", 1: ""}
    entries = [
        polib.POEntry(msgid=one, msgid_plural=many, msgstr_plural=empty, flags=[f"{name}-format"])
        for name, one, many in PLURALS
    ]
    text = through(saved(tmp_path, *entries, Plural_Forms=rule), script, guards=False)
    assert not complaints(text)
    for entry in polib.pofile(text):
        for number in (0, 1, 2, 5, 21, 101):
            written = entry.msgstr_plural[form_of(number)]
            assert written.endswith(f"<{'abcdef'[form_of(number)]}>")
            assert number == 1 or re.search(r"(%d|amount\)s|total\}) file", written)


def test_a_corpus_pairs_each_source_with_the_form_for_its_number(tmp_path):
    forms = dict(enumerate(["none", "one", "two", "%d few", "%d many", "%d other"]))
    entry = polib.POEntry(msgid="One file", msgid_plural="%d files", msgstr_plural=forms)
    rows = files_of(str(saved(tmp_path, entry, Plural_Forms=RULES["Arabic"])), ["en", "fr"]).sentences()
    assert [row.texts for row in rows] == [("One file", "one"), ("%d files", "%d few")]


@pytest.mark.parametrize(
    ("encoding", "word"), [("ISO-8859-1", "été"), ("CP1252", "cœur"), ("KOI8-R", "дом"), ("SHIFT_JIS", "表示")]
)
def test_a_catalogue_is_read_by_the_charset_that_it_declares(encoding, word, tmp_path):
    entries = polib.POEntry(msgid="summer", msgstr=word), polib.POEntry(msgid=f"Open {word} now")
    expected = polib.pofile(through(saved(tmp_path, *entries), accented, guards=False))
    path = saved(tmp_path, *entries, encoding=encoding)
    assert str(polib.pofile(through(path, accented, guards=False))) == str(expected)
    assert next(iter(files_of(str(path), ["en", "fr"]).sentences())).texts == ("summer", word)


def test_a_catalogue_in_another_source_language_is_refused(tmp_path):
    entry = polib.POEntry(msgid="Open")
    assert "Opḛn" in through(saved(tmp_path, entry, X_Source_Language="en_GB"), accented)
    with pytest.raises(UserError, match="its text is in de_DE"):
        through(saved(tmp_path, entry, X_Source_Language="de_DE"), accented)


@pytest.mark.parametrize("name", ["python-brace", "csharp", "rust"])
def test_a_name_that_a_message_shows_in_braces_is_kept(name, tmp_path):
    entry = polib.POEntry(msgid="Write {{user.name}} in {0} now", flags=[f"{name}-format"])
    assert "{{user.name}} " in polib.pofile(through(saved(tmp_path, entry), accented))[0].msgstr

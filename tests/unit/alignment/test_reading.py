"""Files of every format as plain sentences, and the pairing of files by name."""

import gzip
import json
import random
import textwrap
from pathlib import Path

import pytest

from fairseq_docnmt.alignment.pairing import pair_files
from fairseq_docnmt.alignment.reading import read_document
from support import word
from support.aligning import aligned, sentence_pairs, texts_of, write

PAIRS = sentence_pairs(random.Random(1), 12)


def read(path, content, language="en"):
    return [unit.text for unit in read_document(write(path, content), language, "source")]


def in_format(ending, sentences, language):
    paragraphs = [" ".join(sentences[start : start + 3]) for start in range(0, len(sentences), 3)]
    cues = [f"{n + 1}\n00:{n:02}:00,000 --> 00:{n:02}:04,000\n{text}\n\n" for n, text in enumerate(sentences)]
    segments = "".join(f'<seg id="{n}">{text}</seg>\n' for n, text in enumerate(paragraphs))
    return {
        "txt": "\n\n".join(textwrap.fill(text, 50) for text in paragraphs),
        "text": "\r\n".join(paragraphs),
        "txt.gz": gzip.compress("\n".join(paragraphs).encode()),
        "md": "\n\n".join(textwrap.fill(f"**{text[:2]}**{text[2:]}", 50) for text in paragraphs),
        "html": "".join(f"<p><i>{text[:2]}</i>{text[2:]}</p>" for text in paragraphs),
        "docx": word.docx("".join(word.paragraph(word.run(text[:2], "<w:b/>"), text[2:]) for text in paragraphs)),
        "srt": "".join(cues),
        "vtt": "WEBVTT\n\n" + "".join(cues).replace(",000", ".000"),
        "json": json.dumps({f"key{n}": text for n, text in enumerate(paragraphs)}),
        "yml": f"{language}:\n" + "".join(f"  key{n}: {text}\n" for n, text in enumerate(paragraphs)),
        "sgm": f'<srcset setid="a" srclang="{language}">\n<doc docid="d">\n{segments}</doc>\n</srcset>\n',
    }[ending]


@pytest.mark.parametrize("ending", ["txt", "text", "txt.gz", "md", "html", "docx", "srt", "vtt", "json", "yml", "sgm"])
def test_each_format_aligns_with_itself_and_with_another(ending, tmp_path):
    english, french = zip(*PAIRS, strict=True)
    source = write(tmp_path / f"a.{ending}", in_format(ending, english, "en"))
    for other in (ending, "html"):
        assert texts_of(aligned(source, write(tmp_path / f"b.{other}", in_format(other, french, "fr")))) == PAIRS


def test_markup_leaves_only_what_a_reader_sees(tmp_path):
    page = "# A *title* {#id}\n\nRun `vi a.txt` with [the **big** file](x.md).[^1] H<sub>2</sub>O &amp; salt.\n\n    code\n"
    page += "\n[^1]: See <https://example.org> for {{ total }} items.\n"
    assert read(tmp_path / "a.md", page) == [
        "A title",
        "Run vi a.txt with the big file.",
        "H2O & salt.",
        "See https://example.org for {{ total }} items.",
    ]
    page = "<p>Press <kbd>Ctrl</kbd> and<br>wait<sup>1</sup>.<script>x()</script></p><p>Own \U000f0000mark\x01.</p>"
    assert read(tmp_path / "a.html", page) == ["Press Ctrl and wait.", "Own mark ."]
    body = word.paragraph("See ", word.link("the site"), ".", word.note_reference(1))
    body += word.paragraph("CO", word.run("2", '<w:vertAlign w:val="subscript"/>'), " is a gas.")
    assert read(tmp_path / "a.docx", word.docx(body)) == ["See the site.", "CO2 is a gas."]
    cues = "1\n00:00:01,000 --> 00:00:02,000\n- <i>Who is\n\n2\n00:00:02,000 --> 00:00:03,000\nthere?</i>\n- Me.\n"
    assert read(tmp_path / "a.srt", cues) == ["Who is there?", "Me."]


def test_a_translation_may_keep_the_language_mark_of_its_original(tmp_path):
    assert read(tmp_path / "a.html", '<html lang="en"><p>Le chat dort.</p></html>', "fr") == ["Le chat dort."]
    assert read(tmp_path / "a.md", "---\nlang: en\n---\nLe chat dort.\n", "fr") == ["Le chat dort."]


def test_code_of_any_length_comes_whole(tmp_path):
    code = " ".join(["--option"] * 40)
    assert read(tmp_path / "a.html", f"<p>Run <code>{code}</code> now.</p>") == [f"Run {code} now."]


@pytest.mark.parametrize("seed", range(10))
def test_wrapping_changes_no_sentence(seed, tmp_path):
    rng = random.Random(seed)
    paragraphs = [["A title"], *([pair[0] for pair in sentence_pairs(rng, rng.randint(2, 6))] for _ in range(8))]
    width, gap = rng.choice([35, 60, 72, 80, 100]), rng.choice(["\n", "\n\n"])
    text = gap.join(textwrap.fill(" ".join(each), width, initial_indent=" " * seed) for each in paragraphs)
    assert read(tmp_path / "a.txt", text) == sum(paragraphs, [])


def test_lines_are_joined_only_where_they_were_wrapped(tmp_path):
    titles = [
        "Opening the garden to the public",
        "Closing the garden for the winter",
        "Selling the bread at the market",
    ]
    assert read(tmp_path / "a.txt", titles) == titles
    wrapped = (
        "Title\n=====\nThe baker is a very well-\nknown man, and his trans-\nlation is good. He has:\n- a dog\n- a cat"
    )
    sentence = "The baker is a very well-known man, and his translation is good."
    assert read(tmp_path / "a.txt", wrapped) == ["Title", sentence, "He has:", "a dog", "a cat"]


def test_messages_pair_by_key_in_any_order(tmp_path):
    source = {f"k{n}": pair[0] for n, pair in enumerate(PAIRS)} | {"list": [pair[0] for pair in PAIRS[:4]]}
    target = {"list": [pair[1] for pair in PAIRS[1:4]]} | {f"k{n}": PAIRS[n][1] for n in range(11, 0, -1)}
    target["other"] = PAIRS[0][1]
    files = write(tmp_path / "en.json", json.dumps(source)), write(tmp_path / "fr.json", json.dumps(target))
    assert texts_of(aligned(*files)) == PAIRS[1:] + PAIRS[1:4]


@pytest.mark.parametrize("has_names", [False, True])
def test_catalogues_pair_by_message(has_names, tmp_path):
    def catalogue(language, entries):
        header = f'msgid ""\nmsgstr "Language: {language}\\nContent-Type: text/plain; charset=UTF-8\\n"\n'
        return [header, *(f'msgid "{key}"\nmsgstr "{text}"\n' for key, text in entries)]

    keys = [f"name.{n}" if has_names else pair[0] for n, pair in enumerate(PAIRS)]
    source = catalogue("en", [(key, pair[0] * has_names) for key, pair in zip(keys, PAIRS, strict=True)])
    target = catalogue("fr", [(keys[n], PAIRS[n][1] * (n > 0)) for n in reversed(range(12))])
    assert texts_of(aligned(write(tmp_path / "en.po", source), write(tmp_path / "fr.po", target))) == PAIRS[1:]


NAMES = [
    ("same.md", "same.md"),
    ("guide.en.md", "guide.fr.md"),
    ("guide.en.html", "guide.fr.html"),
    ("Report_EN.docx", "report_FR.docx"),
    ("part/notes.md", "part/notes.docx"),
    ("news.en", "news.fr"),
    ("mise-en-page.en.md", "mise-en-page.fr.txt"),
    ("plan (English).txt", "plan (Français).txt"),
    ("app.en-US.srt", "app.fr-ca.srt"),
    ("locales/en/app.json", "locales/fr/app.json"),
    ("locales/en.json", "locales/fr.json"),
    ("locales/en.yml", "locales/fr.yml"),
    ("README.md", "README.fr.md"),
    ("EN_v1.2.txt", "FR_v1.2.txt.gz"),
]


@pytest.mark.parametrize("folders", [("a", "b"), ("a", "a/b"), ("a", "a")])
def test_files_pair_as_people_name_them(folders, tmp_path):
    source, target = (tmp_path / name for name in folders)
    names = [pair for pair in NAMES if source != target or "fr" in pair[1].lower()]
    content = '{"title": "A title"}'
    expected = {(write(source / ours, content), write(target / theirs, content)) for ours, theirs in names}
    alone = [write(source / "EN_v1.3.txt", "a"), write(target / "autre.fr.md", "a")]
    picture = write(source / "logo.png", b"\x89PNG")
    write(source / ".git/config.md", "a")
    pairing = pair_files(source, target, ("en", "fr"))
    assert {(pair.source, pair.target) for pair in pairing.pairs} == expected
    assert (pairing.unpaired, pairing.others) == (alone, [picture])


def test_a_name_that_fits_two_files_pairs_neither(tmp_path):
    paths = [write(tmp_path / name, "a") for name in ("a/guide.html", "a/guide.md", "b/guide.docx")]
    pairing = pair_files(Path(tmp_path, "a"), Path(tmp_path, "b"), ("en", "fr"))
    assert (pairing.pairs, pairing.unpaired) == ([], paths)

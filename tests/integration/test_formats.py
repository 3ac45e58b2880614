import csv
import gzip
import json
import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings, strategies as st

from fairseq_docnmt import UserError, convert, score_files
from fairseq_docnmt.corpus import aligned
from fairseq_docnmt.formats import xml_reading
from support.harness import SHARED, lines_of, needs_shared, refused, run, write_lines
from support.samples import EN, FR, IDS, escaped, segs, sgml


def mteval(kind, attributes, lines):
    docs = [
        f'<doc docid="{name}"><title>T</title>{segs(map(escaped, part))}</doc>'
        for name, part in (("a&amp;b", lines[:2]), ("c", lines[2:]))
    ]
    return f'<?xml version="1.0"?>\n<mteval><{kind} {attributes}>{"".join(docs)}</{kind}></mteval>'


def wmt_doc(name, rows):
    texts = [
        ('src lang="en"', EN[rows]),
        ('ref lang="fr" translator="A"', FR[rows]),
        ('ref lang="fr" translator="B"', EN[rows]),
    ]
    return (
        f'<doc id="{name}">'
        + "".join(f"<{tag}><p>{segs(map(escaped, lines))}</p></{tag[:3]}>" for tag, lines in texts)
        + "</doc>"
    )


def tags(lines):
    header = "<url>u</url>\n<talkid>{}</talkid>\n<title>T</title>\n"
    return f'{header.format("a&b")}{lines[0]}\n{lines[1]}\n<reviewer href="r">R</reviewer>\n<translator></translator>\n{header.format("c")}{lines[2]}\n'


def tmx_unit(name, number, source, target):
    seg = f'<bpt i="1">&lt;b&gt;</bpt>{escaped(source[:5])}<hi>{escaped(source[5:])}</hi><!-- note -->'
    return f'<tu tuid="{escaped(name)}:{number}"><tuv xml:lang="fr-FR"><seg>{escaped(target)}</seg></tuv><tuv xml:lang="EN-US"><seg>{seg}</seg></tuv></tu>'


def record(name, rows):
    text = {"src_text": "\n\n".join(EN[rows]), "refs": {"refA": {"ref": "\n\n".join(FR[rows])}}}
    return json.dumps({"doc_id": name, "src_lang": "en", "tgt_lang": "fr_FR", **text}) + "\n"


FIRST, SECOND = slice(2), slice(2, 3)
SAMPLES = {  # The prefix, and its files.
    "sgml": ("t", {"t-src.en.sgm": sgml("srcset", 'srclang="any"', EN), "t-ref.fr.sgm": sgml("refset", 'trglang="fr"', FR)}),
    "iwslt": ("t", {"t.en.xml": mteval("srcset", 'srclang="english"', EN), "t.fr.xml": mteval("refset", 'trglang="french"', FR)}),
    "wmt": ("t.xml", {"t.xml": f"<dataset><collection>{wmt_doc('a&amp;b', FIRST)}{wmt_doc('c', SECOND)}</collection></dataset>"}),
    "tags": ("train.tags.en-fr", {"train.tags.en-fr.en": tags(EN), "train.tags.en-fr.fr": tags(FR)}),
    "tmx": ("t.tmx", {"t.tmx": f'<tmx><header srclang="en-US"/><body>{"".join(map(tmx_unit, IDS, range(3), EN, FR))}</body></tmx>'}),
    "jsonl": ("t.jsonl", {"t.jsonl": record("a&b", FIRST) + record("c", SECOND)}),
    "tsv": ("nc.en-fr.tsv", {"nc.en-fr.tsv": f"{EN[0]}\t{FR[0]}\n{EN[1]}\t{FR[1]}\n\t\n{EN[2]}\t{FR[2]}\n"}),
    "ntrex": ("n", {"n-src.eng.txt": "\n".join(EN), "n-ref.fra.txt": "\n".join(FR), "DOCUMENT_IDS.tsv": "\n".join(IDS)}),
    "wmt24": ("en-fr", {"en-fr.src.txt": "\n".join(EN), "en-fr.refA.txt": "\n".join(FR), "en-fr.docs": "news\t" + "\nnews\t".join(IDS)}),
}  # fmt: skip
SAVINGS = {
    "clean": lambda text: ("", text.encode()),
    "windows": lambda text: ("", text.replace("\n", "\r\n").encode("utf-8-sig") + b"\r\n"),
    "gzip": lambda text: (".gz", gzip.compress(text.encode())),
}


def write_sample(folder, kind, saving="clean"):
    paths = []
    for name, text in SAMPLES[kind][1].items():
        ending, content = SAVINGS[saving](text)
        paths.append(Path(folder, name + ending))
        paths[-1].write_bytes(content)
    return paths


@pytest.mark.parametrize("saving", SAVINGS)
@pytest.mark.parametrize("kind", SAMPLES)
def test_each_format_converts(kind, saving, tmp_path):
    result = convert(write_sample(tmp_path, kind, saving), tmp_path / "out")
    assert (result.documents, result.segments) == (2, 3)
    assert [lines_of(tmp_path / f"out.{language}") for language in ("en", "fr")] == [EN, FR]
    assert lines_of(tmp_path / "out.docids") == (["out-1", "out-1", "out-2"] if kind == "tsv" else IDS)


@pytest.mark.quick_cases(4)
@pytest.mark.parametrize("kind", SAMPLES)
def test_prepare_translate_and_score_take_each_format(kind, tmp_path, sentence_model):
    source, *rest = write_sample(tmp_path, kind)
    prefix = tmp_path / SAMPLES[kind][0]
    run(
        f"docnmt prepare -s en -t fr --trainpref {prefix} --testpref {prefix} --keep-held-out --like {sentence_model} --destdir {tmp_path}/data"
    )
    assert [lines_of(tmp_path / f"data/raw/test.{language}") for language in ("en", "fr")] == [EN, FR]
    assert json.loads((tmp_path / "data/docnmt.json").read_text())["splits"]["train"]["documents"] == 2

    output = tmp_path / f"output{source.suffix if kind in ('sgml', 'iwslt', 'wmt', 'jsonl') else ''}"
    run(f"docnmt translate {sentence_model} -i {source} -o {output}")
    if output.suffix:
        convert([output], tmp_path / "back")
        assert lines_of(tmp_path / "back.docids") == IDS
        assert run(f"docnmt translate {sentence_model}", stdin=source.read_bytes()).out == output.read_text()
    expected = write_lines(
        tmp_path / "expected", run(f"docnmt translate {sentence_model}", stdin="\n".join(EN)).out.split("\n")[:-1]
    )
    assert lines_of(expected)[0] == FR[0]
    plain = score_files([expected], [write_lines(tmp_path / "reference", FR)]).systems[0]
    scored = score_files([output], [rest[0] if rest else source]).systems[0]
    assert 0 < scored.bleu == plain.bleu < 100


def test_references_are_chosen_by_name(tmp_path):
    (path,) = write_sample(tmp_path, "wmt")
    convert([path], tmp_path / "out", ref_names=["all"])
    assert [lines_of(tmp_path / name) for name in ("out.fr", "out.fr.1")] == [FR, EN]
    hypothesis = write_lines(tmp_path / "hypothesis", EN)
    assert (
        score_files([hypothesis], [path]).systems[0].bleu
        < 50
        < score_files([hypothesis], [path], ref_names=["B"]).systems[0].bleu
    )
    refused(f"docnmt score {hypothesis} --ref {path} --ref-names C", "it has A, B")
    both = sgml("refset", "trglang=fr refid=one", FR) + sgml("refset", "trglang=fr refid=two", EN)
    convert([write_lines(tmp_path / "nist.sgm", [both])], tmp_path / "nist", ref_names=["two", "one"])
    assert [lines_of(tmp_path / name) for name in ("nist.fr", "nist.fr.1")] == [EN, FR]


def test_a_translation_memory_in_utf_16_reads_the_same(tmp_path):
    text = '<?xml version="1.0" encoding="UTF-16"?>' + SAMPLES["tmx"][1]["t.tmx"]
    (tmp_path / "t.tmx").write_bytes(text.encode("utf-16"))
    convert([tmp_path / "t.tmx"], tmp_path / "out")
    assert lines_of(tmp_path / "out.fr") == FR


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"a.en.sgm": sgml("srcset", "", EN)[:-30]}, "never closed"),
        (
            {"a.en.sgm": sgml("srcset", "", EN), "a.fr.sgm": sgml("refset", "", FR).replace("docid=c", "docid=d")},
            "same documents",
        ),
        ({"a.en.xml": mteval("srcset", "", EN).replace("&amp;T", "&T")}, r"well-formed.*line 3"),
        ({"a.xml": "<html/>"}, "root <html>"),
        ({"a.en-fr.tsv": "1\tone\tun\n"}, "line 1: more than two columns"),
        ({"a.tsv": "one\tun\n"}, "-s and -t"),
        ({"a.jsonl": record("a", FIRST) + record("b", FIRST).replace("fr_FR", "de")}, "line 2.*one language pair"),
        ({"a.en": "one\rtwo\rthree\r"}, "CR alone"),
        ({"a.en": "x" * 1_000_001}, "line 1: longer than"),
        ({"a.en.gz": "not gzip"}, "cannot be read"),
    ],
)
def test_bad_files_are_named_and_nothing_is_written(files, message, tmp_path):
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    with pytest.raises(UserError, match=message):
        convert([tmp_path / name for name in files], tmp_path / "out")
    assert {path.name for path in tmp_path.iterdir()} == set(files)


def test_entities_are_never_expanded(tmp_path):
    secret = write_lines(tmp_path / "secret", ["hidden"])
    for definition in (f'SYSTEM "file://{secret}"', '"ha ha"'):
        text = mteval("srcset", "", ["X", "b", "c"]).replace(
            "<mteval>", f"<!DOCTYPE mteval [<!ENTITY e {definition}>]><mteval>"
        )
        with pytest.raises(UserError, match="not expanded"):
            convert([write_lines(tmp_path / "a.en.xml", [text.replace("X", "&e;")])], tmp_path / "out")


def test_limits_refuse_before_the_end_of_the_file(tmp_path, monkeypatch):
    monkeypatch.setattr(xml_reading, "MAX_UNIT_BYTES", 100_000)
    monkeypatch.setattr(aligned, "MAX_DOCUMENT_SENTENCES", 50)
    unit = b'<tu><tuv lang="en"><seg>a</seg></tuv></tu>'
    for name, content, message in (
        ("a.tmx.gz", gzip.compress(b"<tmx><body>" + unit * 100_000 + b"<broken"), "decompressed"),
        ("a.en.xml", b"<mteval><doc>" + b"<seg>a</seg>" * 100_000 + b"<broken", "bytes of markup"),
        ("a.en.sgm", b"<srcset><doc docid=a>" + b"<seg>a</seg>\n" * 51 + b"</doc>", "more than 50 sentences"),
        ("a.en", b"a\n" * 51 + b"\nb\n\xff", "more than 50 sentences"),
    ):
        (tmp_path / name).write_bytes(content)
        with pytest.raises(UserError, match=message):
            convert([tmp_path / name], tmp_path / "out")
    assert convert([write_lines(tmp_path / "flat.en", ["a"] * 500)], tmp_path / "out").segments == 500
    assert convert([write_lines(tmp_path / "full.en", [*["a"] * 50, ""] * 2)], tmp_path / "out").documents == 2


FILES = [(name, text.encode()) for _, files in SAMPLES.values() for name, text in files.items()]
SPLICES = st.binary(max_size=4) | st.sampled_from(
    [b"<", b">", b"\n", b"\t", b'"', b"&#0;", b"&#xD800;", b"\\ud800", b"<doc>", b"</seg>", b"null"]
)


@settings(max_examples=600)
@given(
    st.sampled_from(FILES),
    st.lists(st.tuples(st.integers(0, 900), st.integers(0, 40) | st.just(999), SPLICES), min_size=1, max_size=3),
)
def test_any_bytes_give_documents_or_our_error(file, damage):
    name, content = file
    for start, length, splice in damage:
        start %= len(content) + 1
        content = content[:start] + splice + content[start + length :]
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, name).write_bytes(content)
        try:
            result = convert([Path(folder, name)], Path(folder, "out"))
        except UserError:
            return
        assert all(len(lines_of(path)) == result.segments for path in result.files)


REAL = SHARED / "data/formats"
EXPECTED = [line.split("\t") for line in lines_of(REAL / "expected.tsv")[1:]] if REAL.exists() else []


@needs_shared
@pytest.mark.parametrize(("name", "languages", "documents", "segments"), EXPECTED)
def test_real_releases_have_their_counts(name, languages, documents, segments, tmp_path):
    ids = {"ntrex": "DOCUMENT_IDS.tsv", "wmt24": "en-de.docs"}.get(Path(name).parent.name)
    paths = [REAL / name] + ([(REAL / name).with_name(ids)] if ids and languages != "-" else [])
    result = convert(paths, tmp_path / "out")
    assert (result.documents, result.segments) == (int(documents), int(segments))
    assert [Path(path).suffix[1:] for path in result.files] == [
        *languages.strip("-").replace(",", " ").split(),
        "docids",
    ]


@pytest.mark.parametrize("quoting", [csv.QUOTE_ALL, csv.QUOTE_MINIMAL])
def test_a_spreadsheets_quotes_and_header_are_not_text(quoting, tmp_path):
    pairs = [("fr", "en"), ('Il dit "oui".', 'He says "yes".'), ('"Non."', "No."), ("Bien.", "Good.")]
    with open(tmp_path / "sheet.tsv", "w", newline="") as file:
        csv.writer(file, delimiter="\t", quoting=quoting).writerows(pairs)
    for path in (file.name, write_lines(tmp_path / "typed.tsv", map("\t".join, pairs))):
        convert([path], tmp_path / "out")
        assert list(zip(lines_of(tmp_path / "out.fr"), lines_of(tmp_path / "out.en"), strict=True)) == pairs[1:]

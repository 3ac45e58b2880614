import gzip
import subprocess
import sys
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

from support.harness import ROOT, documents_of, lines_of, run


@pytest.fixture
def site(tmp_path):
    """Ten articles in News Commentary's layout. Each has a line that all share, and a faulty one, in its middle."""
    faults = ["no translation\t", "no tab", "one\ttoo\tmany"]
    articles = [
        f"Titel {n}\tTitle {n}\nErster\r{n}\tFirst {n}\nAbonnieren\tSubscribe\n{faults[n % 3]}\nEnde {n}\tEnd {n}\n"
        for n in range(10)
    ]
    (tmp_path / "site").mkdir()
    (tmp_path / "site/news-commentary-v18.de-en.tsv.gz").write_bytes(gzip.compress("\t\n".join(articles).encode()))
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path / "site")) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def fetch(folder, site, *flags):
    command = [sys.executable, ROOT / "examples/fetch_corpus.py", folder, "--site", site, *flags]
    return subprocess.run(command, capture_output=True, text=True, env={"no_proxy": "*"})


def test_articles_are_split_whole_and_training_holds_no_test_sentence(site, tmp_path):
    corpus = tmp_path / "corpus"
    assert fetch(corpus, site, "--languages", "en", "de", "--held-out", "2").returncode == 0
    train, valid, test = (lines_of(corpus / f"{name}.en") for name in ("train", "valid", "test"))
    assert (len(train), len(valid), len(test)) == (18, 8, 8) and set(train).isdisjoint(valid + test)
    assert len({line for line in train + valid + test if line.startswith("Title")}) == 10
    documents = documents_of(corpus / "train", "de")
    for opening, end in zip(documents[::2], documents[1::2], strict=True):
        article = opening[0].split()[1]
        assert (opening, end) == ([f"Titel {article}", f"Erster {article}"], [f"Ende {article}"])

    again = fetch(corpus, f"{site}/gone", "--languages", "en", "de", "--held-out", "2")
    assert again.returncode == 0 and lines_of(corpus / "test.en") == test
    summary = run(f"docnmt prepare -s en -t de --trainpref {corpus}/train --subword none --destdir {tmp_path}/data").out
    assert "12" in summary.split("train")[1].split()


@pytest.mark.parametrize(
    ("flags", "cause"), [("--languages en fr", "404"), ("--languages de en --held-out 5", "10 articles")]
)
def test_a_failure_names_its_cause_and_leaves_no_corpus(site, tmp_path, flags, cause):
    result = fetch(tmp_path / "corpus", site, *flags.split())
    assert result.returncode == 1 and cause in result.stderr and "Traceback" not in result.stderr
    assert all(path.name.endswith("de-en.tsv.gz") for path in (tmp_path / "corpus").iterdir())

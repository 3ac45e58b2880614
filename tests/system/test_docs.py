"""The manual's `bash` and `python` blocks run, in order, with tiny models. `sh` blocks need other machines or data."""

import re
import runpy
import sys

import pytest

from fairseq_docnmt.corpus.generated import write_generated_corpus
from support.harness import ROOT, lines_of, write_lines
from support.memories import tmx, unit
from support.public_models import import_from_hub
from support.recipes import run_shell
from support.samples import EN, FR, sgml

PAGES = [
    *(
        f"docs/{name}.md"
        for name in ["training", "data", "methods", "context", "documents", "folders", "messages", "strings"]
    ),
    *(f"docs/{name}.md" for name in ["memory", "adaptation", "evaluation", "speed", "python"]),
]


def blocks(language):
    text = "".join((ROOT / page).read_text() for page in PAGES)
    return "".join(re.findall(rf"^```{language}\n(.*?)^```", text, re.MULTILINE | re.DOTALL))


def test_the_commands_of_the_manual_run(tmp_path, monkeypatch):
    for seed, name in enumerate(("corpus", "medical", "mono")):
        write_generated_corpus(tmp_path / name, 12, 4, seed)
    write_lines(tmp_path / "newstest-src.en.sgm", [sgml("srcset", "", EN)])
    write_lines(tmp_path / "newstest-ref.fr.sgm", [sgml("refset", "", FR)])
    (tmp_path / "suite.jsonl").write_text(blocks("json"))
    script = blocks("bash").replace("_small", "_tiny").replace("--max-update 18000", "--max-update 3")
    script = script.replace("--max-update 12000", "--max-update 2 --num-workers 0 --cpu")
    # Untrained models never stop writing.
    script = re.sub(r"docnmt (translate|context|select|report|average) ", r"\g<0>--max-len 6 ", script)
    script = script.replace("fairseq-generate data", "fairseq-generate data --max-len-b 6 --num-workers 0")
    assert "McNemar" in run_shell(["bash", "-euc", script], cwd=tmp_path)
    assert "nrefs:1" in run_shell([sys.executable, "-c", blocks("python")], cwd=tmp_path)


@pytest.mark.slow
def test_the_tutorial_prints_what_it_shows(tmp_path):
    text = (ROOT / "docs/tutorial.md").read_text()
    importing, *commands = re.findall(r"(?ms)^```bash\n(.*?)^```", text)
    name, path = re.fullmatch(r"docnmt import (\S+) -s en -t fr -o (\S+)\n", importing).groups()
    import_from_hub(name, tmp_path / path)
    shown = "".join(re.findall(r"(?ms)^```text\n(.*?)^```", text))
    assert run_shell(["bash", "-euc", "".join(commands)], cwd=tmp_path) == shown


@pytest.mark.slow
def test_the_readmes_commands_run(tmp_path):
    shown = "".join(re.findall(r"(?ms)^```bash\n(.*?)^```", (ROOT / "README.md").read_text()))
    importing, script = shown.replace("--minutes 30", "--minutes 1").split("\n", 1)
    name, path = re.fullmatch(r"docnmt import (\S+) -s en -t fr -o (\S+)", importing).groups()
    import_from_hub(name, tmp_path / path)
    write_generated_corpus(tmp_path / "past", 20, 1)
    tmx(tmp_path / "past.tmx", *map(unit, *(lines_of(tmp_path / f"past/train.{side}") for side in ("en", "fr"))))
    # The parent knows these words, since what `adapt` learns in a minute depends on the machine.
    write_lines(tmp_path / "article.md", ["# The chair", "", "The baker buys a **green** chair."])
    printed = run_shell(["bash", "-euc", script], cwd=tmp_path)
    assert "achète une chaise **verte**" in (tmp_path / "article.fr.md").read_text()
    assert float(re.findall(r"(?m)^mine\.fr +([\d.]+)", printed)[0]) > 80


def test_the_reference_is_current_and_explains_every_flag():
    page = runpy.run_path(ROOT / "docs/make_reference.py")["page"]()
    assert page == (ROOT / "docs/reference.md").read_text(), "run docs/make_reference.py"
    assert "|  |" not in page and not re.search(r"`--[\w-]+` \|.*default: (True|False)", page)


def test_links_between_pages_lead_somewhere():
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("examples/**/*.md")]:
        prose = re.sub(r"(?ms)^```.*?^```", "", page.read_text())
        for target, _, anchor in (link.partition("#") for link in re.findall(r"\]\(([^)]+)\)", prose)):
            path = page.parent / target if target else page
            assert path.exists(), (page, target)
            assert not anchor or f"# {anchor.replace('-', ' ')}\n" in path.read_text().lower(), (page, anchor)


def test_the_manual_lists_every_code_that_a_user_can_get():
    source = "".join(path.read_text() for path in ROOT.glob("fairseq_docnmt/**/*.py"))
    made = re.findall(r'(?:Finding\(|_changed\(.*?, )"([a-z-]+)", (.*)', source)
    reported = {code for code, rest in made if not re.search("DOUBT|UNFIT|REJECTED", rest)}
    table = (ROOT / "docs/documents.md").read_text().split("| Code |")[1].split("\n\n")[0]
    assert set(re.findall(r"`([a-z][a-z-]+)`", table)) == reported


def test_the_architecture_page_names_files_that_exist_and_visits_each_once():
    text = (ROOT / "docs/architecture.md").read_text()
    for name in re.findall(r"`([\w/]+\.py)`", text):
        assert (ROOT / name).exists() or (ROOT / "fairseq_docnmt" / name).exists(), name
    visited = re.findall(r"(?m)^\| \d+ \| `([\w/]+\.py)`", text)
    assert len(visited) == len(set(visited)) > 10

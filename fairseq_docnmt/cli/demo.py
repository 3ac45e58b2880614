"""Run the whole job on a generated corpus, offline."""

import shlex
import subprocess
import sys
import tempfile
from argparse import ArgumentParser, Namespace
from pathlib import Path

from fairseq_docnmt import user_dir
from fairseq_docnmt.corpus.generated import pronoun_accuracy, write_generated_corpus
from fairseq_docnmt.errors import UserError
from fairseq_docnmt.text.lines import read_lines

# Run as modules, these are found even where the environment's scripts are not on the PATH.
_MODULES = {
    "docnmt": "fairseq_docnmt",
    "fairseq-train": "fairseq_cli.train",
    "fairseq-generate": "fairseq_cli.generate",
}
_TRAINING = (
    "--criterion multi_decoder_cross_entropy --label-smoothing 0.1 --dropout 0 --optimizer adam --max-tokens 500 "
    "--lr-scheduler inverse_sqrt --warmup-updates 40 --no-epoch-checkpoints --num-workers 0"
)


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--out", metavar="DIR", help="keep the corpus, models and logs here (default: discard them)")


def run(args: Namespace) -> None:
    with tempfile.TemporaryDirectory(prefix="docnmt-demo-") as scratch:
        _Demo(Path(args.out or scratch)).run()


class _Demo:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.plugin = f"--user-dir {shlex.quote(str(user_dir()))} --task document_translation"

    def run(self) -> None:
        print(f"Working in {self.folder}, on a generated English-French corpus.")
        write_generated_corpus(self.folder / "corpus")
        prefixes = " ".join(f"--{split}pref corpus/{split}" for split in ("train", "valid", "test"))
        # The few sentences with "It" recur in every split: only the sentence before them is new.
        self.call(f"docnmt prepare -s en -t fr {prefixes} --keep-held-out --vocab-size 600 --destdir data")

        print("\nStep one: learn to translate, and to predict the previous and next sentence.")
        self.train("joint", "joint_skip_thought_transformer_tiny", "--lr 5e-3 --max-update 160")
        print("\nStep two: drop the extra decoders, and go on as a stock Transformer.")
        from_joint = "--init-from joint/checkpoint_last.pt --keep-optimizer --lr 5e-3 --max-update 220"
        self.train("sentence", "sentence_transformer_tiny", from_joint)
        self.generate("sentence")

        print('\nThat model sees one sentence, so it cannot know whether "It" is "Il" or "Elle". This one reads two.')
        flags = "--init-from sentence/checkpoint_best.pt --concat-source 1 --lr 3e-3 --max-update 300"
        self.train("context", "sentence_transformer_tiny", flags)
        self.generate("context")

        self.show_samples(["sentence", "context"])
        self.call("docnmt score sentence.fr context.fr --ref corpus/test.fr --docids corpus/test.docids")

    def train(self, name: str, arch: str, flags: str) -> None:
        self.call(f"fairseq-train data {self.plugin} --arch {arch} {flags} {_TRAINING} --save-dir {name}", log=name)

    def generate(self, name: str) -> None:
        log = f"{name}-generate"
        self.call(f"fairseq-generate data {self.plugin} --path {name}/checkpoint_best.pt --batch-size 128", log=log)
        fields = (line.split("\t") for line in (self.folder / f"{log}.log").read_text("utf-8").split("\n"))
        found = sorted((int(row[0][2:]), row[2]) for row in fields if row[0].startswith("D-"))
        (self.folder / f"{name}.fr").write_text("".join(f"{text}\n" for _, text in found), encoding="utf-8")

    def show_samples(self, systems: list[str]) -> None:
        paths = {"source": "corpus/test.en", "reference": "corpus/test.fr", **{name: f"{name}.fr" for name in systems}}
        columns = {name: list(read_lines(self.folder / path)) for name, path in paths.items()}
        print("\nFrom documents that no model has seen:")
        references = columns["reference"]
        missed = [index for index, line in enumerate(columns[systems[0]]) if index and line != references[index]]
        for index in missed[:2] or [1]:
            print("", *(f"  {name:<10} {lines[index - 1]} {lines[index]}" for name, lines in columns.items()), sep="\n")
        accuracies = (f"{name} model {pronoun_accuracy(columns[name], references):.0f}%" for name in systems)
        print(f"\nPronouns right: {', '.join(accuracies)}")

    def call(self, command: str, log: str | None = None) -> None:
        print(f"\n$ {command}" + (f" > {log}.log" if log else ""), flush=True)
        program, *arguments = shlex.split(command)
        python = [sys.executable, "-X", "utf8", "-m", _MODULES[program]]
        result = subprocess.run([*python, *arguments], cwd=self.folder, capture_output=True)
        if log:
            (self.folder / f"{log}.log").write_bytes(result.stdout)
        else:
            print(result.stdout.decode(), end="", flush=True)
        if result.returncode:
            raise UserError(f"{program} failed:\n{result.stderr.decode(errors='replace')[-2000:]}")

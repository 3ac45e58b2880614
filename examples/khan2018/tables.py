"""Print the tables of Khan et al. (2018), the data of Figure 1 and the forgetting table from a recipe's folder."""

import argparse
import json
from functools import partial
from itertools import chain
from pathlib import Path

from sacremoses import MosesTokenizer

from fairseq_docnmt import describe
from fairseq_docnmt.atomic import write_text
from fairseq_docnmt.corpus.aligned import references_of
from fairseq_docnmt.data.folder import DataFolder
from fairseq_docnmt.evaluation.scores import corpus_bleu
from fairseq_docnmt.evaluation.tables import STYLES, Table, cell
from fairseq_docnmt.text.lines import read_lines


class Experiments:
    def __init__(self, work: Path, last_data: Path) -> None:
        self.work, self.data = work, DataFolder(last_data)
        self.pipeline = self.data.languages().output.text_pipeline
        # A public model's pipeline has no Moses step of its own.
        self.moses = partial(MosesTokenizer(self.pipeline.language).tokenize, escape=False, return_str=True)
        self.stages = sorted((path.name for path in work.glob("stage[0-9]*")), key=lambda name: int(name[5:]))

    def corpora(self) -> Table:
        folders = [
            path
            for path in sorted((self.work / "data").iterdir())
            if not path.name.startswith(("replay-", "parent", "."))
        ]
        rows = []
        for folder in folders:
            manifest = describe(folder)
            train = manifest["splits"]["train"]
            raw = train["sentences"] + sum(train["dropped"].values())
            rows.append(
                [folder.name, raw, train["sentences"], pair(train["words"]), pair(manifest["dictionary_sizes"])]
            )
        return Table(["corpus", "raw sentences", "kept", "running words", "vocabulary"], rows)

    def dev_and_test_sets(self) -> Table:
        splits, keys = describe(self.data.path)["splits"], ("words", "types", "unknown")
        rows = [
            [name, splits[name]["sentences"], *(pair(splits[name][key]) for key in keys)]
            for name in ("valid", "all-dev", "test")
        ]
        return Table(["set", "sentences", "running words", "subword types", "unknown tokens"], rows)

    def times(self) -> Table:
        stages = {name: self.lineage(name)[-1] for name in [*self.stages, "merged"]}
        rows = [
            [Path(stage["data"]).name, stage["epochs"], stage["seconds_per_epoch"] / 60] for stage in stages.values()
        ]
        return Table(["corpus", "epochs", "minutes an epoch"], rows)

    def results(self) -> Table:
        rows = []
        stems = {"single": "test", "ensemble": "test.ensemble", "average": "test.average"}
        for name in dict.fromkeys(("alone", "stage1", self.stages[-1], "merged", "merged-alone")):
            rows.append([self.route(name), *chain(*(self.bleu(self.output(name, stem)) for stem in stems.values()))])
        return Table(["experiment", *chain(*((f"{kind}, sacreBLEU", "multi-bleu") for kind in stems))], rows)

    def dev_choice(self) -> Table:
        rows = [[subset, *self.bleu(self.output("stage1", f"test.by-{subset}"))] for subset in ("valid", "all-dev")]
        return Table(["dev set that chose the checkpoint", "sacreBLEU", "multi-bleu"], rows)

    def ensembles(self) -> Table:
        selection = json.loads((self.work / "stage1/select.valid.json").read_text("utf-8"))
        paths = list(selection["losses"])
        rows = [
            [trial["name"], *("•" * (path in trial["checkpoints"]) for path in paths), trial["bleu"]]
            for trial in selection["tried"]
        ]
        return Table(["tried", *(Path(path).stem.removeprefix("checkpoint") for path in paths), "dev BLEU"], rows)

    def epochs(self) -> Table:
        rows = []
        for name in self.stages:
            outputs = {
                int(path.stem.removeprefix("test.epoch")): path for path in (self.work / name).glob("test.epoch*")
            }
            rows += [[self.route(name), epoch, *self.bleu(path)] for epoch, path in sorted(outputs.items())]
        table = Table(["stage", "epoch", "sacreBLEU", "multi-bleu"], rows)
        write_text(
            self.work / "figure1.tsv", "".join("\t".join(map(cell, row)) + "\n" for row in [table.header, *rows])
        )
        return table

    def forgetting(self) -> Table:
        domains = [name for name in self.data.split_names() if name.startswith("domain-")]
        labels = {"general": "general model", **{name: self.route(name) for name in self.stages}}
        labels |= {"replay": "last stage with replay", "interpolation": "last stage interpolated with its parent"}
        rows = [
            [label, *(self.bleu(self.output(name, domain), domain)[0] for domain in domains)]
            for name, label in labels.items()
            if self.output(name, domains[0]).exists()
        ]
        return Table(["model", *(domain.removeprefix("domain-") for domain in domains)], rows)

    def output(self, name: str, stem: str) -> Path:
        return self.work / name / f"{stem}.{self.pipeline.language}"

    def lineage(self, name: str) -> list[dict]:
        return describe(self.work / name / "checkpoint_last.pt")["lineage"]

    def route(self, name: str) -> str:
        folders = [Path(stage["data"] or "") for stage in self.lineage(name)]
        names = [folder.name if folder.parent == self.work / "data" else "general" for folder in folders]
        return " → ".join(dict.fromkeys(names))

    def bleu(self, output: Path, subset: str = "test") -> tuple[float, float]:
        """sacreBLEU, and the paper's multi-bleu on text that is Moses-tokenised and truecased on both sides."""
        texts = [list(read_lines(output)), *references_of(self.data.raw_text(subset).sentences())]
        tokenize = self.pipeline.tokenize if self.pipeline.moses else self.moses
        tokenized = [[self.pipeline.truecase(tokenize(line)) for line in lines] for lines in texts]
        return corpus_bleu(texts[0], texts[1:]), corpus_bleu(tokenized[0], tokenized[1:], bleu="multi-bleu")


def pair(counts: dict[str, int]) -> str:
    return " / ".join(map(cell, counts.values()))


TITLES = {
    "corpora": "Table 1. Training data",
    "dev_and_test_sets": "Table 2. Dev and test sets",
    "times": "Table 3. Training time",
    "results": "Table 4. Test BLEU",
    "dev_choice": "Table 5. The choice of dev set, with two stages",
    "ensembles": "Table 6. Checkpoint ensembles, with two stages",
    "epochs": "Figure 1. Test BLEU at each epoch (also in figure1.tsv)",
    "forgetting": "Forgetting. sacreBLEU on each domain's test set",
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path)
    parser.add_argument("last_data", type=Path)
    parser.add_argument("tables", nargs="*", default=list(TITLES))
    parser.add_argument("--format", choices=STYLES, default="text")
    args = parser.parse_intermixed_args()
    experiments = Experiments(args.work, args.last_data)
    for table in args.tables:
        print(f"\n{TITLES[table]}\n\n{getattr(experiments, table)().render(args.format)}")

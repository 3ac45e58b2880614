"""--eval-bleu, as `docnmt score` would give it for the output of `docnmt translate`."""

from collections.abc import Sequence

from sacrebleu.metrics import BLEUScore

from fairseq_docnmt.corpus.aligned import references_of
from fairseq_docnmt.data.dataset import DocumentDataset
from fairseq_docnmt.data.folder import DataFolder
from fairseq_docnmt.data.languages import Languages
from fairseq_docnmt.evaluation.bleu import make_bleu


class ValidationBleu:
    def __init__(self, folder: DataFolder, split: str, dataset: DocumentDataset, languages: Languages) -> None:
        """The references are the raw text, all of them, where the folder has that."""
        role = (folder.manifest or {}).get("splits", {}).get(folder.split_name(split), {}).get("role", "train")
        has_text = role != "train" and folder.language_pair()[0] == languages.source.language
        self.references = references_of(folder.raw_text(split).sentences()) if has_text else []
        if not self.references or len(self.references[0]) != len(dataset):
            targets = (dataset[index].target for index in range(len(dataset)))
            self.references = [tuple(languages.output.decode([] if ids is None else ids.tolist()) for ids in targets)]
        self.metric = make_bleu("sacrebleu", False, None, self.references[0])

    def of_batch(self, indices: Sequence[int], lines: Sequence[str]) -> BLEUScore:
        """fairseq adds up the counts of all batches."""
        return self.metric.corpus_score(lines, [[reference[i] for i in indices] for reference in self.references])

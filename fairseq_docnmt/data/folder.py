"""A data folder: what `fairseq-preprocess` writes and, if `docnmt prepare` made it, the rest."""

import hashlib
import json
import zipfile
import zlib
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import count, takewhile
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import torch
from fairseq.data import ConcatDataset, Dictionary, data_utils, indexed_dataset
from torch import Tensor

from fairseq_docnmt import fairseq_fixes
from fairseq_docnmt.corpus.aligned import AlignedFiles, Row
from fairseq_docnmt.corpus.prefix import with_further_references
from fairseq_docnmt.corpus.texts import Text
from fairseq_docnmt.data.documents import DocumentIndex
from fairseq_docnmt.data.languages import Languages, Side, dictionary_text, read_dictionary
from fairseq_docnmt.errors import UserError
from fairseq_docnmt.text.language_names import same_language, varieties_agree
from fairseq_docnmt.text.lines import find_file
from fairseq_docnmt.text.pipeline import SUBWORD_KINDS, Pipeline

FORMAT_VERSION = 1
MANIFEST = "docnmt.json"
RAW = "raw"
_FINGERPRINTED_SENTENCES = 2000


class Sentences(Protocol):
    """One side of a split, as token ids."""

    sizes: np.ndarray

    def __len__(self) -> int: ...

    def __getitem__(self, index: int) -> Tensor: ...


@dataclass(frozen=True)
class Split:
    source: Sentences
    target: Sentences | None
    documents: DocumentIndex

    @classmethod
    def concatenate(cls, parts: list["Split"]) -> "Split":
        if len(parts) == 1:
            return parts[0]
        target = None if parts[0].target is None else ConcatDataset([part.target for part in parts])
        documents = DocumentIndex.concatenate([part.documents for part in parts])
        return cls(ConcatDataset([part.source for part in parts]), target, documents)

    def truncated(self, tokens: int) -> "Split":
        """Return the split with each source sentence cut to this many tokens."""
        return replace(self, source=_Truncated(self.source, tokens))

    def fingerprint(self) -> str:
        """Of every sentence's length, every boundary, and the tokens of an even sample. It reads little of a large corpus."""
        digest, size = hashlib.sha256(self.documents.offsets.astype(np.int64).tobytes()), len(self.source)
        for side in (side for side in (self.source, self.target) if side is not None):
            digest.update(np.asarray(side.sizes, dtype=np.int64).tobytes())
            for index in range(0, size, max(1, size // _FINGERPRINTED_SENTENCES)):
                digest.update(side[index].long().numpy().tobytes())
        return digest.hexdigest()


class _Renumbered:
    """Sentences in the ids of another dictionary. A token that it lacks becomes `<unk>`."""

    def __init__(self, sentences: Sentences, stored: Dictionary, wanted: Dictionary) -> None:
        self.sentences, self.sizes = sentences, sentences.sizes
        self.ids = torch.tensor([wanted.index(symbol) for symbol in stored.symbols])

    def __len__(self) -> int:
        return len(self.sentences)

    def __getitem__(self, index: int) -> Tensor:
        return self.ids[self.sentences[index]]


class _Truncated:
    def __init__(self, sentences: Sentences, tokens: int) -> None:
        self.sentences, self.sizes = sentences, np.minimum(sentences.sizes, tokens)

    def __len__(self) -> int:
        return len(self.sentences)

    def __getitem__(self, index: int) -> Tensor:
        return truncate(self.sentences[index], self.sizes[index])


def truncate(ids: Tensor, tokens: int) -> Tensor:
    """Keep the start of a sentence, and its EOS, in at most this many tokens."""
    return torch.cat([ids[:-1][: tokens - 1], ids[-1:]])


def binary_prefix(folder: Path, split: str, source: str, target: str | None, language: str) -> str:
    return str(folder / f"{split}.{source}-{target}.{language}")


def documents_path(folder: Path, split: str) -> Path:
    return folder / f"{split}.documents.npz"


def write_side(folder: Path, pipeline: Pipeline, dictionary: Dictionary) -> None:
    (folder / f"dict.{pipeline.language}.txt").write_bytes(dictionary_text(dictionary).encode("utf-8"))
    subword_file = pipeline.subwords.file_name
    if subword_file and pipeline.subword_model:
        (folder / subword_file.format(language=pipeline.language)).write_bytes(pipeline.subword_model)
    if pipeline.truecase_model:
        (folder / f"truecase.{pipeline.language}").write_bytes(pipeline.truecase_model)


def pipeline_files(folder: Path) -> list[Path]:
    return sorted(path for pattern in ("spm.*.model", "bpecodes.*", "truecase.*") for path in folder.glob(pattern))


def checksum(content: bytes) -> str:
    return f"{zlib.crc32(content):08x}"


def _damaged(path: str | Path) -> UserError:
    return UserError(f"{path} is truncated or damaged. Copy the folder again, or run `docnmt prepare` again.")


class DataFolder:
    def __init__(self, path: str | Path) -> None:
        self.path = Path(path)
        if self.path.is_file():
            raise UserError(f"{path} is a file, not a data folder. Make one with `docnmt prepare`.")
        if not self.path.is_dir():
            raise UserError(f"The data folder {path} does not exist. Make it with `docnmt prepare`.")

    @cached_property
    def manifest(self) -> dict[str, Any] | None:
        """None for a folder made by other tools."""
        path = self.path / MANIFEST
        if not path.exists():
            return None
        try:
            manifest = json.loads(path.read_bytes())
            is_newer = manifest["format_version"] > FORMAT_VERSION
        except (ValueError, KeyError, TypeError):
            raise UserError(f"{path} is damaged. Run `docnmt prepare` again.") from None
        if is_newer:
            raise UserError(
                f"{self.path} has format version {manifest['format_version']}, newer than this release's "
                f"{FORMAT_VERSION}. Upgrade fairseq_docnmt."
            )
        return manifest

    def language_pair(self) -> tuple[str, str | None]:
        if self.manifest:
            return self.manifest["source_lang"], self.manifest["target_lang"]
        source, target = data_utils.infer_language_pair(str(self.path))
        if source is None:
            raise UserError(f"{self.path} holds no binarised text. Make a data folder with `docnmt prepare`.")
        return source, None if target == "None" else target

    def languages(self, source: str | None = None, target: str | None = None) -> Languages:
        """The folder's own direction, unless another is asked for."""
        if source is None or target is None:
            first, second = self.language_pair()
            if second and (source == second or target == first):
                first, second = second, first
            source, target = source or first, target or second
        return Languages(self.side(source), self.side(target) if target else None)

    def spelling_of(self, language: str) -> str:
        """Return the folder's own name for a language, such as `en` for a model's `eng`."""
        names = [path.name.removeprefix("dict.").removesuffix(".txt") for path in self.path.glob("dict.*.txt")]
        alike = [name for name in names if same_language(name, language) and varieties_agree(name, language)]
        return alike[0] if len(alike) == 1 else language

    def side(self, language: str) -> Side:
        language = self.spelling_of(language)
        path = self.path / f"dict.{language}.txt"
        if not path.exists():
            present = ", ".join(sorted(entry.name for entry in self.path.glob("dict.*.txt"))) or "no dictionary"
            raise UserError(f"{self.path} has no dict.{language}.txt; it has {present}. Check the languages.")
        dictionary = read_dictionary(path)
        if self.manifest and len(dictionary) < self.manifest["dictionary_sizes"].get(language, 0):
            raise _damaged(path)
        return Side(language, dictionary, self._pipeline(language))

    def split_name(self, name: str) -> str:
        """`valid` and `test` also stand for the first named set of their kind."""
        splits = self.manifest["splits"] if self.manifest else {}
        return name if name in splits else next((key for key in splits if splits[key]["role"] == name), name)

    def split_names(self) -> list[str]:
        if self.manifest:
            return list(self.manifest["splits"])
        return sorted({path.name.partition(".")[0] for path in self.path.glob("*.*-*.*.idx")})

    def load_split(self, name: str, languages: Languages, *, combine: bool = False, impl: str | None = None) -> Split:
        """With `combine`, NAME1, NAME2 and so on follow NAME, as in fairseq. Text may come without references."""
        return Split.concatenate(self.load_parts(name, languages, combine=combine, impl=impl))

    def load_parts(self, name: str, languages: Languages, *, combine: bool, impl: str | None) -> list[Split]:
        first = self._load_part(self.split_name(name), languages, impl)
        if first is None:
            raise UserError(
                f"{self.path} has no split {name!r}; it has {', '.join(self.split_names()) or 'none'}. Name one of "
                "them, or add it with --trainpref, --validpref or --testpref of `docnmt prepare`. Training needs a dev set, or --disable-validation."
            )
        further = (self._load_part(f"{name}{number}", languages, impl) for number in count(1))
        return [first, *filter(None, takewhile(bool, further) if combine else [])]

    def raw_text(self, name: str) -> AlignedFiles:
        """The source and the references of a dev or test set."""
        name = self.split_name(name)
        if not self.manifest or self.manifest["splits"].get(name, {}).get("role", "train") == "train":
            raise UserError(
                f"{self.path} has no raw text for {name!r}. Add the set with --validpref or --testpref of "
                "`docnmt prepare`."
            )
        prefix, (source, target) = self.path / RAW / name, self.language_pair()
        paths = [Path(f"{prefix}.{source}"), *(with_further_references(f"{prefix}.{target}") if target else [])]
        return AlignedFiles(list(map(Text, paths)), find_file(f"{prefix}.docids"))

    def rows_of(self, name: str, languages: Languages, split: Split) -> list[Row]:
        """Return a split's source and references: as raw text where the folder has that, and otherwise decoded."""
        role = (self.manifest or {}).get("splits", {}).get(self.split_name(name), {}).get("role", "train")
        if role != "train" and self.language_pair()[0] == self.spelling_of(languages.source.language):
            rows = list(self.raw_text(name).sentences())
            if len(rows) == len(split.source):
                return rows
        sides, starts = zip(languages.sides, (split.source, split.target), strict=True), set(split.documents.offsets)
        columns = [[side.decode(ids[index].tolist()) for index in range(len(ids))] for side, ids in sides if ids]
        return [Row(texts, index in starts) for index, texts in enumerate(zip(*columns, strict=True))]

    def _load_part(self, name: str, languages: Languages, impl: str | None) -> Split | None:
        names = [self.spelling_of(side.language) for side in languages.sides]
        if len(set(names)) < len(names):  # The sides are two varieties of one language.
            names = [side.language for side in languages.sides]
        source, target = names[0], names[1] if languages.target else None
        pairs = [(source, target), (target or source, source)] + [(source, None) if target else self.language_pair()]
        for pair in pairs:
            prefixes = [binary_prefix(self.path, name, *pair, language) for language in names]
            self._require_present(prefixes)
            if indexed_dataset.infer_dataset_impl(prefixes[0]) is None and not Path(f"{prefixes[0]}.idx").exists():
                continue
            sides: list[Sentences] = []
            for prefix, side in zip(prefixes, languages.sides, strict=True):
                if not sides or indexed_dataset.infer_dataset_impl(prefix) or Path(f"{prefix}.idx").exists():
                    sides.append(self._in_ids_of(side, _load_sentences(prefix, side.dictionary, impl)))
            return self._checked(name, sides[0], sides[1] if sides[1:] else None)
        return None

    def _require_present(self, prefixes: list[str]) -> None:
        for path in (Path(prefix + ending) for prefix in prefixes for ending in (".bin", ".idx")):
            if self.manifest and path.name in self.manifest["files"] and not path.exists():
                raise UserError(f"{path} is missing. Copy the folder again, or run `docnmt prepare` again.")

    def _in_ids_of(self, side: Side, sentences: Sentences) -> Sentences:
        if not (side.can_grow and self.manifest):
            return sentences
        stored = self.side(side.language).dictionary
        is_same = stored.symbols == side.dictionary.symbols[: len(stored)]
        return sentences if is_same else _Renumbered(sentences, stored, side.dictionary)

    def _checked(self, name: str, source: Sentences, target: Sentences | None) -> Split:
        if target is not None and len(source) != len(target):
            raise UserError(
                f"{self.path}: {name} has {len(source)} source and {len(target)} target sentences. Prepare it again "
                "from files with one line per pair."
            )
        path = documents_path(self.path, name)
        try:
            documents = DocumentIndex.load(path) if path.exists() else DocumentIndex.without_boundaries(len(source))
        except (zipfile.BadZipFile, ValueError, EOFError, KeyError):
            raise _damaged(path) from None
        if documents.offsets[-1] != len(np.asarray(source.sizes)):
            raise UserError(f"{path} does not belong to the sentences beside it. Run `docnmt prepare` again.")
        return Split(source, target, documents)

    def _pipeline(self, language: str) -> Pipeline | None:
        settings = self.manifest["pipeline"].get(language) if self.manifest else None
        if settings is None:
            return None
        subword_file = SUBWORD_KINDS[settings["subword"]].file_name
        pipeline = Pipeline(
            language,
            settings["subword"],
            settings["moses"],
            settings["moses_escape"],
            self._read_model(subword_file.format(language=language)) if subword_file else None,
            self._read_model(f"truecase.{language}") if settings["truecase"] else None,
            settings.get("added_characters"),
            settings.get("moses_hyphens", False),
        )
        if subword_file and "checksums" not in (self.manifest or {}):  # Earlier releases stored none.
            try:
                pipeline.subwords.split(["check"])
            except UserError:
                raise _damaged(self.path / subword_file.format(language=language)) from None
        return pipeline

    def _read_model(self, name: str) -> bytes:
        content = (self.path / name).read_bytes()
        if (self.manifest or {}).get("checksums", {}).get(name) not in (None, checksum(content)):
            raise _damaged(self.path / name)
        return content


def _load_sentences(prefix: str, dictionary: Dictionary, impl: str | None) -> Sentences:
    if short := fairseq_fixes.short_file_of(prefix):
        raise _damaged(short)
    stored = indexed_dataset.infer_dataset_impl(prefix)
    if stored is None:
        raise _damaged(f"{prefix}.idx")
    if impl and str(impl).replace("lazy", "cached") != stored:  # Those two read the same files.
        raise UserError(f"{prefix} is stored as {stored}, not as {impl}. Drop --dataset-impl.")
    sentences = data_utils.load_indexed_dataset(prefix, dictionary, stored)
    if sentences.supports_prefetch:  # A neighbour may be any sentence, so all are read.
        sentences.prefetch(range(len(sentences)))
    return sentences

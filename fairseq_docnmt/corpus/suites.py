"""Reading contrastive test suites."""

import csv
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from glob import escape
from itertools import groupby
from pathlib import Path
from typing import Any

from fairseq_docnmt.corpus.geneval import is_geneval, read_geneval
from fairseq_docnmt.errors import UserError
from fairseq_docnmt.formats.jsonl import records
from fairseq_docnmt.text.lines import find_file, normalize, open_binary, plain_name, read_lines, read_raw_lines

Sentences = tuple[str, ...]
_JOINER = "_eos"


@dataclass(frozen=True)
class Item:
    """Each text is its context, oldest first, and then the current sentence."""

    source: Sentences
    translations: tuple[Sentences, ...]
    """The correct one first."""
    category: str | None = None
    distance: int | None = None
    """To the antecedent, in sentences."""
    suite: str = ""
    evidence: str | None = None
    """Where the cue lies, by the suite's labels.tsv."""
    wants_own_context: bool = False
    """Whether the target context is to be the model's translation of the source context."""


def read_suite(path: str | Path, source_lang: str, context_files: tuple[str, str] | None = None) -> list[Item]:
    """A JSON or JSONL file, the prefix of a suite in plain text, or a folder of any of them. `context_files` hold the
    source and target context of ContraPro's JSON."""
    path = Path(path)
    if path.is_dir():
        found = sorted(file for file in path.iterdir() if plain_name(file).endswith((".json", ".jsonl")))
        found = found or sorted({_prefix(file) for file in path.glob("*.current.*")})
        found = found or sorted(filter(is_geneval, path.glob("*-2to1-*")))
    else:
        found = [path]
    items = [replace(item, suite=file.name.partition(".")[0]) for file in found for item in _read(file, source_lang)]
    if not items:
        raise UserError(f"{path} holds no contrastive suite. docs/evaluation.md describes the layouts.")
    return _with_context(items, *context_files) if context_files else items


def _prefix(path: Path) -> Path:
    return path.with_name(re.sub(r"\.(current|prev|c\d+\.context)\..*", "", path.name))


def _read(path: Path, source_lang: str) -> list[Item]:
    if is_geneval(path):
        items = [_item(row[:2], list(row[2:]), None, None) for row in read_geneval(path, source_lang)]
        return [replace(item, wants_own_context=True) for item in items]
    name = plain_name(path)
    if not name.endswith((".json", ".jsonl")):
        # The text files of Voita et al. do not say which translation is right; the JSON beside them does.
        beside = path.with_name(re.sub(r"(\.(src|dst))?$", ".json", name, count=1))
        has_text = any(path.parent.glob(f"{escape(_prefix(path).name)}.current.*"))
        if beside.exists() and not has_text:
            return _read(beside, source_lang)
        return _read_text(_prefix(path), source_lang)
    if name.endswith(".jsonl"):
        entries = [(f"line {number}", record) for number, record in records(path)]
    else:
        with open_binary(path) as file:
            try:
                content = json.load(file)
            except (ValueError, RecursionError) as error:
                raise UserError(f"{path} is not JSON: {error}.") from None
        blocks = content.values() if isinstance(content, dict) else content if isinstance(content, list) else [content]
        entries = [(f"entry {number}", block) for number, block in enumerate(blocks, 1)]
    items = []
    for place, entry in entries:
        try:
            items += list(_items_of(entry))
        except (KeyError, TypeError, ValueError, IndexError, AttributeError, OverflowError) as error:
            reason = f"it lacks {error}" if isinstance(error, KeyError) else error
            raise UserError(f"{path}, {place}: not a contrastive example ({reason}). See docs/evaluation.md.") from None
    return items


def _items_of(entry: dict[str, Any]) -> Iterator[Item]:
    if "true_ind" in entry:  # Voita et al. 2019
        translations = [text.split(_JOINER) for text in entry["dst"]]
        translations.insert(0, translations.pop(entry["true_ind"]))
        yield _item(entry["src"].split(_JOINER), translations, None, entry.get("ctx_dist"))
    elif "src segment" in entry:  # ContraPro
        translations = [entry["ref segment"], *(error["contrastive"] for error in entry["errors"])]
        category = f"{entry['src pronoun']}:{entry['ref pronoun']}".lower()
        yield _item(entry["src segment"], translations, category, entry.get("ante distance"))
    elif "examples" in entry or "trg" in entry:  # Bawden et al. 2018: lexical choice, or anaphora
        pairs = [(e["src"], e["trg"]) for e in entry.get("examples", [])] or [(entry["src"], t) for t in entry["trg"]]
        for source, target in pairs:
            right = target.get("correct") or target["semi-correct"]
            yield _item(source, [right, target["incorrect"]], target.get("type", entry.get("type")), 1)
    else:
        context = list(_sentences(entry.get("target_context") or [], may_be_empty=True))
        wrong = [entry["contrastive"]] if isinstance(entry["contrastive"], str) else entry["contrastive"]
        translations = [[*context, *_sentences(text)] for text in (entry["correct"], *wrong)]
        source = [*_sentences(entry.get("source_context") or [], may_be_empty=True), *_sentences(entry["source"])]
        yield _item(source, translations, entry.get("category"), entry.get("distance"))


def _item(source: Any, translations: list[Any], category: Any, distance: Any) -> Item:
    if len(translations) < 2:
        raise ValueError("it needs a correct translation and at least one other")
    texts = tuple(map(_sentences, translations))
    return Item(_sentences(source), texts, category and str(category), None if distance is None else int(distance))


def _sentences(text: str | list[str], may_be_empty: bool = False) -> Sentences:
    *context, current = map(normalize, [text] if isinstance(text, str) else text or [""])
    if not (current or may_be_empty):
        raise ValueError("a sentence is blank")
    return tuple(filter(None, (*context, current)))


def _read_text(prefix: Path, source_lang: str) -> list[Item]:
    """A line for each translation, the correct one first, with the same number of context lines for each."""
    current = {path.name.split(".current.")[1]: path for path in prefix.parent.glob(f"{escape(prefix.name)}.current.*")}
    source = next((side for side in current if side.partition(".")[0] in (source_lang, "src")), None)
    if source is None or len(current) != 2:
        needs = f"{prefix.name}.current.{source_lang} or .current.src, and one such file of translations"
        raise UserError(f"{prefix} names no suite: it needs {needs}.")
    columns = []
    for side in sorted(current, key=lambda side: side != source):
        lines = list(read_lines(current[side]))
        contexts = list(prefix.parent.glob(f"{escape(prefix.name)}.prev.{side}"))
        contexts += sorted(prefix.parent.glob(f"{escape(prefix.name)}.*context.{side}"))
        # The file with most context is blank where a document has fewer earlier lines; another may still have some.
        by_file = [[()] * len(lines), *(_contexts(path, len(lines)) for path in contexts)]
        earlier = [max(reversed(found), key=len) for found in zip(*by_file, strict=True)]
        columns.append([(*context, line) for context, line in zip(earlier, lines, strict=True)])
    if len(columns[0]) != len(columns[1]):
        raise UserError(
            f"The two {prefix}.current files have {len(columns[0])} and {len(columns[1])} lines. They must be equal."
        )
    items: list[Item] = []
    for (sentences, _), rows in groupby(zip(*columns, strict=True), key=lambda row: (row[0], row[1][:-1])):
        items += _group([translation for _, translation in rows], sentences, prefix)
    labels = find_file(prefix.with_name("labels.tsv"))
    return _labelled(items, labels) if labels else items


def _labelled(items: list[Item], path: Path) -> list[Item]:
    rows = list(csv.DictReader(filter(str.strip, read_raw_lines(path)), delimiter="\t"))
    labels = [normalize(row.get("evidence") or "") for row in rows]
    if not all(labels):
        raise UserError(f"{path} needs a header, and a value in the column `evidence` of each row, between tabs.")
    if len(labels) != len(items):
        raise UserError(f"{path} has {len(labels)} rows for {len(items)} examples. Each example needs one.")
    return [replace(item, evidence=label) for item, label in zip(items, labels, strict=True)]


def _group(translations: list[Sentences], source: Sentences, prefix: Path) -> Iterator[Item]:
    """A sentence may be tested several times in a row, each time led by its correct translation."""
    starts = [index for index in range(len(translations)) if translations[index] == translations[0]]
    starts = list(range(0, len(translations), 2)) if len(translations) - starts[-1] < 2 else starts
    for start, end in zip(starts, [*starts[1:], len(translations)], strict=True):
        if end - start < 2:
            raise UserError(
                f"{prefix}: {source[-1]!r} has no contrastive translation on the line after its correct one."
            )
        right, wrong = (re.findall(r"\w+", text[-1].lower()) for text in translations[start : start + 2])
        word = next((ours for ours, theirs in zip(right, wrong, strict=False) if ours != theirs), None)
        yield Item(source, tuple(translations[start:end]), word)


def _contexts(path: str | Path, count: int) -> list[Sentences]:
    lines = list(read_lines(path))
    if not count or len(lines) % count:
        raise UserError(f"{path} has {len(lines)} lines, but each of the {count} translations needs the same number.")
    each = len(lines) // count
    return [tuple(filter(None, lines[index * each : (index + 1) * each])) for index in range(count)]


def _with_context(items: list[Item], source_file: str, target_file: str) -> list[Item]:
    count = sum(len(item.translations) for item in items)
    sources, targets = (iter(_contexts(path, count)) for path in (source_file, target_file))
    completed = []
    for item in items:
        source, *_ = [next(sources) for _ in item.translations]
        translations = tuple((*next(targets), translation[-1]) for translation in item.translations)
        completed.append(replace(item, source=(*source, item.source[-1]), translations=translations))
    return completed

"""From documents and their translations to pairs of sentences."""

import logging
import re
import sys
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

from tqdm import tqdm

from fairseq_docnmt.alignment.groups import Match, match_sentences
from fairseq_docnmt.alignment.judging import Judge
from fairseq_docnmt.alignment.options import DEFAULT_ENCODER
from fairseq_docnmt.alignment.pairing import FilePair, Pairing, pair_files
from fairseq_docnmt.alignment.reading import read_document, read_sentence_lines
from fairseq_docnmt.alignment.results import Alignment, Group
from fairseq_docnmt.alignment.sentences import Encoder, Unit
from fairseq_docnmt.alignment.structure import Texts, in_order_of_keys
from fairseq_docnmt.alignment.writing import output_files, write_pairs
from fairseq_docnmt.errors import UserError
from fairseq_docnmt.formats.format import REFERENCE, SOURCE
from fairseq_docnmt.markup.segmentation import gap_in
from fairseq_docnmt.process import keeping_process_settings
from fairseq_docnmt.text.language_names import language_code, same_tag
from fairseq_docnmt.text.lines import normalize, printable

logger = logging.getLogger(__name__)

_MOST_NAMED = 5


def align(
    source: str | Path,
    target: str | Path,
    output: str | Path | None = None,
    *,
    source_lang: str,
    target_lang: str,
    encoder: str | Path | Encoder = DEFAULT_ENCODER,
    sentences: bool = False,
) -> Alignment:
    """Pair the sentences of two documents, or of two folders of them.

    `output` is a .tmx file or a text prefix; without it nothing is written. `encoder` is a name on the Hugging Face hub,
    a folder, or an `Encoder`. `sentences` says that each line is one sentence. In folders, a pair of files that cannot be
    aligned is logged and listed in the result; it is an error only if no pair is left.
    """
    languages = _checked(source_lang, target_lang)
    pairing = pair_files(Path(source), Path(target), languages)
    inputs = [*pairing.unpaired, *(path for pair in pairing.pairs for path in (pair.source, pair.target))]
    files = [] if output is None else output_files(output, languages, inputs)
    _report_unused(pairing)
    if not pairing.pairs:
        raise UserError(
            f"No document in {source} has a partner in {target}. Give each translation its original's path and name, "
            f"as in guide.md, or guide.{source_lang}.md and guide.{target_lang}.docx."
        )
    judge, is_folder = Judge(languages), Path(source).is_dir()
    loaded = cache(lambda: _load(encoder))  # Only once a pair of files needs it, so that mistakes show at once.
    groups, refused = list[Group](), dict[Path, str]()
    for pair in tqdm(
        pairing.pairs, "aligning", unit=" files", leave=False, disable=not (is_folder and sys.stderr.isatty())
    ):
        try:
            groups += _align_files(pair, judge, loaded, sentences)
        except _NoEncoder as error:
            raise UserError(str(error)) from None
        except UserError as error:
            if not is_folder:
                raise
            refused[pair.source] = str(error)
            with tqdm.external_write_mode(sys.stderr):
                logger.warning(f"{pair.name} is left out: {error}")
    alignment = Alignment(groups, refused, pairing.unpaired, files)
    if not alignment.pairs:
        raise UserError(f"No pair of files in {source} and {target} could be aligned, so nothing was written.")
    if output is not None:
        write_pairs(alignment.pairs, output, languages)
    return alignment


class _NoEncoder(Exception):
    """The encoder cannot be loaded, which is no fault of one pair of files."""


def _load(encoder: str | Path | Encoder) -> Encoder:
    if callable(encoder):
        return encoder
    with keeping_process_settings():
        from fairseq_docnmt.alignment.encoder import load_encoder

    try:
        return load_encoder(str(encoder))
    except UserError as error:
        raise _NoEncoder(error) from None


def _checked(source: str, target: str) -> tuple[str, str]:
    for name in (source, target):
        if not (re.fullmatch(r"[\w-]+", name) and language_code(name)):
            raise UserError(f"{name!r} is no language. Give -s and -t codes such as en or pt-BR.")
    if same_tag(source, target):
        raise UserError(f"-s and -t are both {source}. Give the language of each side.")
    return source, target


def _report_unused(pairing: Pairing) -> None:
    for path in pairing.unpaired:
        logger.warning(f"{path} is left out: no one file on the other side has its name")
    if pairing.others:
        names = ", ".join(map(str, pairing.others[:_MOST_NAMED]))
        more = f", and {len(pairing.others) - _MOST_NAMED:,} more" * (len(pairing.others) > _MOST_NAMED)
        logger.info(f"These are no documents, and are passed over: {names}{more}")


def _align_files(files: FilePair, judge: Judge, loaded: Callable[[], Encoder], by_lines: bool) -> list[Group]:
    if by_lines:
        texts: Texts = read_sentence_lines(files.source), read_sentence_lines(files.target)
    else:
        source = read_document(files.source, judge.languages[0], SOURCE)
        texts = in_order_of_keys(source, read_document(files.target, judge.languages[1], REFERENCE))
    judge.check_texts(files, texts)
    matches = match_sentences(texts, loaded())
    groups, name = [], normalize(printable(files.name))
    document = texts[0][0].document
    for match in matches:
        document = texts[0][match.source[0]].document if match.source else document
        group = _group(match, texts, judge, name if document is None else f"{name}/{document}")
        if by_lines:
            lines = tuple(texts[0][at].line for at in match.source), tuple(texts[1][at].line for at in match.target)
            group = replace(group, source_lines=lines[0], target_lines=lines[1])
        groups.append(group)
    judge.check_groups(files, groups, matches)
    return groups


def _group(match: Match, texts: Texts, judge: Judge, document: str) -> Group:
    source = _joined([texts[0][place] for place in match.source], judge.languages[0])
    target = _joined([texts[1][place] for place in match.target], judge.languages[1])
    return Group(
        source, target, round(match.probability, 4), document, judge.reason_to_leave_out(source, target, match)
    )


def _joined(units: Sequence[Unit], language: str) -> str:
    return gap_in(language, "").join(unit.text for unit in units)

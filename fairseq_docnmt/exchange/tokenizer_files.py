"""A Hugging Face tokenizer's files: their sentencepiece model, and adding tokens to them."""

import base64
import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from fairseq_docnmt.errors import UserError
from fairseq_docnmt.exchange.families import Family


def subword_model(family: Family, folder: Path, is_target: bool) -> bytes:
    """transformers 5 saves most tokenizers as tokenizer.json alone, which holds all that sentencepiece needs."""
    from sentencepiece.sentencepiece_model_pb2 import ModelProto, TrainerSpec  # type: ignore[attr-defined]

    if (path := folder / family.subword_files[is_target]).exists():
        return path.read_bytes()
    stored = json.loads(family.tokenizer.backend_tokenizer.to_str())
    model, controls, kinds = stored["model"], family.control_tokens(), ModelProto.SentencePiece
    if model["type"] not in ("Unigram", "BPE"):
        raise UserError(f"{family.name} has a {model['type']} tokenizer. Only sentencepiece's kinds can be imported.")
    proto = ModelProto()
    proto.trainer_spec.model_type = TrainerSpec.UNIGRAM if model["type"] == "Unigram" else TrainerSpec.BPE
    proto.trainer_spec.byte_fallback = bool(model.get("byte_fallback"))
    for piece, score in _scored_pieces(model):
        is_byte = proto.trainer_spec.byte_fallback and piece.startswith("<0x")
        kind = kinds.CONTROL if piece in controls else kinds.BYTE if is_byte else kinds.NORMAL
        proto.pieces.add(piece=piece, score=score, type=kinds.UNKNOWN if piece == family.tokenizer.unk_token else kind)
    normalizer = stored["normalizer"] or {}
    for step in normalizer.get("normalizers", [normalizer]):
        if step.get("precompiled_charsmap"):
            proto.normalizer_spec.precompiled_charsmap = base64.b64decode(step["precompiled_charsmap"])
    return proto.SerializeToString()


def _scored_pieces(model: dict[str, Any]) -> Iterator[tuple[str, float]]:
    if model["type"] == "Unigram":
        return iter(model["vocab"])
    ranks = {"".join(pair): rank for rank, pair in reversed(list(enumerate(model["merges"])))}
    return ((piece, -ranks.get(piece, len(model["merges"]))) for piece in model["vocab"])


def add_tokens(family: Family, folder: Path, tokens: Sequence[Sequence[str]], characters: Sequence[str]) -> int:
    """Rewrite the tokenizer in `folder` with further source and target tokens, of which some are new characters.

    They follow the last ordinary token, as if sentencepiece had always had them. Returns that place; ids from there on
    move back.
    """
    for name, added in dict(zip(family.subword_files, characters, strict=True)).items():
        if added and (folder / name).exists():
            _append_pieces(folder / name, added)
    vocabulary, controls = family.vocabulary(False), family.control_tokens()
    place = 1 + max(row for token, row in vocabulary.items() if token not in controls)
    if getattr(family.tokenizer, "separate_vocabs", False):  # The two share their ids for padding, which must stay.
        for is_target, name in enumerate(("vocab.json", "target_vocab.json")):
            vocabulary, rows = family.vocabulary(bool(is_target)), family.rows(bool(is_target))
            _write(folder / name, _inserted(vocabulary, tokens[is_target], rows))
        place = max(family.rows(False), family.rows(True))
    elif hasattr(family.tokenizer, "backend_tokenizer"):
        stored = json.loads(family.tokenizer.backend_tokenizer.to_str())
        model = stored["model"]
        if model["type"] == "Unigram":
            lowest = min(score for _, score in model["vocab"])
            model["vocab"][place:place] = [[token, lowest] for token in tokens[0]]
        else:
            model["vocab"] = _inserted(model["vocab"], tokens[0], place)
        for token in stored["added_tokens"]:
            token["id"] += len(tokens[0]) * (token["id"] >= place)
        _write(folder / "tokenizer.json", stored)
    else:
        _write(folder / "vocab.json", _inserted(family.tokenizer.encoder, tokens[0], place))
    _move_added_tokens(folder, place, len(tokens[0]))
    return place


def mend_unknown_characters(folder: Path, subword_model: bytes) -> None:
    """Make a saved T5 tokenizer treat the characters that it lacks as its sentencepiece model does.

    T5Tokenizer takes id 2 for `<unk>`, which is MADLAD's `</s>`, and never spells bytes. The generic class reads both
    from tokenizer.json.
    """
    from sentencepiece.sentencepiece_model_pb2 import ModelProto  # type: ignore[attr-defined]

    proto, stored = ModelProto.FromString(subword_model), json.loads((folder / "tokenizer.json").read_bytes())
    unknown = next(row for row, piece in enumerate(proto.pieces) if piece.type == piece.UNKNOWN)
    mended = {**stored["model"], "unk_id": unknown, "byte_fallback": proto.trainer_spec.byte_fallback}
    if mended == stored["model"]:
        return
    decoders = [{"type": "ByteFallback"}] * mended["byte_fallback"] + [stored["decoder"]]
    _write(
        folder / "tokenizer.json", {**stored, "model": mended, "decoder": {"type": "Sequence", "decoders": decoders}}
    )
    settings = json.loads((folder / "tokenizer_config.json").read_bytes())
    _write(folder / "tokenizer_config.json", {**settings, "tokenizer_class": "PreTrainedTokenizerFast"})


def _append_pieces(path: Path, characters: str) -> None:
    from sentencepiece.sentencepiece_model_pb2 import ModelProto  # type: ignore[attr-defined]

    proto = ModelProto.FromString(path.read_bytes())
    known, lowest = {piece.piece for piece in proto.pieces}, min(piece.score for piece in proto.pieces)
    for character in (character for character in characters if character not in known):
        proto.pieces.add(piece=character, score=lowest)
    path.write_bytes(proto.SerializeToString())


def _inserted(vocabulary: dict[str, int], tokens: Sequence[str], place: int) -> dict[str, int]:
    moved = {token: row + len(tokens) * (row >= place) for token, row in vocabulary.items()}
    return dict(sorted({**moved, **{token: place + n for n, token in enumerate(tokens)}}.items(), key=lambda x: x[1]))


def _move_added_tokens(folder: Path, place: int, count: int) -> None:
    """Two more files may repeat the ids of special tokens."""
    if (path := folder / "added_tokens.json").exists():
        _write(path, {token: row + count * (row >= place) for token, row in json.loads(path.read_bytes()).items()})
    if (path := folder / "tokenizer_config.json").exists():
        settings = json.loads(path.read_bytes())
        if by_id := settings.get("added_tokens_decoder"):
            moved = {int(row) + count * (int(row) >= place): token for row, token in by_id.items()}
            _write(path, {**settings, "added_tokens_decoder": moved})


def _write(path: Path, content: object) -> None:
    path.write_text(json.dumps(content, ensure_ascii=False), encoding="utf-8")

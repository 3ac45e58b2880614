"""What import and export need to know of a family, with the defaults of those that descend from fairseq's Transformer."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

from fairseq_docnmt.errors import UserError
from fairseq_docnmt.specification.framing import Framing
from fairseq_docnmt.specification.parts import Parts
from fairseq_docnmt.text.language_names import closest_codes

if TYPE_CHECKING:
    from transformers import PreTrainedConfig

Tokenizer = Any
"""Each family's class has attributes of its own."""

_ACTIVATIONS = {"relu": "relu", "gelu": "gelu", "swish": "swish", "silu": "swish"}
_ACTIVATIONS |= dict.fromkeys(("gelu_new", "gelu_pytorch_tanh"), "gelu_accurate")
_MOST_LISTED = 30


class Link(NamedTuple):
    """One of our weights is these of theirs, one below the other, times `scale`."""

    names: tuple[str, ...]
    scale: float = 1.0


class Direction(NamedTuple):
    """What the user asks to translate."""

    source: str | None
    target: str | None
    prefix: str | None = None


class Family:
    model_type: ClassVar[str]
    """As in config.json."""
    model_class: ClassVar[str]
    ctranslate2_loader: ClassVar[str]
    subword_files: ClassVar[tuple[str, str]] = ("sentencepiece.bpe.model",) * 2
    """Of the source and the target."""
    shared_table: ClassVar[str] = "model.shared.weight"
    """The name under which embeddings are saved when the encoder and the decoder have the same."""
    output_bias: ClassVar[str | None] = "final_logits_bias"

    def __init__(self, config: "PreTrainedConfig", tokenizer: Tokenizer, name: str) -> None:
        self.config, self.tokenizer, self.name = config, tokenizer, name

    def parts(self) -> Parts:
        """Apart from tying, which the weights show."""
        raise NotImplementedError

    def frame(self, direction: Direction) -> Framing:
        """In the tokenizer's own spelling. It also sets the tokenizer to these languages."""
        raise NotImplementedError

    def complete(self, direction: Direction) -> Direction:
        """With the languages that the files name."""
        return direction

    def prompt(self, direction: Direction) -> str:
        """What a user of transformers types before each sentence."""
        return ""

    def longest_output(self) -> int | None:
        return None

    def sizes(self) -> dict[str, int]:
        """fairseq's settings."""
        config = self.config
        sizes = dict.fromkeys(("max_source_positions", "max_target_positions"), config.max_position_embeddings)
        for stack in ("encoder", "decoder"):
            sizes |= {f"{stack}_{key}": getattr(config, f"{stack}_{key}") for key in ("layers", "attention_heads")}
            sizes[f"{stack}_embed_dim"] = config.d_model
            sizes[f"{stack}_ffn_embed_dim"] = getattr(config, f"{stack}_ffn_dim")
        return sizes

    def link(self, name: str) -> Link:
        return Link(("lm_head.weight" if name == "decoder.output_projection.weight" else f"model.{name}",))

    def vocabulary(self, is_target: bool) -> dict[str, int]:
        return self.tokenizer.get_vocab()

    def rows(self, is_target: bool) -> int:
        """Of the embedding, which may have more than the tokenizer has tokens."""
        return self.config.vocab_size

    def control_tokens(self) -> set[str]:
        """Those that are not text."""
        added = self.tokenizer.added_tokens_decoder.values()
        return {*self.tokenizer.all_special_tokens, *(token.content for token in added if token.special)}

    def activation(self, name: str) -> str:
        if name not in _ACTIVATIONS:
            raise UserError(f"{self.name} has the activation {name}. Only {', '.join(_ACTIVATIONS)} can be imported.")
        return _ACTIVATIONS[name]

    def code_of(self, language: str | None, codes: Iterable[str]) -> str:
        """The model's own code for a language, such as `fra_Latn` for `fr`."""
        codes = sorted(codes)
        found = closest_codes(language or "", codes)
        if len(found) == 1:
            return found[0]
        if found:
            raise UserError(f"{self.name} has {' and '.join(found)} for {language}. Name one of them as the language.")
        more = f" and {len(codes) - _MOST_LISTED} more" if codes[_MOST_LISTED:] else ""
        raise UserError(
            f"{self.name} does not have the language {language} on that side. It has "
            f"{', '.join(codes[:_MOST_LISTED])}{more}. Check -s and -t."
        )

    def frame_by_codes(
        self, direction: Direction, codes: Iterable[str]
    ) -> tuple[tuple[str, ...], tuple[str, ...], str]:
        """For a tokenizer that adds languages by itself: the tokens before and after a source, and the target's code."""
        tokenizer, codes = self.tokenizer, list(codes)
        tokenizer.src_lang, tokenizer.tgt_lang = (self.code_of(language, codes) for language in direction[:2])
        before, after = map(tokenizer.convert_ids_to_tokens, (tokenizer.prefix_tokens, tokenizer.suffix_tokens))
        return tuple(before), tuple(after), tokenizer.tgt_lang

    def start_token(self) -> str:
        start = self.config.decoder_start_token_id
        return self.tokenizer.convert_ids_to_tokens(self.config.pad_token_id if start is None else start)

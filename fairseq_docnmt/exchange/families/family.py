"""What import and export need to know of a family, with the defaults of those that descend from fairseq's Transformer."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

from fairseq_docnmt.errors import UserError
from fairseq_docnmt.specification.framing import Framing
from fairseq_docnmt.specification.parts import Parts
from fairseq_docnmt.text.language_names import closest_codes, related_codes

if TYPE_CHECKING:
    from transformers import PreTrainedConfig

Tokenizer = Any
"""Each family's class has attributes of its own."""

_ACTIVATIONS = {"relu": "relu", "gelu": "gelu", "swish": "swish", "silu": "swish"}
_ACTIVATIONS |= dict.fromkeys(("gelu_new", "gelu_pytorch_tanh"), "gelu_accurate")


class Link(NamedTuple):
    """One of our weights is these of theirs, one below the other, times `scale`."""

    names: tuple[str, ...]
    scale: float = 1.0


class Direction(NamedTuple):
    """What the user asks to translate."""

    source: str | None
    target: str | None
    prefix: str | None = None


@dataclass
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
    follows_tying: ClassVar[bool] = True
    """Whether config.json can be believed when it says that the output layer is the embedding."""

    config: "PreTrainedConfig"
    tokenizer: Tokenizer
    name: str
    generation: Mapping[str, Any]
    """The published settings of `generate`."""

    def parts(self) -> Parts:
        """Apart from tying, which the weights show."""
        raise NotImplementedError

    def frame(self, direction: Direction) -> Framing:
        """In the tokenizer's own spelling. It also sets the tokenizer to these languages."""
        raise NotImplementedError

    def complete(self, direction: Direction) -> Direction:
        """With the languages that the files name."""
        return direction._replace(target=direction.target or self.only_target())

    def language_tokens(self) -> dict[str, str]:
        """By code, for a tokenizer that adds languages by itself."""
        return {}

    def only_target(self) -> str | None:
        """The code that the published settings start each output with, since the model writes no other language."""
        rows = [self.generation.get(key) for key in ("forced_bos_token_id", "decoder_start_token_id")]
        vocabulary = self.vocabulary(True)
        return next((code for code, token in self.language_tokens().items() if vocabulary[token] in rows), None)

    def prompt(self, direction: Direction) -> str:
        """What a user of transformers types before each sentence."""
        return ""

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
        special = [token.content for token in added if token.special]
        return {*self.tokenizer.all_special_tokens, *special, *self.language_tokens().values()}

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
        related = related_codes(language or "", codes)
        choice = f"The nearest that it has: {', '.join(related)}" if related else f"It has {', '.join(codes)}"
        raise UserError(
            f"{self.name} does not have the language {language} on that side. {choice}. Name one of these with -s or "
            "-t, or import another model."
        )

    def frame_by_codes(self, direction: Direction) -> tuple[tuple[str, ...], tuple[str, ...], str]:
        """For a tokenizer that adds languages by itself: the tokens before and after a source, and the target's."""
        tokenizer, tokens = self.tokenizer, self.language_tokens()
        source, target = (self.code_of(language, tokens) for language in direction[:2])
        if self.only_target() not in (None, target):
            raise UserError(
                f"{self.name} writes only {self.only_target()}, which its settings force, and not {direction.target}. "
                "Import another model; or, if it was trained on more, take that token's id out of its "
                "generation_config.json and config.json."
            )
        tokenizer.src_lang, tokenizer.tgt_lang = source, target
        before, after = map(tokenizer.convert_ids_to_tokens, (tokenizer.prefix_tokens, tokenizer.suffix_tokens))
        return tuple(before), tuple(after), tokens[target]

    def start_token(self) -> str:
        start = self.config.decoder_start_token_id
        return self.tokenizer.convert_ids_to_tokens(self.config.pad_token_id if start is None else start)

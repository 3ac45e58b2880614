"""The parts of a Transformer, apart from its sizes."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from fairseq.models.transformer import TransformerConfig


@dataclass(frozen=True, kw_only=True)
class Parts:
    encoder_norm_first: bool = False
    """Whether each sublayer is normalised before it, with one more norm after the last, or else after it."""
    decoder_norm_first: bool = False
    embedding_norm: bool = False
    encoder_positions: str = "sinusoidal"
    """sinusoidal, learned, none, marian (its own sinusoids) or relative (T5's bias in self-attention)."""
    decoder_positions: str = "sinusoidal"
    activation: str = "relu"
    scales_embedding: bool = True
    tying: str = "none"
    """Which tables are one: none, output (the decoder's embedding and output layer), inputs (both embeddings) or all."""

    # fairseq has no flags for the rest. They come from imported models.
    rms_epsilon: float | None = None
    """If given, each norm divides by the root mean square, and has no bias."""
    biases: bool = True
    """In attention and feed-forward layers."""
    gated: bool = False
    """Whether the activation of one half of the feed-forward layer multiplies the other half."""
    head_width: int | None = None
    """By default the heads share out the model's width."""
    relative_buckets: int = 32
    relative_distance: int = 128
    """Tokens that are further apart than this share a bucket."""
    output_bias: bool = False
    """A constant for each token, which is never trained. It also silences rows that a model does not have."""

    @classmethod
    def from_flags(cls, config: "TransformerConfig") -> "Parts":
        def positions(is_learned: bool) -> str:
            return "none" if config.no_token_positional_embeddings else "learned" if is_learned else "sinusoidal"

        output_tying = "output" if config.share_decoder_input_output_embed else "none"
        return cls(
            encoder_norm_first=bool(config.encoder.normalize_before),
            decoder_norm_first=bool(config.decoder.normalize_before),
            embedding_norm=bool(config.layernorm_embedding),
            encoder_positions=positions(config.encoder.learned_pos),
            decoder_positions=positions(config.decoder.learned_pos),
            activation=str(config.activation_fn),
            scales_embedding=not config.no_scale_embedding,
            tying="all" if config.share_all_embeddings else output_tying,
        )

    def flags(self) -> dict[str, Any]:
        """The settings from which fairseq builds these parts."""
        return {
            "encoder_normalize_before": self.encoder_norm_first,
            "decoder_normalize_before": self.decoder_norm_first,
            "layernorm_embedding": self.embedding_norm,
            "encoder_learned_pos": self.encoder_positions == "learned",
            "decoder_learned_pos": self.decoder_positions == "learned",
            "no_token_positional_embeddings": self.encoder_positions in ("none", "relative"),
            "activation_fn": self.activation,
            "no_scale_embedding": not self.scales_embedding,
            "share_all_embeddings": self.tying in ("all", "inputs"),
            "share_decoder_input_output_embed": self.tying != "none",
        }

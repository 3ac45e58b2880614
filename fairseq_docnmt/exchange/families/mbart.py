"""mBART (Liu et al. 2020) and mBART-50 (Tang et al. 2020)."""

from fairseq_docnmt.exchange.families.family import Direction, Family
from fairseq_docnmt.specification.framing import Framing
from fairseq_docnmt.specification.parts import Parts


class MBart(Family):
    model_type, model_class, ctranslate2_loader = "mbart", "MBartForConditionalGeneration", "MBartLoader"

    def parts(self) -> Parts:
        return Parts(
            encoder_norm_first=True,
            decoder_norm_first=True,
            embedding_norm=True,
            encoder_positions="learned",
            decoder_positions="learned",
            activation=self.activation(self.config.activation_function),
            scales_embedding=self.config.scale_embedding,
        )

    def frame(self, direction: Direction) -> Framing:
        before, after, target = self.frame_by_codes(direction, self._codes())
        # mBART-50 puts the language first on both sides. The older models put it last, and start from it.
        return Framing(before, after, (self.tokenizer.eos_token, target) if before else (target,))

    def control_tokens(self) -> set[str]:
        return {*super().control_tokens(), *self._codes()}

    def _codes(self) -> list[str]:
        return list(getattr(self.tokenizer, "lang_code_to_id", ()))

"""M2M100 (Fan et al. 2021) and NLLB (NLLB Team 2022)."""

import re

from fairseq_docnmt.exchange.families.family import Direction, Family
from fairseq_docnmt.specification.framing import Framing
from fairseq_docnmt.specification.parts import Parts

_NLLB_CODE = re.compile("[a-z]{3}_[A-Z][a-z]{3}")


class M2M100(Family):
    model_type, model_class, ctranslate2_loader = "m2m_100", "M2M100ForConditionalGeneration", "M2M100Loader"
    output_bias = None

    def parts(self) -> Parts:
        return Parts(
            encoder_norm_first=True,
            decoder_norm_first=True,
            activation=self.activation(self.config.activation_function),
            scales_embedding=self.config.scale_embedding,
        )

    def frame(self, direction: Direction) -> Framing:
        before, after, target = self.frame_by_codes(direction)
        return Framing(before, after, (self.start_token(), target))

    def vocabulary(self, is_target: bool) -> dict[str, int]:
        if self._is_nllb:
            return super().vocabulary(is_target)
        return {**self.tokenizer.encoder, **self.tokenizer.lang_token_to_id}

    def language_tokens(self) -> dict[str, str]:
        if self._is_nllb:
            return {token: token for token in self.tokenizer.get_vocab() if _NLLB_CODE.fullmatch(token)}
        return self.tokenizer.lang_code_to_token

    @property
    def _is_nllb(self) -> bool:
        return not hasattr(self.tokenizer, "lang_code_to_token")

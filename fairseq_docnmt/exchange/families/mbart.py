"""mBART (Liu et al. 2020) and mBART-50 (Tang et al. 2020)."""

import re
from collections.abc import Iterable

from fairseq_docnmt.errors import UserError
from fairseq_docnmt.exchange.families.family import Direction, Family
from fairseq_docnmt.specification.framing import Framing
from fairseq_docnmt.specification.parts import Parts

_FROM_ENGLISH = re.compile(r"one-to-many-mmt(/|$)")
"""Only its name says that this model reads no other language."""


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

    def complete(self, direction: Direction) -> Direction:
        # The region in a code such as `de_DE` does not limit the model to it.
        source, target, prefix = super().complete(direction)
        codes = self.language_tokens()
        source, target = (name[:2] if name and name in codes else name for name in (source, target))
        return Direction(source, target, prefix)

    def code_of(self, language: str | None, codes: Iterable[str]) -> str:
        by_language = {code[:2]: code for code in codes}
        return by_language[super().code_of(language, by_language)]

    def frame(self, direction: Direction) -> Framing:
        before, after, target = self.frame_by_codes(direction)
        if _FROM_ENGLISH.search(self.name) and self.tokenizer.src_lang != "en_XX":
            raise UserError(
                f"{self.name} reads only English, and not {direction.source}. Import the many-to-many model."
            )
        # mBART-50 puts the language first on both sides. The older models put it last, and start from it.
        return Framing(before, after, (self.tokenizer.eos_token, target) if before else (target,))

    def language_tokens(self) -> dict[str, str]:
        return {code: code for code in getattr(self.tokenizer, "lang_code_to_id", ())}

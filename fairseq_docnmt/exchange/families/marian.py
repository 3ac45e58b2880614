"""Marian, the family of OPUS-MT (Tiedemann and Thottingal 2020)."""

from fairseq_docnmt.exchange.families.family import Direction, Family
from fairseq_docnmt.specification.framing import Framing
from fairseq_docnmt.specification.parts import Parts
from fairseq_docnmt.text.language_names import is_one_language, same_language, standard_tag


class Marian(Family):
    model_type, model_class, ctranslate2_loader = "marian", "MarianMTModel", "MarianMTLoader"
    subword_files = ("source.spm", "target.spm")

    def parts(self) -> Parts:
        return Parts(
            encoder_positions="marian",
            decoder_positions="marian",
            activation=self.activation(self.config.activation_function),
            scales_embedding=self.config.scale_embedding,
        )

    def complete(self, direction: Direction) -> Direction:
        source, target = (name and standard_tag(name) for name in self._stated_languages())
        return direction._replace(source=direction.source or source, target=direction.target or target)

    def frame(self, direction: Direction) -> Framing:
        source, target = self._stated_languages()
        if source:
            self.code_of(direction.source, [source])
        code = self.prompt(direction).split()
        if target and not code:
            self.code_of(direction.target, [target])
        return Framing(tuple(code), (self.tokenizer.eos_token,), (self.start_token(),))

    def prompt(self, direction: Direction) -> str:
        """A model with several target languages takes one of them as a code."""
        codes = [token[2:-2] for token in self._target_tokens()]
        stated = self._stated_languages()[1]
        is_implied = same_language(direction.target, stated) and not any(same_language(stated, code) for code in codes)
        return f">>{self.code_of(direction.target, codes)}<< " if codes and not is_implied else ""

    def vocabulary(self, is_target: bool) -> dict[str, int]:
        return self.tokenizer.target_encoder if is_target and self.tokenizer.separate_vocabs else self.tokenizer.encoder

    def rows(self, is_target: bool) -> int:
        is_apart = is_target and not self.config.share_encoder_decoder_embeddings
        return self.config.decoder_vocab_size if is_apart else self.config.vocab_size

    def control_tokens(self) -> set[str]:
        return {*super().control_tokens(), *self._target_tokens()}

    def _target_tokens(self) -> list[str]:
        return [token for token in self.tokenizer.encoder if token.startswith(">>") and token[2:].endswith("<<")]

    def _stated_languages(self) -> list[str | None]:
        """None for a group of languages, such as `ROMANCE` or `mul`."""
        stated = (self.tokenizer.source_lang, self.tokenizer.target_lang)
        return [name if name and is_one_language(name) else None for name in stated]

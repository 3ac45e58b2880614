"""T5 (Raffel et al. 2020), Flan-T5 and MADLAD-400 (Kudugunta et al. 2023)."""

import re

from fairseq_docnmt.errors import UserError
from fairseq_docnmt.exchange.families.family import Direction, Family, Link
from fairseq_docnmt.specification.framing import Framing
from fairseq_docnmt.specification.parts import Parts
from fairseq_docnmt.text.language_names import closest_codes

_MADLAD_CODE = re.compile(r"<2([\w-]+)>")
_SENTINEL = re.compile(r"<extra_id_\d+>")
_TASK = re.compile(r"translation_(\w+)_to_(\w+)")
_POSITIONS = 512
"""Relative positions set no limit, but T5 was trained on no more."""


class T5(Family):
    model_type, model_class, ctranslate2_loader = "t5", "T5ForConditionalGeneration", "T5Loader"
    subword_files = ("spiece.model",) * 2
    shared_table, output_bias = "shared.weight", None
    follows_tying = False  # transformers calls every T5 tied.

    def parts(self) -> Parts:
        config = self.config
        return Parts(
            encoder_norm_first=True,
            decoder_norm_first=True,
            encoder_positions="relative",
            decoder_positions="relative",
            activation=self.activation(config.dense_act_fn),
            scales_embedding=config.scale_decoder_outputs,
            rms_epsilon=config.layer_norm_epsilon,
            biases=False,
            gated=config.is_gated_act,
            head_width=config.d_kv,
            relative_buckets=config.relative_attention_num_buckets,
            relative_distance=config.relative_attention_max_distance,
        )

    def sizes(self) -> dict[str, int]:
        config = self.config
        both = {"embed_dim": config.d_model, "ffn_embed_dim": config.d_ff, "attention_heads": config.num_heads}
        return {
            **{f"{stack}_{key}": size for stack in ("encoder", "decoder") for key, size in both.items()},
            "encoder_layers": config.num_layers,
            "decoder_layers": config.num_decoder_layers,
            **dict.fromkeys(("max_source_positions", "max_target_positions"), _POSITIONS),
        }

    def frame(self, direction: Direction) -> Framing:
        words = tuple(self.tokenizer.tokenize(self.prompt(direction).strip()))
        return Framing(words, (self.tokenizer.eos_token,), (self.start_token(),))

    def prompt(self, direction: Direction) -> str:
        if direction.prefix is not None:
            return f"{direction.prefix.strip()} ".lstrip()
        if codes := [found[1] for found in map(_MADLAD_CODE.fullmatch, self.tokenizer.get_vocab()) if found]:
            return f"<2{self.code_of(direction.target, codes)}> "
        tasks = self._tasks()
        for (source, target), words in tasks.items():
            if closest_codes(direction.source or "", [source]) and closest_codes(direction.target or "", [target]):
                return f"{words.strip()} "
        known = ", ".join(map("-".join, tasks)) or "no pair"
        raise UserError(
            f"{self.name} does not have the languages {direction.source}-{direction.target}: its settings name {known}. "
            "If it was trained on them, give the words that go before each sentence with --prefix."
        )

    def control_tokens(self) -> set[str]:
        tokens = self.tokenizer.get_vocab()
        own = [token for token in tokens if _MADLAD_CODE.fullmatch(token) or _SENTINEL.fullmatch(token)]
        return {*super().control_tokens(), *own}

    def link(self, name: str) -> Link:
        stack, *path, _ = name.split(".")
        if path[0] in ("embed_tokens", "output_projection"):
            # T5 scales the output of its decoder down, where fairseq scales the embeddings up.
            scale = self.config.d_model**-0.5 if self.config.scale_decoder_outputs else 1.0
            return Link((name if path[0] == "embed_tokens" else "lm_head.weight",), scale)
        if path[0] == "layer_norm":
            return Link((f"{stack}.final_layer_norm.weight",))
        _, number, module, *inside = path
        place = 0 if module.startswith("self") else 1 if module.startswith("encoder") or stack == "encoder" else 2
        if module.endswith("layer_norm"):
            names = ["layer_norm"]
        elif inside:
            part = "relative_attention_bias" if inside == ["relative_bias"] else inside[0][0]
            names = [f"{'EncDecAttention' if place else 'SelfAttention'}.{part}"]
        else:
            matrices = ["wo"] if module == "fc2" else ["wi_0", "wi_1"] if self.config.is_gated_act else ["wi"]
            names = [f"DenseReluDense.{matrix}" for matrix in matrices]
        scale = self.config.d_kv**0.5 if inside == ["q_proj"] else 1.0  # T5 does not scale attention scores.
        return Link(tuple(f"{stack}.block.{number}.layer.{place}.{each}.weight" for each in names), scale)

    def _tasks(self) -> dict[tuple[str, str], str]:
        """The words that ask for each pair of languages."""
        tasks = (getattr(self.config, "task_specific_params", None) or {}).items()
        named = ((_TASK.fullmatch(key), task) for key, task in tasks)
        return {(found[1], found[2]): task["prefix"] for found, task in named if found and "prefix" in task}

"""Every flag of fairseq's that our tasks have to honour: it works, or it is refused."""

from collections.abc import Mapping
from importlib.util import find_spec
from typing import Any

from fairseq.dataclass.configs import CommonEvalConfig, DatasetConfig, GenerationConfig
from fairseq.tasks.translation import TranslationConfig

from fairseq_docnmt.errors import UserError, spelled

INHERITED = {
    name: field.default
    for group in (TranslationConfig, DatasetConfig, GenerationConfig, CommonEvalConfig)
    for name, field in group.__dataclass_fields__.items()
    if not name.startswith("_")
}
"""Each flag's default."""

WORKING = {
    *("data", "source_lang", "target_lang", "train_subset", "valid_subset", "gen_subset", "dataset_impl"),
    *("combine_valid_subsets", "ignore_unused_valid_subsets", "upsample_primary", "truncate_source"),
    *("max_source_positions", "max_target_positions", "skip_invalid_size_inputs_valid_test"),
    *("left_pad_source", "left_pad_target", "required_seq_len_multiple", "num_shards", "shard_id"),
    *("max_tokens", "batch_size", "max_tokens_valid", "batch_size_valid", "num_workers", "data_buffer_size"),
    *("curriculum", "grouped_shuffling", "update_epoch_batch_itr", "update_ordered_indices_seed"),
    *("validate_interval", "validate_interval_updates", "validate_after_updates", "disable_validation"),
    *("fixed_validation_seed", "max_valid_steps", "eval_bleu", "eval_bleu_args", "eval_bleu_print_samples"),
    *("eval_bleu_detok", "eval_bleu_detok_args", "eval_bleu_remove_bpe", "eval_tokenized_bleu", "sacrebleu"),
    *("path", "model_overrides", "post_process", "quiet", "results_path", "print_alignment", "score_reference"),
    *("beam", "nbest", "max_len_a", "max_len_b", "min_len", "match_source_len", "unnormalized", "lenpen", "unkpen"),
    *("prefix_size", "constraints", "no_repeat_ngram_size", "lm_path", "lm_weight", "no_beamable_mm"),
    *("sampling", "sampling_topk", "sampling_topp", "temperature", "no_seed_provided"),
    *("diverse_beam_groups", "diverse_beam_strength", "diversity_rate", "retain_dropout", "retain_dropout_modules"),
}

_OF_OTHER_SEARCHES = (
    *("beam_mt", "max_len_a_mt", "max_len_b_mt", "lenpen_mt", "decoding_format", "eos_token", "no_early_stop"),
    *("iter_decode_eos_penalty", "iter_decode_max_iter", "iter_decode_force_max_iter", "iter_decode_with_beam"),
    *("iter_decode_with_external_reranker", "retain_iter_history", "print_step"),
)
REFUSED = {
    "load_alignments": "Drop it, or use --task translation, whose batches can carry word alignments.",
    "num_batch_buckets": "It is for TPUs. Drop it; --cuda-graphs makes batches of fixed shapes for a GPU.",
    "required_batch_size_multiple": "Drop it, or set it to 1: a batch holds as many sentences as fit.",
    "replace_unk": "Drop it, and prepare the text with subwords, which leave no word unknown.",
    **dict.fromkeys(_OF_OTHER_SEARCHES, "It is no option of beam search. Drop it."),
}
"""The cure for each."""
_HARMLESS = {"required_batch_size_multiple": 1}

_ONLY_IN = {
    **dict.fromkeys(("num_shards", "shard_id", "prefix_size", "lm_path", "score_reference"), "generate"),
    "constraints": "interactive",
}
"""Other commands take these flags too, and then ignore them or fail."""


def refuse_unworkable_flags(settings: Mapping[str, Any], command: str | None = None) -> None:
    """`command` is the word after `fairseq-`, where it is known."""
    if (settings.get("bf16") or settings.get("tpu")) and not find_spec("torch_xla"):
        raise UserError(
            "In fairseq, --bf16 and --tpu mean a TPU, and need torch_xla. For bfloat16, train with --autocast-bf16, "
            "or decode with `docnmt translate --dtype bfloat16`."
        )
    for name, default in INHERITED.items():
        if settings.get(name) in (None, default, _HARMLESS.get(name, default)):
            continue
        if name not in WORKING:
            raise UserError(f"{spelled(name)} does not work with this task. {REFUSED.get(name, 'Drop it.')}")
        if command and _ONLY_IN.get(name, command) != command:
            raise UserError(f"{spelled(name)} works in fairseq-{_ONLY_IN[name]}, not in fairseq-{command}. Drop it.")
    if settings.get("lm_weight") and not settings.get("lm_path"):
        raise UserError("--lm-weight needs a language model. Name it with --lm-path of fairseq-generate.")

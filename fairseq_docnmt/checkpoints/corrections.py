"""What an imported model's own files imply, worked out again on loading, since earlier imports missed some of it."""

import json
import re
from typing import Any

from fairseq_docnmt.errors import UserError
from fairseq_docnmt.specification.framing import Framing
from fairseq_docnmt.text.language_names import closest_codes, same_language, standard_tag, varieties_agree

_LONGEST_OUTPUT_OF_T5 = 113
"""The original T5 models end their output here, even in mid-word. No file says so."""
_MARIAN_CODE = re.compile(r"^>>(\S+)<<", re.MULTILINE)
_CODE_IN_PROMPT = re.compile(r"(?:>>|<2)(\S+?)(?:<<|>) ?")


def longest_output(config: dict[str, Any]) -> int | None:
    """Return the number of tokens at which the model of a config.json stops writing, if it has such a limit."""
    is_original_t5 = config.get("model_type") == "t5" and config.get("feed_forward_proj", "relu") == "relu"
    translates = any(task.startswith("translation_") for task in config.get("task_specific_params") or {})
    return _LONGEST_OUTPUT_OF_T5 if is_original_t5 and translates else None


def corrected(record: dict[str, Any]) -> dict[str, Any]:
    """Return the record of an imported model, or of a child, as today's import would have begun it."""
    spec, origin = dict(record["specification"]), record["origin"]
    config = json.loads(origin["files"]["config.json"])
    spec["longest_output"] = spec["longest_output"] or longest_output(config)
    # A child has been trained with its code and its output layer, and keeps them.
    if spec["family"] == "marian" and _is_untrained(record):
        if config.get("tie_word_embeddings", True):
            tying = spec["parts"]["tying"]
            spec["parts"] = {**spec["parts"], "tying": {"inputs": "all", "none": "output"}.get(tying, tying)}
        source, target = record["languages"]
        codes = closest_codes(
            origin.get("asked_target", target["language"]), _MARIAN_CODE.findall(source["dictionary"])
        )
        if len(codes) == 1 and spec["framing"]["source_start"]:
            spec["framing"] = {**spec["framing"], "source_start": (f">>{codes[0]}<<",)}
            origin = {**origin, "prompt": f">>{codes[0]}<< "}
    return {**record, "specification": spec, "origin": origin}


def require_target_language(record: dict[str, Any] | None, name: object) -> None:
    """Refuse to translate with an import that is named for another language or script than it writes."""
    if not (record and record.get("origin") and _is_untrained(record)) or "asked_target" in record["origin"]:
        return  # An import that records what was asked has checked it.
    language, code = record["languages"][1]["language"], _written_code(record)
    if code and not varieties_agree(code, language):
        raise UserError(
            f"{name} was imported for {language}, but the model writes {code}. Import it again with -t {code}, or "
            "import another model."
        )


def passed_over_varieties(record: dict[str, Any] | None) -> set[str]:
    """Return the regions' tags, such as `pt-BR`, for which an untrained import has a code of their own but uses another."""
    if not (record and record.get("origin") and _is_untrained(record)):
        return set()
    codes = map(_CODE_IN_PROMPT.fullmatch, record["specification"]["framing"]["never_written"])
    tags = {standard_tag(code[1]) for code in codes if code}
    return {tag for tag in tags if "-" in tag} - {standard_tag(_written_code(record) or "")}


def _written_code(record: dict[str, Any]) -> str | None:
    """Return the code of the language that an untrained import writes, if it has codes."""
    spec, origin = record["specification"], record["origin"]
    if in_prompt := _CODE_IN_PROMPT.fullmatch(origin["prompt"]):
        # The code may come from --prefix, and then name no language.
        return in_prompt[1] if same_language(in_prompt[1], record["languages"][1]["language"]) else None
    token, config = Framing(**spec["framing"]).target_code, json.loads(origin["files"]["config.json"])
    generation = json.loads(origin["files"].get("generation_config.json", origin["files"]["config.json"]))
    if token and (forced := generation.get("forced_bos_token_id")):
        # Our dictionary differs from their vocabulary only at its start.
        line = record["languages"][1]["dictionary"].split("\n")[:-1][forced - config["vocab_size"]]
        token = line.split(" ")[0] if line.split(" ")[0] in spec["framing"]["never_written"] else token
    return token and (token[:2] if spec["family"] == "mbart" else token.strip("_"))


def _is_untrained(record: dict[str, Any]) -> bool:
    return not any(stage.get("updates") for stage in record["lineage"])

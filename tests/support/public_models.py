"""Small Hugging Face folders of every family, laid out as the published ones are, with every weight random."""

import io
import json
import os
import urllib.request
from dataclasses import dataclass, field

import huggingface_hub
import pytest
import sentencepiece
import torch
import transformers

from support.harness import Process, lines_of

os.environ["TOKENIZERS_PARALLELISM"] = "false"  # Its threads do not survive a fork.
transformers.utils.logging.disable_progress_bar()

_BART = {"d_model": 16, "max_position_embeddings": 96, "scale_embedding": True}
for _stack, _layers in (("encoder", 2), ("decoder", 1)):
    _BART |= {f"{_stack}_layers": _layers, f"{_stack}_attention_heads": 2, f"{_stack}_ffn_dim": 24}
# Three heads of 8 do not add up to the width, and do not even divide it.
_T5 = {"d_model": 16, "d_kv": 8, "num_heads": 3, "d_ff": 24, "num_layers": 2, "num_decoder_layers": 2}
_T5 |= {"relative_attention_num_buckets": 8, "relative_attention_max_distance": 12}


@dataclass
class Usage:
    """How a user of transformers translates English to French with a folder."""

    prompt: str = ""
    languages: dict = field(default_factory=dict)
    start: tuple = ("<pad>",)


USAGE = {
    "marian": Usage(),
    "marian-multi": Usage(">>fra<< "),
    "marian-separate": Usage(),
    "m2m100": Usage("", {"src_lang": "en", "tgt_lang": "fr"}, ("</s>", "__fr__")),
    "nllb": Usage("", {"src_lang": "eng_Latn", "tgt_lang": "fra_Latn"}, ("</s>", "fra_Latn")),
    "mbart": Usage("", {"src_lang": "en_XX", "tgt_lang": "fr_XX"}, ("fr_XX",)),
    "mbart50": Usage("", {"src_lang": "en_XX", "tgt_lang": "fr_XX"}, ("</s>", "fr_XX")),
    "t5": Usage("translate to French: "),
    "t5-json": Usage("translate to French: "),
    "madlad": Usage("<2fr> ", start=("<unk>",)),
}

# As in each family's generation_config.json, or for T5 in the settings of its translation tasks.
# Their `max_length` is cut to these models' positions.
PUBLISHED = {
    "marian": {"num_beams": 4, "max_length": 96, "renormalize_logits": True},
    "m2m100": {"num_beams": 5, "max_length": 96, "early_stopping": True},
    "nllb": {"max_length": 96},
    "mbart": {"num_beams": 5, "max_length": 96},
    "mbart50": {"num_beams": 5, "max_length": 96, "early_stopping": True},
}
T5_TASK = {"num_beams": 4, "max_length": 300, "early_stopping": True}


def build_public_model(name, folder, corpus, **options):
    """`options` are those of the family's builder."""
    folder.mkdir()
    text = {side: [*lines_of(corpus / f"train.{side}"), "translate to French: 12, and"] for side in ("en", "fr")}
    kind, config, tokenizer = _BUILDERS[name.split("-")[0]](name, folder, text, **options)
    torch.manual_seed(0)
    model = kind(config)
    if name == "madlad":
        model.lm_head.weight = torch.nn.Parameter(model.lm_head.weight.clone())
    with torch.no_grad():
        for key, weight in model.named_parameters():
            if weight.requires_grad:  # Marian's sinusoids are frozen weights.
                weight.normal_(float("norm.weight" in key), 0.3)
        getattr(model, "final_logits_bias", torch.empty(0)).normal_()
    if name.startswith("marian"):
        model.generation_config.bad_words_ids = [[config.pad_token_id]]
    model.generation_config.forced_eos_token_id = config.eos_token_id if name.startswith(("marian", "mbart")) else None
    model.generation_config.update(**PUBLISHED.get(name.split("-")[0], {}))
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    if name == "madlad":
        settings = json.loads((folder / "config.json").read_text())
        (folder / "config.json").write_text(json.dumps({**settings, "tie_word_embeddings": False}))
    if name in ("t5-json", "nllb"):
        next(folder.glob("*.model")).unlink()


def _learn(path, lines, **options):
    model = io.BytesIO()
    settings = {"vocab_size": 150, "hard_vocab_limit": False, "character_coverage": 1.0, "minloglevel": 2, **options}
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(lines), model_writer=model, num_threads=1, **settings
    )
    path.write_bytes(model.getvalue())
    processor = sentencepiece.SentencePieceProcessor(model_proto=model.getvalue())
    return [processor.id_to_piece(index) for index in range(3, len(processor))]


def _numbered(path, tokens):
    path.write_text(json.dumps({token: index for index, token in enumerate(dict.fromkeys(tokens))}))
    return str(path)


def _marian(name, folder, text, codes=("fra", "ita"), languages=None):
    source, target = _learn(folder / "source.spm", text["en"]), _learn(folder / "target.spm", text["fr"])
    files = {"source_spm": str(folder / "source.spm"), "target_spm": str(folder / "target.spm")}
    codes, is_separate = [f">>{code}<<" for code in codes] * (name == "marian-multi"), name == "marian-separate"
    if is_separate:
        files["vocab"] = _numbered(folder / "vocab.json", ["</s>", "<unk>", "<pad>", *source])
        files["target_vocab_file"] = _numbered(folder / "target_vocab.json", ["</s>", "<unk>", "<pad>", *target])
    else:
        files["vocab"] = _numbered(folder / "vocab.json", ["</s>", "<unk>", *codes, *sorted(source + target), "<pad>"])
    source_lang, target_lang = languages or ("en", "roa" if codes else "fr")
    languages = {"source_lang": source_lang, "target_lang": target_lang}
    tokenizer = transformers.MarianTokenizer(**files, **languages, separate_vocabs=is_separate)
    config = transformers.MarianConfig(
        **_BART,
        vocab_size=len(tokenizer.encoder),
        decoder_vocab_size=len(tokenizer.target_encoder if is_separate else tokenizer.encoder),
        share_encoder_decoder_embeddings=not is_separate,
        activation_function="swish",
        **dict.fromkeys(("pad_token_id", "decoder_start_token_id"), tokenizer.pad_token_id),
    )
    return transformers.MarianMTModel, config, tokenizer


def _m2m100(name, folder, text, codes=("deu_Latn", "eng_Latn", "fra_Latn")):
    model = folder / "sentencepiece.bpe.model"
    pieces = _learn(model, text["en"] + text["fr"], model_type="bpe")
    if name == "nllb":
        tokenizer = transformers.NllbTokenizer.from_pretrained(folder, extra_special_tokens=list(codes))
        size = len(tokenizer) + 2
    else:
        vocabulary = _numbered(folder / "vocab.json", ["<s>", "<pad>", "</s>", "<unk>", *sorted(pieces)])
        tokenizer = transformers.M2M100Tokenizer(vocabulary, str(model))
        size = len(tokenizer.encoder) + len(tokenizer.lang_code_to_id) + tokenizer.num_madeup_words
    return transformers.M2M100ForConditionalGeneration, transformers.M2M100Config(**_BART, vocab_size=size), tokenizer


def _mbart(name, folder, text):
    _learn(folder / "sentencepiece.bpe.model", text["en"] + text["fr"])
    kind = transformers.MBart50Tokenizer if name == "mbart50" else transformers.MBartTokenizer
    tokenizer = kind.from_pretrained(folder)
    config = transformers.MBartConfig(
        **_BART, vocab_size=len(tokenizer), decoder_start_token_id=2 if "50" in name else None
    )
    return transformers.MBartForConditionalGeneration, config, tokenizer


def _t5(name, folder, text):
    _learn(folder / "spiece.model", text["en"] + text["fr"], pad_id=0, eos_id=1, unk_id=2, bos_id=-1)
    tokenizer = transformers.T5Tokenizer.from_pretrained(folder)
    tasks = {"translation_en_to_fr": {"prefix": USAGE[name].prompt, **T5_TASK}}
    config = transformers.T5Config(
        **_T5, vocab_size=len(tokenizer) + 3, decoder_start_token_id=0, task_specific_params=tasks
    )
    return transformers.T5ForConditionalGeneration, config, tokenizer


def _madlad(name, folder, text, **options):
    _learn(folder / "spiece.model", text["en"] + text["fr"], user_defined_symbols=["<2de>", "<2fr>"], **options)
    tokenizer = transformers.T5Tokenizer.from_pretrained(folder, extra_ids=0, pad_token="<s>")
    ids = {"decoder_start_token_id": 0, "pad_token_id": 1, "eos_token_id": 2}
    config = transformers.T5Config(
        **_T5, **ids, vocab_size=len(tokenizer), feed_forward_proj="gated-gelu", tie_word_embeddings=False
    )
    return transformers.T5ForConditionalGeneration, config, tokenizer


_BUILDERS = {"marian": _marian, "m2m100": _m2m100, "nllb": _m2m100, "mbart": _mbart, "mbart50": _mbart}
_BUILDERS |= {"t5": _t5, "madlad": _madlad}


class Original:
    """A folder as transformers runs it."""

    def __init__(self, folder, usage):
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(folder, **usage.languages)
        self.model = transformers.AutoModelForSeq2SeqLM.from_pretrained(folder).eval()
        self.folder, self.usage = folder, usage
        self.start = self.tokenizer.convert_tokens_to_ids(list(usage.start))

    def source(self, line):
        return self.tokenizer(self.usage.prompt + line).input_ids

    def target(self, line):
        return [*self.tokenizer(text_target=line, add_special_tokens=False).input_ids, self.tokenizer.eos_token_id]

    @torch.no_grad()
    def log_probs(self, source, target):
        ids = self.target(target)
        inputs = {"input_ids": [self.source(source)], "decoder_input_ids": [self.start + ids[:-1]]}
        logits = self.model(**{key: torch.tensor(value) for key, value in inputs.items()}).logits[0, -len(ids) :]
        if self.model.generation_config.renormalize_logits:
            logits[:, [row for (row,) in self.model.generation_config.bad_words_ids]] = -torch.inf
        return logits.log_softmax(1)[range(len(ids)), ids]

    def greedy(self, line, **options):
        inputs = {"input_ids": torch.tensor([self.source(line)]), "decoder_input_ids": torch.tensor([self.start])}
        inputs |= {"decoder_start_token_id": self.start[0], "forced_bos_token_id": None, "forced_eos_token_id": None}
        return self.model.generate(**inputs, num_beams=1, **{"max_new_tokens": 10, **options})[
            0, len(self.start) :
        ].tolist()


def change_settings(path, **changes):
    path.write_text(json.dumps({**json.loads(path.read_text()), **changes}))


def hub_answers():
    """Asks for a file that is known to exist, with neither our code nor the hub's library."""
    address = f"{huggingface_hub.constants.ENDPOINT}/google-t5/t5-small/resolve/main/config.json"
    try:
        urllib.request.urlopen(address, timeout=20).close()
    except OSError:
        return False
    return True


def import_from_hub(name, path, **settings):
    """A failure is excused only where there is no hub at all. A wrong name, or a fault in downloading, is not."""
    result = Process(f"docnmt import {name} -s en -t fr -o {path}", **settings).wait()
    if result.code and (huggingface_hub.constants.HF_HUB_OFFLINE or not hub_answers()):
        pytest.skip("the Hugging Face hub cannot be reached")
    assert result.code == 0, result.err[-3000:]

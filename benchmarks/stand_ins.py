"""Random text and random weights, of the usual sizes, for a machine that has neither data nor models."""

import random
import shutil
import subprocess
import sys
from itertools import accumulate
from pathlib import Path

from commands import PLUGIN, lines_of
from setting import Setting

from fairseq_docnmt import PrepareOptions, prepare

SENTENCES = {"tiny": 300, "small": 20_000, "base": 20_000}
OUTPUT_TOKENS = 30
"""Random weights never stop writing."""
_TINY_T5 = {"d_model": 16, "d_kv": 8, "num_heads": 2, "d_ff": 32, "num_layers": 1}


def fill_in(setting: Setting, needs_public: bool) -> None:
    setting.corpus = setting.corpus or _corpus(setting)
    setting.mono = setting.mono or setting.corpus / "train"
    makers = {"transformer": _fairseq_model, "fconv": _fairseq_model, **({"public": _t5} if needs_public else {})}
    for kind, make in makers.items():
        if getattr(setting, kind) is None:
            folder = setting.work / f"random-{kind}"
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            make(setting, kind, folder)
            setattr(setting, kind, folder)
            setting.max_lens[kind] = min(setting.max_len, OUTPUT_TOKENS)


def _corpus(setting: Setting) -> Path:
    """Words with Zipf's frequencies, in sentences of about 16."""
    rng, size = random.Random(0), SENTENCES[setting.size]
    words = ["".join(rng.choices("abcdefghilmnoprstu", k=rng.randint(2, 9))) for _ in range(size)]
    weights = list(accumulate(1 / rank for rank in range(1, size + 1)))
    (setting.work / "random").mkdir(exist_ok=True)
    for split, count in (("train", size), ("valid", size // 20), ("test", size // 20)):
        lengths = [1 + round(rng.gammavariate(3, 5)) for _ in range(count)]
        texts = {
            side: [" ".join(rng.choices(words, cum_weights=weights, k=n + rng.randrange(3))) + "." for n in lengths]
            for side in ("en", "fr")
        }
        setting.write(f"random/{split}", docids=[str(line // 10) for line in range(count)], **texts)
    return setting.work / "random"


def _fairseq_model(setting: Setting, kind: str, folder: Path) -> None:
    is_fconv, data = kind == "fconv", folder / "data"
    pipeline = {"moses": True, "subword": "subword-nmt"} if is_fconv else {"joined_dictionary": True}
    text = {"source_lang": "en", "target_lang": "fr", "trainpref": [setting.corpus / "train"]}
    prepare(PrepareOptions(**text, destdir=data, vocab_size=setting.vocab_size, **pipeline))
    arch = ("fconv_chained" if is_fconv else "sentence_transformer") + f"_{setting.size}".removesuffix("_base")
    flags = f"--arch {arch} --cpu --optimizer sgd --lr 1e-9 --max-update 1 --batch-size 1 --disable-validation"
    command = [sys.executable, "-m", "fairseq_cli.train", data, *PLUGIN, *flags.split(), "--save-dir", folder]
    subprocess.run(list(map(str, command)), check=True, stdout=subprocess.DEVNULL)
    (folder / "checkpoint_last.pt").rename(folder / "model.pt")
    subwords = {"bpecodes.en": "bpecodes"} if is_fconv else {"spm.en.model": "spm.model"}
    for name in ("dict.en.txt", "dict.fr.txt", *subwords):
        shutil.copy(data / name, folder / subwords.get(name, name))


def _t5(setting: Setting, kind: str, folder: Path) -> None:
    """t5-small's layers, which are the defaults of its configuration."""
    import sentencepiece
    import transformers

    with open(folder / "spiece.model", "wb") as model:
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter(lines_of(setting.corpus / "train", "en")[: SENTENCES[setting.size]]),
            model_writer=model,
            vocab_size=setting.vocab_size,
            hard_vocab_limit=False,
            minloglevel=2,
            **{"pad_id": 0, "eos_id": 1, "unk_id": 2, "bos_id": -1},
        )
    tokenizer = transformers.T5Tokenizer.from_pretrained(folder)
    tokenizer.save_pretrained(folder)
    config = transformers.T5Config(
        vocab_size=len(tokenizer),
        decoder_start_token_id=0,
        task_specific_params={"translation_en_to_fr": {"prefix": "translate "}},
        **(_TINY_T5 if setting.size == "tiny" else {}),
    )
    transformers.T5ForConditionalGeneration(config).save_pretrained(folder)

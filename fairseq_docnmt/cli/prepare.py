"""Turn raw documents into a data folder for fairseq-train."""

from argparse import ArgumentParser, Namespace

from fairseq_docnmt.cli.inspect import folder_summary
from fairseq_docnmt.cli.shared_flags import add_number_flag, keywords_for
from fairseq_docnmt.preparation.options import DEFAULT_VOCAB_SIZE, PrepareOptions


def add_arguments(parser: ArgumentParser) -> None:
    prefixes = {"nargs": "+", "action": "extend", "default": []}
    text = parser.add_argument_group("text", "A prefix P names P.SOURCE, P.TARGET and, if it is there, P.docids.")
    text.add_argument("-s", "--source-lang", required=True, metavar="LANG", help="the ending of the source files")
    text.add_argument("-t", "--target-lang", metavar="LANG", help="the ending of the target files")
    for flag, metavar, role in (("train", "P", "training"), ("valid", "[NAME=]P", "dev"), ("test", "[NAME=]P", "test")):
        text.add_argument(f"--{flag}pref", metavar=metavar, help=f"{role} text", **prefixes)  # type: ignore[arg-type]
    text.add_argument("--only-source", action="store_true", help="monolingual documents, for pre-training")
    text.add_argument("--destdir", required=True, metavar="DIR", help="the folder to write")
    add_number_flag(text, "--max-words", "drop longer training pairs", PrepareOptions.max_words)
    text.add_argument("--keep-held-out", action="store_true", help="keep training pairs that are in a dev or test set")
    text.add_argument("--allow-shifted", action="store_true", help="accept sides that seem shifted or unrelated")
    text.add_argument("--workers", type=int, metavar="N", help="processes (default: one a core, at most 8)")

    learn = parser.add_argument_group("a new pipeline")
    learn.add_argument("--subword", choices=["sentencepiece", "subword-nmt", "none"], help="default: sentencepiece")
    size = f"most pieces or merges (default: {DEFAULT_VOCAB_SIZE}); with --subword none, most words (default: no limit)"
    add_number_flag(learn, "--vocab-size", size)
    add_number_flag(learn, "--sample-size", "lines a language to learn from", PrepareOptions.sample_size)
    learn.add_argument("--moses", action="store_true", help="tokenise as Moses does")
    learn.add_argument("--moses-escape", action="store_true", help="write &apos; and the like, as older models expect")
    learn.add_argument("--truecase", action="store_true", help="learn and apply a Moses truecaser")
    learn.add_argument("--joined-dictionary", action="store_true", help="one subword model and dictionary for both")

    reuse = parser.add_argument_group("an existing pipeline")
    reuse.add_argument("--like", metavar="DIR_OR_CHECKPOINT", help="take its pipeline and dictionaries")
    reuse.add_argument("--new-dictionaries", action="store_true", help="with --like, take the pipeline alone")
    reuse.add_argument("--spm-model", metavar="FILE", help="a sentencepiece model")
    reuse.add_argument("--bpe-codes", metavar="FILE", help="subword-nmt codes")
    reuse.add_argument("--srcdict", metavar="FILE", help="a fairseq dictionary for the source")
    reuse.add_argument("--tgtdict", metavar="FILE", help="a fairseq dictionary for the target")


def run(args: Namespace) -> None:
    options = PrepareOptions(**keywords_for(PrepareOptions, args))

    from fairseq_docnmt.preparation.prepare import prepare

    print(folder_summary(prepare(options), options.destdir))

"""Turn a Hugging Face model, or a folder with a stock fairseq model, into a checkpoint that stands alone."""

from argparse import ArgumentParser, Namespace

from fairseq_docnmt.cli.inspect import checkpoint_summary
from fairseq_docnmt.cli.shared_flags import keywords_for


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("model", metavar="NAME_OR_FOLDER", help="such as Helsinki-NLP/opus-mt-en-fr")
    parser.add_argument("-s", "--source-lang", metavar="LANG", help="where the model's files do not name it")
    parser.add_argument("-t", "--target-lang", metavar="LANG", help="likewise for the target")
    parser.add_argument("--prefix", metavar="TEXT", help="the words of a T5 model's task (default: from its settings)")
    parser.add_argument("-o", "--output", required=True, metavar="FILE", help="the new checkpoint")


def run(args: Namespace) -> None:
    from fairseq_docnmt.checkpoints.describe import describe
    from fairseq_docnmt.exchange.importing import import_model

    import_model(args.model, args.output, **keywords_for(import_model, args))
    print(checkpoint_summary(describe(args.output)))
    print(f"\nSaved as {args.output}. The model keeps its own licence.")

"""Write a model for stock fairseq, CTranslate2 or transformers, with its dictionaries and text pipeline."""

from argparse import ArgumentParser, Namespace

from fairseq_docnmt.cli.shared_flags import add_data_flag


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("checkpoint", metavar="CHECKPOINT", help="a sentence model, or a joint one")
    toolkits = ["fairseq", "ctranslate2", "huggingface"]
    parser.add_argument("--to", required=True, choices=toolkits, help="the toolkit that will read it")
    parser.add_argument("-o", "--output", required=True, metavar="DIR", help="the new folder")
    add_data_flag(parser)


def run(args: Namespace) -> None:
    from fairseq_docnmt.exchange.export import export_model

    export_model(args.checkpoint, args.to, args.output, data=args.data)

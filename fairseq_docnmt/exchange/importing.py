"""`docnmt import`: the one door through which models of other toolkits come in."""

from pathlib import Path

from fairseq_docnmt.atomic import refuse_overwriting
from fairseq_docnmt.checkpoints.files import write_state
from fairseq_docnmt.errors import UserError
from fairseq_docnmt.exchange.families.family import Direction
from fairseq_docnmt.exchange.from_fairseq import files_read, from_fairseq, holds_fairseq_model
from fairseq_docnmt.exchange.from_huggingface import from_huggingface
from fairseq_docnmt.tasks import registration  # noqa: F401


def import_model(
    name_or_folder: str | Path,
    output: str | Path,
    *,
    source_lang: str | None = None,
    target_lang: str | None = None,
    prefix: str | None = None,
) -> None:
    """Save a Hugging Face model, or a stock fairseq folder, as a checkpoint that stands alone.

    The languages are needed only where the files do not name them. `prefix` is the words of a T5 model's task, where
    its settings do not give them.
    """
    path, direction = Path(name_or_folder), Direction(source_lang, target_lang, prefix)
    if source_lang and source_lang == target_lang:
        raise UserError("The source and target languages must have different names.")
    if Path(output).is_dir():
        raise UserError(f"{output} is a folder. Name the checkpoint to write, such as -o model.pt.")
    is_fairseq = path.exists() and holds_fairseq_model(path)
    refuse_overwriting([output], files_read(path) if is_fairseq else [p for p in path.glob("*") if p.suffix != ".pt"])
    state = from_fairseq(path, direction) if is_fairseq else from_huggingface(str(name_or_folder), direction)
    write_state(state, output)

"""Refusing fairseq's own tasks for models that they would feed wrongly, without a word."""

from argparse import Namespace

from fairseq_docnmt.errors import UserError
from fairseq_docnmt.models.interface import Task
from fairseq_docnmt.specification.context import ContextUse
from fairseq_docnmt.specification.model import RECORD_KEY, ModelSpec

NEEDS_OUR_TASK = "This {arch} needs neighbouring sentences, which this task lacks. Add --task {task}."
_NO_CONTEXT = ContextUse()


def refuse_stock_task(args: Namespace, task: Task, context: ContextUse = _NO_CONTEXT, translates: bool = True) -> None:
    """Our own tasks build through the factory, which hands the model no task at all."""
    if not (state := getattr(task, "state", None)):
        return
    record = state.state_dict.get(RECORD_KEY, {})  # fairseq has just put the checkpoint's state there.
    spec = ModelSpec.from_state(record.get("specification", {}))
    if spec.family or spec.lora_rank:
        raise UserError("fairseq's own tasks cannot run imported models or adapters. Add --task document_translation.")
    concatenated_in_version_1 = any(value for key, value in record.items() if key.startswith("concat_"))
    if context.needed_to_translate or spec.context.needed_to_translate or concatenated_in_version_1 or not translates:
        name = "document_translation" if translates else "context_prediction"
        raise UserError(NEEDS_OUR_TASK.format(arch=args.arch, task=name))

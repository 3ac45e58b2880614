from .adaptation.adapt import Adaptation as Adaptation, adapt as adapt
from .adaptation.outcome import Change as Change
from .alignment.align import align as align
from .alignment.results import Alignment as Alignment, Group as Group
from .analysis.changes import ChangedTranslation as ChangedTranslation
from .analysis.contrast import Contrast as Contrast, contrast as contrast
from .analysis.cxmi import (
    ContextUsage as ContextUsage,
    SentenceGain as SentenceGain,
    WordGain as WordGain,
    context_usage as context_usage,
)
from .analysis.mixing import Mix as Mix, TunedAverage as TunedAverage, tune_average as tune_average
from .analysis.selection import Selection as Selection, Trial as Trial, select as select
from .checkpoints.averaging import average as average
from .checkpoints.describe import describe as describe
from .corpus.conversion import Converted as Converted, convert as convert
from .errors import UserError as UserError
from .evaluation.comparison import Comparison as Comparison, SystemRow as SystemRow, compare as compare
from .evaluation.contrastive import Accuracy as Accuracy
from .evaluation.score_files import score_files as score_files
from .evaluation.scores import Scores as Scores, SystemScore as SystemScore, score as score
from .exchange.export import export_model as export_model
from .exchange.importing import import_model as import_model
from .findings import Finding as Finding
from .plugin import register as register, user_dir as user_dir
from .preparation.options import PrepareOptions as PrepareOptions
from .preparation.prepare import prepare as prepare
from .process import tune_process as tune_process
from .reporting.report import report as report
from .translation.conversation import Conversation as Conversation
from .translation.files import translate_file as translate_file
from .translation.folders.run import FolderResult as FolderResult, translate_folder as translate_folder
from .translation.options import DecodingOptions as DecodingOptions
from .translation.results import Alternative as Alternative, MemoryMatch as MemoryMatch, Translation as Translation
from .translation.translator import Translator as Translator

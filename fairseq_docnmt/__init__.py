"""Document-level translation and domain adaptation for fairseq."""

import sys

import lazy_loader

from fairseq_docnmt.plugin import register
from fairseq_docnmt.process import keeping_process_settings

# The stub beside this file lists the public names. Each loads on first use, so that `docnmt score` never loads torch.
_load, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
__getattr__ = keeping_process_settings()(_load)

if "fairseq" in sys.modules:
    register()

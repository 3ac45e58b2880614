"""With this folder on PYTHONPATH, every Python process has the pretend GPU: for rehearsing `make gpu-check`."""

import sys
from pathlib import Path

sys.path.append(str(Path(__file__).parents[2]))

from support import pretend_gpu

pretend_gpu.install()

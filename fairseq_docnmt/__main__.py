import sys

from fairseq_docnmt.cli.main import main

sys.exit(main())

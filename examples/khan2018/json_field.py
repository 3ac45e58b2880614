"""Print one field of the JSON on standard input. `best_system` is the one of `docnmt score` with the highest BLEU."""

import json
import sys

result, field = json.load(sys.stdin), sys.argv[1]
print(max(result["systems"], key=lambda system: system["bleu"])["name"] if field == "best_system" else result[field])

"""Run every example, to renew the pictures and tables of the manual.

python examples/build.py [--scan CHEST_CT] [--brain FOLDER]
"""

import os
import subprocess
import sys
from pathlib import Path

from pages import command_line

HERE = Path(__file__).parent
EXAMPLES = sorted(path for path in HERE.glob("*.py") if path.stem not in ("build", "pages", "scenes"))


def main():
    parser = command_line(__doc__)
    parser.add_argument("--scan", help="the volume for chest_ct.py, which is skipped without it")
    parser.add_argument("--brain", help="the same for brain_tissues.py")
    options = parser.parse_args()
    for script in EXAMPLES:
        arguments = ["--docs", options.docs, *(["--quick"] if options.quick else [])]
        if script.stem == "chest_ct" and options.scan:
            arguments += ["--scan", options.scan]
        if script.stem == "brain_tissues" and options.brain:
            arguments += ["--brain", options.brain]
        subprocess.run(
            [sys.executable, script, *arguments], check=True, env=os.environ | {"MPLBACKEND": "agg"}
        )


if __name__ == "__main__":
    main()

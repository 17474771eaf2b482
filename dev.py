"""Set up an environment in .venv, and run the demo, the tests or a check. Needs only Python 3.11+."""

import argparse
import os
import platform
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
PYTHON = ROOT / ".venv" / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
# NVRTC's wheels, with which the tests compile the CUDA kernels, exist for these machines.
NVRTC = ",nvrtc" if (sys.platform, platform.machine()) == ("linux", "x86_64") else ""
CONTRACT = [f"tests/core/test_{name}.py" for name in ("filters", "solvers", "models", "contract")]

# The extras that each task installs, and the modules that it runs. Further arguments go to the last.
TASKS = {
    "demo": ("", [["regio", "demo"]]),
    "test": (f"[test{NVRTC}]", [["pytest"]]),
    "lint": ("[test,lint]", [["ruff", "check"], ["ruff", "format", "--check"], ["mypy"]]),
    "docs": ("[docs]", [["mkdocs", "build", "--strict"]]),
    "speed": ("[bench]", [["benchmarks.speed"]]),
    "accuracy": ("[bench]", [["benchmarks.accuracy"]]),
    # CuPy has to match the machine's CUDA, so this one uses the Python that it is started with.
    "gpu": (None, [["pytest", "-m", "cuda", *CONTRACT], ["benchmarks.speed", "gpu"]]),
}


def run(*command, **options):
    if status := subprocess.run(command, cwd=ROOT, **options).returncode:
        sys.exit(status)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", choices=TASKS)
    parser.add_argument("arguments", nargs=argparse.REMAINDER)
    given = parser.parse_args()
    extras, (*before, final) = TASKS[given.task]
    python, environment = PYTHON, dict(os.environ)
    if extras is None:
        python, environment["PYTHONPATH"] = (
            sys.executable,
            os.pathsep.join([str(ROOT / "src"), *sys.path[1:]]),
        )
    else:
        if not PYTHON.exists():
            venv.create(ROOT / ".venv", with_pip=True)
        print(f"Installing regio{extras} in .venv", flush=True)
        run(
            PYTHON,
            "-m",
            "pip",
            "install",
            "--quiet",
            "--disable-pip-version-check",
            "--editable",
            f".{extras}",
        )
    for module in [*before, final + given.arguments]:
        run(python, "-m", *module, env=environment)


if __name__ == "__main__":
    main()

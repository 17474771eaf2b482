"""Set up an environment in .venv, and run the demo, the tests or a check. Needs only Python 3.11+."""

import argparse
import os
import platform
import subprocess
import sys
import tomllib
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
PYTHON = "Scripts/python.exe" if os.name == "nt" else "bin/python"
# NVRTC's wheels, with which the tests compile the CUDA kernels, exist for these machines.
NVRTC = ",nvrtc" if (sys.platform, platform.machine()) == ("linux", "x86_64") else ""
CONTRACT = [f"tests/core/test_{name}.py" for name in ("filters", "solvers", "models", "contract")]
FILE_TESTS = ["tests/io", "tests/export", "tests/cli"]
FILE_EXTRAS = "dask", "mesh", "seg", "czi", "hdf5", "heic", "lif", "metaimage", "mrc", "nd2"

# The extras that each task installs, and the modules that it runs. Further arguments go to the last.
TASKS = {
    "demo": ("", [["regio", "demo"]]),
    "test": (f"[test{NVRTC}]", [["pytest"]]),
    "lint": ("[test,lint]", [["ruff", "check"], ["ruff", "format", "--check"], ["mypy"], ["lint-imports"]]),
    "docs": ("[docs]", [["mkdocs", "build", "--strict"]]),
    "speed": ("[bench]", [["benchmarks.speed"]]),
    "accuracy": ("[bench]", [["benchmarks.accuracy"]]),
    "prompts": ("[bench]", [["benchmarks.prompts"]]),
    "unprompted": ("[bench]", [["benchmarks.unprompted"]]),
    "fit": ("", [["fitting"]]),
    # The two ends of the declared ranges, each in a new environment of the Python that starts it.
    "oldest": (f"[{','.join(FILE_EXTRAS)}]", [["pytest", *FILE_TESTS]]),
    "newest": (f"[{','.join(FILE_EXTRAS)}]", [["pytest", *FILE_TESTS]]),
    # CuPy has to match the machine's CUDA, so this one uses the Python that it is started with.
    "gpu": (None, [["pytest", "-m", "cuda", *CONTRACT], ["benchmarks.speed", "gpu"]]),
}


def run(*command, **options):
    if status := subprocess.run(command, cwd=ROOT, **options).returncode:
        sys.exit(status)


def least_versions():
    """Return the project's requirements, each pinned to its lower bound."""
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    extras = [line for extra in FILE_EXTRAS for line in project["optional-dependencies"][extra]]
    return [line.replace(">=", "==") for line in project["dependencies"] + extras]


def install(task, extras):
    """Return the Python of an environment that has the project and these extras."""
    is_fresh = task in ("oldest", "newest")
    folder = ROOT / (f".venv-{task}" if is_fresh else ".venv")
    if is_fresh or not (folder / PYTHON).exists():
        venv.create(folder, with_pip=True, clear=is_fresh)
    more = ["pytest"] * is_fresh + (least_versions() if task == "oldest" else [])
    print(f"Installing regio{extras} in {folder.name}", flush=True)
    options = "--quiet", "--disable-pip-version-check", "--editable"
    run(folder / PYTHON, "-m", "pip", "install", *options, f".{extras}", *more)
    return folder / PYTHON


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", choices=TASKS)
    parser.add_argument("arguments", nargs=argparse.REMAINDER)
    given = parser.parse_args()
    extras, (*before, final) = TASKS[given.task]
    environment = dict(os.environ)
    if extras is None:
        python, environment["PYTHONPATH"] = (
            sys.executable,
            os.pathsep.join([str(ROOT / "src"), *sys.path[1:]]),
        )
    else:
        python = install(given.task, extras)
    for module in [*before, final + given.arguments]:
        is_script = module == ["lint-imports"]  # import-linter has no module to run
        run(*([python.with_name(*module)] if is_script else [python, "-m", *module]), env=environment)


if __name__ == "__main__":
    main()

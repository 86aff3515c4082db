"""Sets this checkout up on first use, then runs something in it. Any Python 3.9+ can start it.

    python3 dev.py judge       any typevet command
    python3 dev.py test        the tests; further arguments go to pytest
    python3 dev.py install     only the set-up; further arguments go to `uv pip install`

It keeps uv in .tools and the project in .venv, and changes nothing outside them but caches.
"""

import hashlib
import os
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
PYTHONS = ">=3.12,<3.14"


def program(environment, name):
    return str(environment / ("Scripts" if os.name == "nt" else "bin") / name)


def find_uv():
    tools = ROOT / ".tools"
    if not (shutil.which(program(tools, "uv")) or shutil.which("uv")):
        run(sys.executable, "-m", "venv", str(tools))
        run(program(tools, "python"), "-m", "pip", "install", "--quiet", "uv")
    return shutil.which(program(tools, "uv")) or "uv"


def run(*command, **variables):
    # Set-up output goes to stderr, so that `dev.py judge --json` prints only JSON.
    code = subprocess.call(command, cwd=ROOT, env={**os.environ, **variables}, stdout=sys.stderr)
    if code:
        sys.exit(code)


def install(*more):
    stamp = VENV / "pyproject.sha256"
    wanted = hashlib.sha256((ROOT / "pyproject.toml").read_bytes()).hexdigest()
    if not more and stamp.exists() and stamp.read_text() == wanted:
        return
    uv = find_uv()
    if not shutil.which(program(VENV, "python")):
        # pyenv hides the versions that are not selected, so show them to uv.
        pyenv = Path(os.environ.get("PYENV_ROOT", Path.home() / ".pyenv"))
        folders = [*map(str, sorted(pyenv.glob("versions/3.1[23].*/bin"))), os.environ["PATH"]]
        run(uv, "venv", "--python", PYTHONS, str(VENV), PATH=os.pathsep.join(folders))
    packages = ["--compile-bytecode", "--editable", ".", "--group", "test", *more]
    run(uv, "pip", "install", "--quiet", "--python", program(VENV, "python"), *packages)
    stamp.write_text(wanted)


def main(arguments):
    if arguments[:1] == ["install"]:
        return install(*arguments[1:])
    install()
    testing = arguments[:1] == ["test"]
    command = [program(VENV, "python"), "-m", *(["pytest"] if testing else ["typevet"])]
    command += arguments[testing:]
    if os.name == "nt":
        return subprocess.call(command)
    return os.execv(command[0], command)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))

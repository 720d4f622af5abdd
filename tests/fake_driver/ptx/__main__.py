"""What the stand-in runs to load a module: ptx OUTPUT DRIVER COMPILER..., with the PTX as its standard input.

It compiles the PTX into the shared library OUTPUT, which calls back into the library DRIVER. What it prints is the
JIT log.
"""

import fcntl
import subprocess
import sys
from pathlib import Path

STAND_IN = Path(__file__).resolve().parent.parent
sys.path.insert(0, str(STAND_IN.parent))  # Needed when run as a folder.

from fake_driver.ptx.syntax import PtxError  # noqa: E402
from fake_driver.ptx.translate import translate  # noqa: E402


def main(output, driver, *compiler):
    try:
        code = translate(sys.stdin.read())
    except PtxError as error:
        sys.exit(str(error))
    output = Path(output)
    output.parent.mkdir(parents=True, exist_ok=True)
    source, partial = output.with_suffix(".cpp"), output.with_suffix(".partial")
    with open(output.with_suffix(".lock"), "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # Another process may be compiling the same module.
        if not output.exists():
            source.write_text(code)  # It is kept, for whoever has to debug it.
            if subprocess.run([*compiler, "-shared", "-I", STAND_IN, source, driver, "-o", partial]).returncode:
                sys.exit(f"cannot compile {source}")
            partial.rename(output)


main(*sys.argv[1:])

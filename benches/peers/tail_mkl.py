"""Builds tail_mkl.c against the MKL of this environment, and prints its best samples a second.

usage: tail_mkl.py weights|projected AMOUNT, where AMOUNT is a time such as 2s.
"""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from timing import THREADS, UNAVAILABLE

GENERATORS = ("ars", "sfmt", "philox")
DIMENSIONS = {"projected": 2, "weights": 100}
PARTS = ("intel_lp64", "sequential", "core")


def build(folder: Path) -> Path | None:
    libraries, headers = Path(sys.prefix, "lib"), Path(sys.prefix, "include")
    parts = [max(libraries.glob(f"libmkl_{part}.so.*"), default=None) for part in PARTS]
    if not (all(parts) and (headers / "mkl_vsl.h").exists() and shutil.which("gcc")):
        return None
    program, source = folder / "tail_mkl", Path(__file__).with_suffix(".c")
    flags = ["-O3", "-march=native", "-ffast-math", "-fopenmp", f"-I{headers}"]
    linking = [*map(str, parts), f"-Wl,-rpath,{libraries}", "-lm"]
    subprocess.run(["gcc", *flags, str(source), *linking, "-o", str(program)], check=True)
    return program


def main() -> int:
    dimension, seconds = DIMENSIONS[sys.argv[1]], float(sys.argv[2].removesuffix("s"))
    with tempfile.TemporaryDirectory() as folder:
        program = build(Path(folder))
        if program is None:
            print("it needs gcc, and the packages mkl and mkl-include", file=sys.stderr)
            return UNAVAILABLE

        def rate(generator: str, samples: float) -> float:
            arguments = (program, generator, dimension, samples, THREADS)
            return float(subprocess.check_output([str(word) for word in arguments]))

        pilot, best = max((rate(name, 1e8 * THREADS / dimension), name) for name in GENERATORS)
        print(rate(best, pilot * seconds))
    return 0


if __name__ == "__main__":
    sys.exit(main())

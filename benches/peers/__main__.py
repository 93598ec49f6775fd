"""Prints the benchmark's tables as Markdown. `benches/run` builds what it needs and calls this."""

import argparse
import os
import re
import tempfile
from collections.abc import Callable
from contextlib import redirect_stdout
from io import StringIO
from pathlib import Path

from . import costly, gpu, prediction, tables
from .grid_search import grid_search
from .interfaces import interfaces
from .measure import Bench
from .paper import paper
from .python_package import python_package
from .soft import soft_matches

TABLES: dict[str, Callable[[Bench], None]] = {
    "headline": tables.headline,
    "real": tables.real_data,
    "costly": costly.costly,
    "large": costly.large,
    "million": costly.million,
    "random": tables.random_graphs,
    "levers": tables.levers,
    "bandwidth": tables.bandwidth_plot,
    "family": tables.family,
    "solvers": tables.classic_solvers,
    "grakel": tables.grakel_recipes,
    "features": tables.features,
    "host": tables.host_share,
    "weak-gpu": tables.weak_gpu,
    "evaluate": grid_search,
    "paper": paper,
    "python": python_package,
    "interfaces": interfaces,
    "derivatives": tables.derivatives,
    "soft": soft_matches,
    "molecules": prediction.molecules,
    "classes": prediction.classes,
}
# These run only where they are named.
WITH_GPU: dict[str, Callable[[Bench], None]] = {"gpu": gpu.plain, "gpu-costly": gpu.costly}


def write_into_docs(name: str, text: str) -> None:
    """Replaces what stands between `<!-- name -->` and `<!-- end -->`."""
    marked = re.compile(f"(?<=<!-- {name} -->\n).*?(?=<!-- end -->)", re.DOTALL)
    for page in [*Path("docs").glob("*.md"), Path("benches/README.md")]:
        if marked.search(old := page.read_text()):
            page.write_text(marked.sub(lambda _: f"\n{text}\n", old, count=1))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    known = TABLES | WITH_GPU
    parser.add_argument("tables", nargs="*", help=f"any of {', '.join(known)} (default: all that need no GPU)")
    parser.add_argument("--binaries", type=Path, required=True, help="the folder that holds `susan` and `library`")
    parser.add_argument("--earlier", type=Path, help="the same for the first release")
    parser.add_argument("--data", type=Path, default=os.environ.get("SUSAN_DATA"), help="the folder of TU archives")
    parser.add_argument("--device", choices=["cpu", "gpu"], default="cpu", help="with gpu, the batched peer is PyTorch")
    parser.add_argument("--peer-seconds", type=float, default=1.5, help="about how long a peer runs for one row")
    parser.add_argument("--write", action="store_true", help="also replace the tables in docs/ and benches/README.md")
    options = parser.parse_args()
    if options.data is None or not set(options.tables) <= known.keys():
        parser.error(f"set SUSAN_DATA or --data, and choose tables among {', '.join(known)}")
    for name in options.tables or TABLES:
        print(f"\n## {name}\n", flush=True)
        with tempfile.TemporaryDirectory() as scratch:
            bench = Bench(
                options.binaries, options.data, options.device, Path(scratch), options.peer_seconds, options.earlier
            )
            if not options.write:
                known[name](bench)
                continue
            with redirect_stdout(StringIO()) as text:
                known[name](bench)
            print(text.getvalue(), flush=True)
            write_into_docs(name, text.getvalue())


if __name__ == "__main__":
    main()

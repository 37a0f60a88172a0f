"""Measures `compat` beside itself on a tenth of the sites.

Usage: scripts/bench compat
"""

import tempfile
from functools import partial
from pathlib import Path

from measuring import measure, print_heading, print_row, side_by_side

# isort: split
from harness import BINARY

HEAD = "import cutlass.cute as cute\nfrom cutlass._mlir.dialects import nvvm\n"
SITES = {
    "One spelling": "def f{n}(a, b):\n    return cute.make_fragment(a, b)\n",
    "An adapter": "def f{n}(t, a, b):\n    return nvvm.fmax(t, a, b)\n",
}


def project(folder: Path, site: str, files: int, sites_per_file: int) -> Path:
    (folder / "lib").mkdir(parents=True)
    (folder / "lib/__init__.py").touch()
    (folder / "requirements.txt").write_text("nvidia-cutlass-dsl>=4.4.2\n")
    code = HEAD + "".join(site.format(n=number) for number in range(sites_per_file))
    for number in range(files):
        (folder / f"lib/k{number}.py").write_text(code)
    return folder


def main(scratch: Path) -> None:
    print_heading("Repair", "200 sites, ms of CPU", "2,000 sites, ms of CPU", "Ratio")
    for name, site in SITES.items():
        for spread in (False, True):
            title = f"{name}, {'a file for each site' if spread else 'in one file'}"
            shapes = [(count, 1) if spread else (1, count) for count in (200, 2000)]
            folders = [project(scratch / f"{title}{shape}", site, *shape) for shape in shapes]
            jobs = (partial(measure, [BINARY, "compat"], folder=folder) for folder in folders)
            few, many = (cost.cpu_seconds for cost in side_by_side(*jobs))
            print_row(title, f"{few * 1000:,.0f}", f"{many * 1000:,.0f}", f"{many / few:.1f}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        main(Path(name))

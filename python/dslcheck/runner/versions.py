"""Checks that what was loaded is what was asked for."""

import sys
from importlib import metadata
from pathlib import Path

from .report import Report, Request, Unavailable

DISTRIBUTIONS = {
    "cutlass": "nvidia-cutlass-dsl",
    "quack": "quack-kernels",
    "torch": "torch",
    "numpy": "numpy",
    "tvm_ffi": "apache-tvm-ffi",
    "triton": "triton",
}


def confirm(request: Request, report: Report) -> None:
    wanted = {"cutlass": request.dsl, "quack": request.quack}
    report.loaded["python"] = ".".join(map(str, sys.version_info[:3]))
    for module, distribution in DISTRIBUTIONS.items():
        file = getattr(sys.modules.get(module), "__file__", None)
        if file is None:
            continue
        version = installed_version(distribution, Path(file), request.sites)
        if version:
            report.loaded[distribution] = version
        if wanted.get(module) and release(version) != release(wanted[module]):
            raise Unavailable(
                f"{distribution} {wanted[module]} was asked for, but `{module}` came from {file}"
            )

    # Releases before 4.4 have one flavor, and do not name it.
    cuda = getattr(sys.modules["cutlass"], "CUDA_VERSION", None)
    report.loaded["flavor"] = flavor = f"cu{cuda.major}" if cuda else "cu12"
    if cuda:
        report.loaded["cuda"] = f"{cuda.major}.{cuda.minor}"
    report.save()
    if flavor != request.flavor:
        raise Unavailable(f"{request.flavor} was asked for, but this driver makes it load {flavor}")


def installed_version(distribution: str, file: Path, sites: list[str]) -> str | None:
    """From the metadata beside the file, since not every release has `__version__`."""
    holding = [site for site in sites if file.is_relative_to(site)]
    return next(
        (one.version for one in metadata.distributions(name=distribution, path=holding)), None
    )


def release(version: str | None) -> list[str]:
    """4.5 and 4.5.0 are one release."""
    parts = (version or "").split(".")
    while parts[-1:] == ["0"]:
        parts.pop()
    return parts

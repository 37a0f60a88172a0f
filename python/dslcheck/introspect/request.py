"""What the recorder asks for."""

import json
import site
import sys
import warnings
from pathlib import Path
from typing import Any


def read_request() -> dict[str, Any]:
    """Reads the file that the command line names, and puts its installs on the import path."""
    request: dict[str, Any] = json.loads(Path(sys.argv[1]).read_text(encoding="utf-8"))
    for folder in request["site"]:
        site.addsitedir(folder)
    warnings.simplefilter("ignore")
    return request

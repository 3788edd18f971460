"""Users' own files, which lie outside the project."""

import os
from pathlib import Path

from tests.support.programs import unavailable

_BESIDE_CHECKOUT = Path(__file__).resolve().parents[3] / "shared" / "corpus"


def corpus(kind):
    folder = Path(os.environ.get("FIRMHAND_CORPUS") or _BESIDE_CHECKOUT) / kind
    if not folder.is_dir():
        unavailable(f"{folder} is missing: set FIRMHAND_CORPUS")
    return folder

"""Pins the facts that are new, and changes none. Usage: python -m pins BUILD_FOLDER"""

import sys
from pathlib import Path

import pins

for kind in pins.READERS:
    pins.add_new(kind, Path(sys.argv[1]))

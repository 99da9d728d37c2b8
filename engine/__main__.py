"""Runs the command line as `python -m aftermath.engine`."""

import sys

from .cli import main

sys.exit(main())

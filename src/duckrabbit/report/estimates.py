"""The type of a part of results.json, for the alignment report."""

from collections.abc import Mapping
from typing import Any

Block = Mapping[str, Any]

"""What a result records about how it was made: library versions, and hashes of its inputs."""

import hashlib
import json
import platform
from importlib import metadata


def library_versions(*packages: str) -> dict[str, str]:
    """Return the versions of Python, duckrabbit and the named packages, importing none."""
    versions = {name: metadata.version(name) for name in ("duckrabbit", *packages)}
    return {"python": platform.python_version(), **versions}


def short_hash(values: object) -> str:
    """Return 16 hex digits that identify any values that JSON can hold."""
    return hashlib.sha256(json.dumps(values).encode()).hexdigest()[:16]

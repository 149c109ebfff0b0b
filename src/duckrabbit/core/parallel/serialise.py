"""A shard's result as a ZIP file. It may nest JSON values, arrays and bytes. Nothing is pickled."""

import io
import json
import zipfile
from typing import Any

import numpy as np

_DOCUMENT, _ARRAY, _BYTES = "result.json", "__array__", "__bytes__"


def pack(result: Any) -> bytes:
    """Return a ZIP file of the result. Tuples become lists, and keys text, as in JSON."""
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:

        def store_as_member(value: object) -> object:
            name = str(len(archive.filelist))
            if isinstance(value, np.generic):
                return value.item()
            if isinstance(value, bytes):
                archive.writestr(name, value)
                return {_BYTES: name}
            if isinstance(value, np.ndarray):
                with archive.open(name, "w", force_zip64=True) as member:
                    np.save(member, value, allow_pickle=False)
                return {_ARRAY: name}
            raise TypeError(f"A shard's result cannot hold a {type(value).__name__}.")

        archive.writestr(_DOCUMENT, json.dumps(result, default=store_as_member))
    return file.getvalue()


def unpack(packed: bytes) -> Any:
    """Return what was packed. Damage fails a checksum, and raises `ValueError`."""
    try:
        with zipfile.ZipFile(io.BytesIO(packed)) as archive:

            def read_member(entry: dict[str, Any]) -> object:
                if _ARRAY in entry:
                    return np.load(io.BytesIO(archive.read(entry[_ARRAY])), allow_pickle=False)
                return archive.read(entry[_BYTES]) if _BYTES in entry else entry

            return json.loads(archive.read(_DOCUMENT), object_hook=read_member)
    except MemoryError:
        raise
    except Exception as error:  # zipfile and zlib raise many types of error for damage.
        raise ValueError(f"The result is damaged ({error}).") from error

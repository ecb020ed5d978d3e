"""The container of policies and checkpoints: an .npz of plain arrays, with a JSON header."""

import io
import json
import math
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from sim2arm.errors import InputError

_HEADER = "header"
MAX_ARRAYS = 10_000
MAX_HEADER_BYTES = 8_000_000
_ENTRY = b"PK\1\2"  # begins each entry of a zip file's directory


def pack(kind: str, version: int, header: dict[str, Any], arrays: dict[str, np.ndarray]) -> bytes:
    """Return the file's bytes, which are the same whenever the contents are."""
    text = json.dumps({"format": f"sim2arm {kind}", "version": version, **header}, allow_nan=False)
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, array in {_HEADER: np.frombuffer(text.encode(), np.uint8), **arrays}.items():
            with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w") as member:
                np.lib.format.write_array(member, np.asarray(array), allow_pickle=False)
    return buffer.getvalue()


def unpack(
    content: bytes, kind: str, version: int, max_bytes: int
) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """Return the header and arrays of a `kind` of file no newer than `version`."""
    if not content.startswith(b"PK"):
        raise InputError(f"it is not a sim2arm {kind}, which is an .npz file")
    if content.count(_ENTRY) > MAX_ARRAYS:  # merely opening it would read them all
        raise InputError(f"it is over the limit of {MAX_ARRAYS:,} arrays")
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            if f"{_HEADER}.npy" not in archive.namelist():
                raise InputError(f"it is not a sim2arm {kind}: it has no header")
            if sum(member.file_size for member in archive.infolist()) > max_bytes:
                raise InputError(f"it unpacks to more than the limit of {max_bytes:,} bytes")
            if archive.getinfo(f"{_HEADER}.npy").file_size > MAX_HEADER_BYTES:
                raise InputError(f"its header is over the limit of {MAX_HEADER_BYTES:,} bytes")
            arrays = {
                member.filename.removesuffix(".npy"): _read_array(_unpacked(archive, member))
                for member in archive.infolist()
            }
        header = json.loads(arrays.pop(_HEADER).tobytes())
    except InputError:
        raise
    except (zipfile.BadZipFile, zlib.error, EOFError, ValueError, RuntimeError, OSError) as error:
        raise InputError(f"it is truncated or damaged ({error})") from error
    if not isinstance(header, dict) or header.get("format") != f"sim2arm {kind}":
        found = header.get("format") if isinstance(header, dict) else None
        raise InputError(f"it is not a sim2arm {kind}: its format is {found!r:.60}")
    if header.get("version") not in range(1, version + 1):
        raise InputError(
            f"its format version is {header.get('version')!r:.20}, and this sim2arm reads up to "
            f"{version}: upgrade sim2arm"
        )
    for name, array in arrays.items():
        if not np.isfinite(array).all():
            raise InputError(f"{name} holds NaN or infinity")
    return header, arrays


@contextmanager
def reading(kind: str, path: Path) -> Iterator[None]:
    """Turn whatever goes wrong in making sense of a file's contents into an error that names it."""
    try:
        yield
    except InputError as error:
        raise InputError(f"cannot load the {kind} {path}: {error}") from error
    except (LookupError, TypeError, ValueError, AttributeError, ArithmeticError) as error:
        raise InputError(f"cannot load the {kind} {path}: it is damaged ({error!r})") from error


def _unpacked(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> bytes:
    """No more than the size that it claims. Other methods of compression cannot stop there."""
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise InputError("it is compressed by a method that .npz files do not use")
    with archive.open(member) as file:
        return file.read(member.file_size)


def _read_array(content: bytes) -> np.ndarray:
    """Read an .npy from bytes in hand; np.load would first allocate whatever shape it claims."""
    stream = io.BytesIO(content)
    np.lib.format.read_magic(stream)
    shape, fortran_order, dtype = np.lib.format.read_array_header_1_0(stream)
    if dtype.kind not in "biuf":
        raise InputError("it holds data other than plain numbers, such as a pickle")
    values = np.frombuffer(content, dtype, math.prod(shape), stream.tell())
    return values.reshape(shape, order="F" if fortran_order else "C").copy()

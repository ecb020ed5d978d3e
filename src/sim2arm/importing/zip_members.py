"""Reading the members of another program's zip file, within limits."""

import io
import zipfile
import zlib

from sim2arm.errors import InputError

MAX_MEMBERS = 10_000
_ENTRY = b"PK\1\2"  # begins each entry of a zip file's directory
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, ValueError, RuntimeError, OSError)


class ZipMembers:
    """The zip file `content`, of which at most `max_bytes` are unpacked in all."""

    def __init__(self, content: bytes, max_bytes: int) -> None:
        if content.count(_ENTRY) > MAX_MEMBERS:  # merely opening it would read them all
            raise InputError(f"it is over the limit of {MAX_MEMBERS:,} members")
        try:
            self._archive = zipfile.ZipFile(io.BytesIO(content))
        except _DAMAGE as error:
            raise InputError(f"it is truncated or damaged ({error})") from error
        self.names = self._archive.namelist()
        self._max_bytes = max_bytes
        self._unpacked = 0

    def read(self, name: str) -> bytes:
        """A member's bytes: no more than the size that it claims."""
        member = self._archive.getinfo(name)
        self._unpacked += member.file_size
        if self._unpacked > self._max_bytes:
            raise InputError(f"it unpacks to more than the limit of {self._max_bytes:,} bytes")
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise InputError("it is compressed by another method than deflate")
        try:
            with self._archive.open(member) as file:
                return file.read(member.file_size)
        except _DAMAGE as error:
            raise InputError(f"it is truncated or damaged ({error})") from error

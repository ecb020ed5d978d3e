"""The tensors of a state dict that `torch.save` wrote, read without torch and without unpickling.

Its index is a pickle. Here its opcodes only build tuples and dicts: a name stays a string, and a
call stays a description, so nothing is imported and nothing is called.
"""

import math
import pickletools
from typing import Any, NamedTuple

import numpy as np

from sim2arm.errors import InputError
from sim2arm.importing.zip_members import ZipMembers

_MAX_INDEX_BYTES = 1_000_000
_MAX_RANK = 8
_DICT = "collections OrderedDict"
_TENSOR = "torch._utils _rebuild_tensor_v2"
_STORAGES: dict[str, np.dtype] = {
    "torch FloatStorage": np.dtype("<f4"),
    "torch DoubleStorage": np.dtype("<f8"),
    "torch LongStorage": np.dtype("<i8"),
}
_LITERALS = ("BINUNICODE", "BININT", "BININT1", "BININT2", "LONG1")
_TUPLES = {"EMPTY_TUPLE": 0, "TUPLE1": 1, "TUPLE2": 2, "TUPLE3": 3}


class _Tensor(NamedTuple):
    """The first arguments of torch's `_rebuild_tensor_v2`. Offsets and strides are in elements."""

    storage: tuple[Any, ...]  # "storage", its type, its member's name, its device, its size
    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]


class TorchWeights:
    """The tensors in a `.pth` file's `content`, by their `names`."""

    def __init__(self, content: bytes, max_bytes: int) -> None:
        if not content.startswith(b"PK"):
            raise InputError("its weights are a bare pickle, and not in torch's zip format")
        self._members = ZipMembers(content, max_bytes)
        self._folder = self._members.names[0].partition("/")[0]
        order = f"{self._folder}/byteorder"
        if order in self._members.names and self._members.read(order) != b"little":
            raise InputError("its weights were saved on a big-endian computer")
        self._tensors = _read_index(self._members.read(f"{self._folder}/data.pkl"))
        self.names = list(self._tensors)

    def read(self, name: str) -> np.ndarray:
        """One tensor."""
        storage, offset, shape, strides = self._tensors[name]
        dtype = _STORAGES[storage[1]]
        content = self._members.read(f"{self._folder}/data/{storage[2]}")
        # In Python's integers: numpy's own check overflows, and then reads outside `content`.
        last = offset + sum((size - 1) * step for size, step in zip(shape, strides, strict=True))
        if 0 in shape or max(math.prod(shape), last + 1) * dtype.itemsize > len(content):
            raise InputError(f"its tensor {name} is empty or does not lie inside its storage")
        steps = [stride * dtype.itemsize for stride in strides]
        return np.ndarray(shape, dtype, content, offset * dtype.itemsize, steps)


def _read_index(content: bytes) -> dict[str, _Tensor]:
    if len(content) > _MAX_INDEX_BYTES:
        raise InputError(f"its weights' index is over the limit of {_MAX_INDEX_BYTES:,} bytes")
    stack: list[Any] = []
    marks: list[int] = []
    memo: dict[Any, Any] = {}

    def take(start: int) -> tuple[Any, ...]:
        taken = tuple(stack[start:])
        del stack[start:]
        return taken

    for opcode, argument, _ in pickletools.genops(content):
        name = opcode.name
        if name in _LITERALS or (name == "GLOBAL" and argument in (_DICT, _TENSOR, *_STORAGES)):
            stack.append(argument)
        elif name in ("NEWTRUE", "NEWFALSE"):
            stack.append(name == "NEWTRUE")
        elif name == "EMPTY_DICT":
            stack.append({})
        elif name == "MARK":
            marks.append(len(stack))
        elif name == "TUPLE" or name in _TUPLES:
            stack.append(take(marks.pop() if name == "TUPLE" else len(stack) - _TUPLES[name]))
        elif name in ("SETITEM", "SETITEMS"):
            items = take(marks.pop() if name == "SETITEMS" else len(stack) - 2)
            if not all(isinstance(key, str) for key in items[::2]):
                raise InputError("its weights are not a state dict")
            stack[-1].update(zip(items[::2], items[1::2], strict=True))
        elif name == "REDUCE":
            function, arguments = take(len(stack) - 2)
            stack.append(_Tensor(*arguments[:4]) if function == _TENSOR else {})
        elif name in ("BINPUT", "LONG_BINPUT"):
            memo[argument] = stack[-1]
        elif name in ("BINGET", "LONG_BINGET"):
            stack.append(memo[argument])
        elif name == "BUILD":
            stack.pop()  # the modules' version numbers
        elif name not in ("PROTO", "BINPERSID", "STOP"):
            what = repr(argument) if name == "GLOBAL" else f"the pickle opcode {name}"
            raise InputError(f"its weights hold {what:.80}, which is no tensor and could run code")
    (tensors,) = stack
    if not (isinstance(tensors, dict) and all(map(_is_tensor, tensors.values()))):
        raise InputError("its weights are not a state dict")
    return tensors


def _is_tensor(value: Any) -> bool:
    if not (isinstance(value, _Tensor) and len(value.shape) == len(value.strides) <= _MAX_RANK):
        return False
    numbers = value.offset, *value.shape, *value.strides
    return all(type(each) is int and each >= 0 for each in numbers) and all(
        isinstance(each, str) for each in value.storage[:3]
    )

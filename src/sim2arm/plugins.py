"""Users' own code, by name. A file that sim2arm loads may name such code, and never holds any."""

import os
import sys
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from types import ModuleType
from typing import Any, TypeVar

from sim2arm.errors import InputError, unknown_name
from sim2arm.files import read_limited

IMPORT_VARIABLE = "SIM2ARM_IMPORT"
"""Python files to import, joined as in PATH. `--import` sets it, for nodes and workers too."""
MAX_CODE_BYTES = 1_000_000
Plugin = TypeVar("Plugin")
_imported: set[Path] = set()


class Plugins:
    """One kind of them: those that are `shipped`, registered, or in the entry point `group`."""

    def __init__(self, kind: str, group: str, shipped: Mapping[str, str] | None = None) -> None:
        self._kind = kind
        self._group = group
        self._shipped = shipped or {}  # as `module:name`
        self._registered: dict[str, Any] = {}

    def register(self, name: str) -> Callable[[Plugin], Plugin]:
        """A decorator that lets experiments name what it decorates."""
        if not isinstance(name, str) or not name.isidentifier():
            raise InputError(f"a {self._kind} needs a name of letters, digits and _, not {name!r}")
        if name.lower() in self._shipped:
            raise InputError(f"sim2arm ships a {self._kind} named {name!r}: choose another name")

        def keep(plugin: Plugin) -> Plugin:
            self._registered[name.lower()] = plugin
            return plugin

        return keep

    def check(self, name: str, key: str) -> None:
        """Raise an InputError about the setting `key`, unless there is one of this name."""
        self._find(name, key)

    def load(self, name: str, key: str) -> Any:
        """Import the one that the setting `key` names."""
        return self._find(name, key)()

    def _find(self, name: str, key: str) -> Callable[[], Any]:
        from pkgutil import resolve_name

        if name in self._shipped:
            return lambda: resolve_name(self._shipped[name])
        import_requested()
        if name in self._registered:
            return lambda: self._registered[name]
        from importlib.metadata import entry_points

        installed = {entry.name.lower(): entry for entry in entry_points(group=self._group)}
        if name not in installed:
            names = [*self._shipped, *sorted(self._registered | installed)]
            raise InputError(
                f"{key}: {unknown_name(self._kind, name, names)}. For one of your own, "
                f"install its package or give --import FILE"
            )
        return lambda: _explained(installed[name].load, f"the {self._kind} {name!r}")


def requested_files() -> list[Path]:
    """The files that the user has asked this process to import."""
    return [Path(each) for each in os.environ.get(IMPORT_VARIABLE, "").split(os.pathsep) if each]


def request_files(paths: Iterable[Path]) -> None:
    """Import these, and have every process that this one starts do so when it needs them."""
    files = dict.fromkeys([*requested_files(), *(path.expanduser().resolve() for path in paths)])
    for path in files:
        if os.pathsep in str(path):
            raise InputError(f"cannot import {path}: its path has a {os.pathsep!r}")
    os.environ[IMPORT_VARIABLE] = os.pathsep.join(map(str, files))
    import_requested()


def import_options(paths: Iterable[Path] | None = None) -> list[str]:
    """The options with which another command imports `paths`. Default: the requested files."""
    files = requested_files() if paths is None else paths
    return [word for path in files for word in ("--import", str(path))]


def import_requested() -> None:
    """Import each of `requested_files` once."""
    for each in requested_files():
        path = each.expanduser().resolve()
        if path not in _imported:
            import_source(path, read_limited(path, "module", MAX_CODE_BYTES))


def import_source(path: Path, text: bytes) -> None:
    """Run `text` as the module at `path`, in place of whatever that file holds from now on."""
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))  # for the modules beside it
    module = ModuleType(path.stem)
    module.__file__ = str(path)
    loaded = sys.modules.get(path.stem)
    if loaded and getattr(loaded, "__file__", None) != str(path):
        module.__name__ = f"sim2arm_import_{path.stem}"  # such as a user's own `random.py`
    sys.modules[module.__name__] = module
    _imported.add(path)  # already, because the module itself may look a plugin up
    try:
        _explained(lambda: exec(compile(text, path, "exec"), module.__dict__), str(path))
    except BaseException:
        _imported.discard(path)
        raise


def _explained(load: Callable[[], Any], what: str) -> Any:
    try:
        return load()
    except Exception as error:
        import traceback

        frames = traceback.extract_tb(error.__traceback__)
        frame = next((each for each in frames if each.name == "<module>"), None)
        where = f" ({frame.filename}, line {frame.lineno})" if frame else ""
        raise InputError(f"cannot import {what}: {error!r}{where}") from error

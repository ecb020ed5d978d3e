"""A virtual environment like a robot's: this one's libraries, less those of most extras."""

import site
import venv
from pathlib import Path

import sim2arm
from sim2arm.extras import EXTRAS

_ABSENT = [name for name, extra in EXTRAS.items() if extra not in ("hardware", "ros-wheels")]


def bare_python(folder, without=()):
    """Make one in `folder`, and return its Python."""
    venv.create(folder, symlinks=True)
    packages = next(folder.glob("lib/*/site-packages"))
    (packages / "checkout.pth").write_text(str(Path(sim2arm.__file__).parents[1]))
    for source in map(Path, site.getsitepackages()):
        for entry in source.glob("*"):
            link = packages / entry.name
            if entry.name.partition(".")[0] not in (*_ABSENT, *without) and not link.exists():
                link.symlink_to(entry)
    return folder / "bin/python"

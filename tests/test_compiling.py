"""numba's cache."""

import os
import subprocess
import sys

_KERNEL = """
from pathlib import Path
from sim2arm.compiling import compile_cached, share
import limit

share(limit.limit)
print(compile_cached(lambda: limit.limit(), [Path(limit.__file__)])())
"""


def test_changed_code_is_compiled_anew_even_where_the_cache_folder_cannot_be_written(tmp_path):
    (tmp_path / "kernel.py").write_text(_KERNEL)
    variables = os.environ | {"NUMBA_CACHE_DIR": "/dev/null/cache", "PYTHONDONTWRITEBYTECODE": "1"}
    for value in ("1", "2"):
        (tmp_path / "limit.py").write_text(f"def limit():\n    return {value}\n")
        said = subprocess.check_output([sys.executable, "kernel.py"], cwd=tmp_path, env=variables)
        assert said.decode().strip() == value

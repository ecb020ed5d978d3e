import sys

from sim2arm.learning.studies.plan import load_study
from sim2arm.plugins import IMPORT_VARIABLE, import_requested


def test_a_job_runs_only_its_frozen_text_and_finds_the_modules_beside_it(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path.copy())
    (tmp_path / "beside_frozen.py").write_text("VALUE = 1")
    (own := tmp_path / "frozen.py").write_text("from beside_frozen import VALUE")
    (other := tmp_path / "frozen_too.py").touch()
    monkeypatch.setenv(IMPORT_VARIABLE, str(own))
    (row,) = load_study("pendulum", [], ["udr"], 1, [own, other]).rows
    own.write_text("VALUE = 2")
    row.jobs[0][0].code.run()
    import_requested()
    assert sys.modules["frozen"].VALUE == 1
    assert sys.path.count(str(tmp_path)) == 1

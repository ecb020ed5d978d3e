import json
import re
import shlex
from pathlib import Path

from sim2arm.cli.main import main
from sim2arm.learning.studies.plan import load_study

PAGE = Path(__file__).parents[2] / "docs" / "studies.md"
EXAMPLES = re.findall(r"```\w+\n(.*?)```", PAGE.read_text("utf-8"), re.S)


def test_the_manuals_study_of_an_arm_has_its_variant(tmp_path):
    (tmp_path / "study.yaml").write_text(EXAMPLES[0])
    last = load_study(tmp_path / "study.yaml").rows[-1]
    assert (last.name, last.settings.train.corner_share) == ("bdr/no_corners", 0)


def test_the_manuals_own_environment_is_learned(tmp_path, monkeypatch):
    module, study, command, use = EXAMPLES[1:]
    (tmp_path / "puck.py").write_text(module)
    (tmp_path / "puck.yaml").write_text(study)
    monkeypatch.chdir(tmp_path)
    assert main([*shlex.split(command)[1:], "--methods", "bdr", "--seeds", "1"]) == 0
    bdr = json.loads(Path("runs/puck/results.json").read_text())["methods"]["bdr"]
    assert min(bdr["mean"], bdr["unseen"]["mean"]) > -12  # a puck left alone returns -25 or less
    names = {}
    exec(use, names)
    assert names["returns"].mean() > -15

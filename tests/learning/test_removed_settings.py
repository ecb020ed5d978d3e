"""Files that name `train.bdr.balance_draws` or `train.bdr.rarity: estimate` still open."""

from pathlib import Path

import pytest

from sim2arm import archive, load_policy
from sim2arm.cli.main import main
from sim2arm.experiment import with_overrides
from sim2arm.learning.checkpoint import load_checkpoint
from sim2arm.learning.studies.run_file import load_run

STORED = Path(__file__).parents[1] / "stored"
REMOVED = [("balance_draws", True), ("rarity", "estimate")]


def stored_with(name, kind, path, key, value):
    """A stored file, as it would be had it been trained with this setting of BDR."""
    header, arrays = archive.unpack((STORED / name).read_bytes(), kind, 2, 10**7)
    header["settings" if kind == "run" else "experiment"]["train"]["bdr"][key] = value
    path.write_bytes(archive.pack(kind, header["version"], header, arrays))
    return path


def test_the_old_default_is_dropped(tmp_path):
    assert b'"balance_draws": false' in (STORED / "policy_v2.npz").read_bytes()
    assert "balance_draws" not in load_policy(STORED / "policy_v2.npz").experiment.model_dump_json()
    run = load_run(stored_with("run_v1.npz", "run", tmp_path / "run.npz", "balance_draws", False))
    assert run.key == load_run(STORED / "run_v1.npz").key  # so a study does not repeat it


@pytest.mark.parametrize(("key", "value"), REMOVED)
def test_a_policy_opens_and_its_copies_still_say_how_it_was_trained(tmp_path, key, value):
    policy = load_policy(stored_with("policy_v2.npz", "policy", tmp_path / "p.npz", key, value))
    changed = with_overrides(policy.experiment, ["test.delay=0.01"]).portable()
    assert changed.model_dump(mode="json")["train"]["bdr"][key] == value


@pytest.mark.parametrize(("key", "value"), REMOVED)
def test_a_checkpoint_opens_and_does_not_resume_as_something_else(tmp_path, capsys, key, value):
    path = stored_with("checkpoint_v1.npz", "checkpoint", tmp_path / "checkpoint.npz", key, value)
    before = path.read_bytes()
    assert load_checkpoint(path).experiment.train.method == "bdr"
    assert main(["train", "--resume", "--out", str(tmp_path)]) == 2
    assert f"no longer trains with train.bdr.{key}" in capsys.readouterr().err
    assert path.read_bytes() == before


def test_a_studys_run_is_not_taken_for_one_of_another_form_of_bdr(tmp_path):
    run = load_run(stored_with("run_v1.npz", "run", tmp_path / "run.npz", "rarity", "estimate"))
    assert run.key != load_run(STORED / "run_v1.npz").key

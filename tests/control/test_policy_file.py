import io
import json
import zipfile
from pathlib import Path

import numpy as np
import pytest

from sim2arm import InputError, load_policy
from sim2arm.control.policy_file import SHIPPED_POLICY, experiment_for, save_policy

CONTENT = SHIPPED_POLICY.read_bytes()


def rewritten(change):
    arrays = dict(np.load(SHIPPED_POLICY))
    header = json.loads(arrays["header"].tobytes())
    change(header, arrays)
    arrays["header"] = np.frombuffer(json.dumps(header).encode(), np.uint8)
    return saved(**arrays)


def saved(**arrays):
    buffer = io.BytesIO()
    np.savez(buffer, **arrays)
    return buffer.getvalue()


def zeros_compressed(size):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("header.npy", bytes(size))
    return buffer.getvalue()


def test_saving_keeps_everything_and_names_no_path(tmp_path):
    policy = load_policy()
    save_policy(policy, tmp_path / "copy.npz")
    copy = load_policy(tmp_path / "copy.npz")
    assert copy.experiment.model_dump() == policy.experiment.model_dump()
    assert copy.notes == policy.notes
    reading = [0.1, 0.2], [0.3, 0.4], [0.5, 0.3, 0]
    assert (copy(*reading) == policy(*reading)).all()
    header = np.load(tmp_path / "copy.npz", allow_pickle=False)["header"].tobytes().decode()
    assert ".urdf" not in header
    assert json.loads(header)["joint_names"] == ["shoulder", "elbow"]


@pytest.mark.parametrize(
    "name", ["policy_v1.npz", "baseline_v1.npz", "policy_v2.npz", "imported_v2.npz"]
)
def test_a_file_of_each_released_format_still_opens(name):
    """Loading replays the torques that the file was saved with."""
    assert load_policy(Path(__file__).parents[1] / "stored" / name).period == 0.02


BAD_FILES = {
    "truncated": lambda: CONTENT[: len(CONTENT) // 2],
    "not a sim2arm policy, which": lambda: b"\x80\x04 a pickle",
    "it has no header": lambda: saved(weights=np.ones(3)),
    "pickle": lambda: saved(header=np.array([{}], object)),
    "unpacks to more": lambda: zeros_compressed(70_000_000),
    "its format is 'sim2arm checkpoint'": lambda: rewritten(
        lambda h, a: h.update(format="sim2arm checkpoint")
    ),
    "upgrade sim2arm": lambda: rewritten(lambda h, a: h.update(version=99)),
    "actor.0.weights holds NaN": lambda: rewritten(lambda h, a: a["actor.0.weights"].fill(np.nan)),
    "does not give the torques": lambda: rewritten(
        lambda h, a: a["estimator.speed_scale"].fill(1.0)
    ),
    "which has no estimate": lambda: rewritten(lambda h, a: h.update(version=1)),
    "remembers 65 commands": lambda: rewritten(lambda h, a: a["estimator.commands"].fill(65)),
    "period does not match": lambda: rewritten(lambda h, a: h.update(period=0.01)),
    "damaged": lambda: rewritten(lambda h, a: a.pop("actor.1.biases")),
}


@pytest.mark.parametrize("cause", BAD_FILES)
def test_a_bad_file_is_refused_by_its_cause(tmp_path, cause):
    path = tmp_path / "bad.npz"
    path.write_bytes(BAD_FILES[cause]())
    with pytest.raises(InputError, match=rf"bad\.npz: .*{cause}"):
        load_policy(path)


def test_a_damaged_byte_anywhere_is_refused_or_harmless(tmp_path):
    random, path, reading = (
        np.random.default_rng(0),
        tmp_path / "bad.npz",
        ([0, 1], [1, 0], [0.5, 0, 0]),
    )
    expected, refused = load_policy()(*reading), 0
    ends = np.r_[0:200, len(CONTENT) - 1200 : len(CONTENT)]  # the archive's own structure
    for index in [*random.integers(len(CONTENT), size=30), *random.choice(ends, 120)]:
        path.write_bytes(CONTENT[:index] + bytes([CONTENT[index] ^ 0x55]) + CONTENT[index + 1 :])
        try:
            assert (load_policy(path)(*reading) == expected).all()
        except InputError:
            refused += 1
    assert refused > 50


def test_a_policy_is_not_run_at_another_rate():
    with pytest.raises(InputError, match="made for 50 Hz"):
        experiment_for(load_policy(), None, ["task.rate=100"])

"""The policy files in a study's folder: whose they are, and which no longer belong there."""

import hashlib
import json
from pathlib import Path

from sim2arm.control.network import NetworkPolicy, layer_arrays
from sim2arm.control.policy_file import load_policy
from sim2arm.errors import InputError
from sim2arm.learning.studies.plan import Study, run_key
from sim2arm.learning.studies.results import POLICIES_FOLDER, policy_file
from sim2arm.learning.studies.run_file import Run
from sim2arm.learning.studies.schema import ArmRunSettings


def policy_runs(study: Study, runs: dict[str, Run]) -> dict[str, Run]:
    """An arm's finished runs, by the file that each one's policy gets."""
    return {name: runs[key] for name, key in _planned(study).items() if key in runs}


def stale_policies(study: Study, runs: dict[str, Run], results: Path) -> list[str]:
    """The files that an earlier study wrote beside its `results`, and that `study` would not.

    `runs` are all of the folder's. They tell the rows that `--methods` or `--seeds` leave out, now
    or in the earlier results, from those of other settings.
    """
    planned = _planned(study)
    others = [name for name in _present(results.parent) if planned.get(name) not in runs]
    if not others:
        return []
    written = set()
    current = set()
    for run in runs.values():
        if isinstance(run.settings, ArmRunSettings):
            digest = _digest(run.policy())
            written.add(digest)
            if run_key(run.settings, run.code_digest, True) in study.known:
                current.add(digest)
    listed = _listed(results)
    digests = {name: _file_digest(results.parent / name) for name in others}
    return [
        name
        for name, digest in digests.items()
        if (name in listed or digest in written) and (name in planned or digest not in current)
    ]


def unlisted_policies(results: Path) -> set[str]:
    """The policy files beside `results` that it does not name."""
    return set(_present(results.parent)) - _listed(results)


def _planned(study: Study) -> dict[str, str]:
    """The key of each policy file's job."""
    return {
        policy_file(row, seed): jobs[0].key
        for row in study.rows
        for seed, jobs in row.jobs.items()
        if study.is_of_an_arm
    }


def _present(folder: Path) -> list[str]:
    paths = (folder / POLICIES_FOLDER).glob("*-seed*.npz")
    return sorted(f"{POLICIES_FOLDER}/{path.name}" for path in paths)


def _listed(results: Path) -> set[str]:
    try:
        rows = json.loads(results.read_bytes())["methods"].values()
        return {name for row in rows for name in row.get("policies", ())}
    except (OSError, ValueError, KeyError, TypeError, AttributeError):  # none, or someone else's
        return set()


def _file_digest(path: Path) -> str | None:
    try:
        policy = load_policy(path)
    except InputError:
        return None
    return _digest(policy) if isinstance(policy, NetworkPolicy) else None


def _digest(policy: NetworkPolicy) -> str:
    """Of what it is, since a file's bytes may differ between releases."""
    digest = hashlib.sha256(policy.experiment.model_dump_json().encode())
    for array in layer_arrays(policy.encoder, policy.actor).values():
        digest.update(array.astype(float).tobytes())
    return digest.hexdigest()

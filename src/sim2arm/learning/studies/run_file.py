"""A finished run on disk (docs/studies.md)."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from sim2arm import archive
from sim2arm.control.network import NetworkPolicy, forward, stored_layers
from sim2arm.envs.contextual.episodes import Episodes, Scales
from sim2arm.errors import InputError
from sim2arm.files import read_limited, write_atomically
from sim2arm.learning.studies.plan import run_key
from sim2arm.learning.studies.schema import ArmRunSettings, ContextualRunSettings, RunSettings
from sim2arm.settings import validate

FORMAT_VERSION = 2  # of an arm's run; the others are still of version 1
MAX_RUN_BYTES = 512_000_000


@dataclass(frozen=True)
class Run:
    """Its `arrays` are listed in docs/studies.md."""

    settings: RunSettings
    code_digest: str
    environment_steps: int
    cpu_seconds: float  # of training and testing together
    arrays: dict[str, np.ndarray]

    @property
    def key(self) -> str:
        """The key of the job that it is the result of."""
        return run_key(self.settings, self.code_digest)

    def policy(self) -> NetworkPolicy:
        """The policy of an arm's run."""
        if not isinstance(self.settings, ArmRunSettings):
            raise InputError(
                f"a run of {self.settings.task} drives no arm: use `episodes` and `act`"
            )
        policy = NetworkPolicy(self.settings.experiment, *stored_layers(self.arrays))
        policy.notes = {"updates": self.settings.train.updates}
        return policy

    def episodes(self, count: int) -> Episodes:
        """`count` episodes of its task, as its policy sees them."""
        settings = self._contextual_settings()
        sizes = [self.arrays.get(f"scale.{name}") for name in Scales._fields]
        return Episodes(settings, count, None if sizes[0] is None else Scales._make(sizes))

    def act(self, observations: np.ndarray) -> np.ndarray:
        """Its policy's actions, for the observations of `episodes`."""
        self._contextual_settings()
        encoder, actor = stored_layers(self.arrays)
        state_size = len(actor[0][0]) - (len(encoder[-1][1]) if encoder else 0)
        return np.tanh(forward(encoder, actor, observations, state_size)[0])

    def _contextual_settings(self) -> ContextualRunSettings:
        if isinstance(self.settings, ArmRunSettings):
            raise InputError("this is a run of an arm's experiment: use `policy()`")
        return self.settings


def save_run(run: Run, folder: Path) -> None:
    """Write `run` into `folder` atomically, under a name that no other run has."""
    header = {
        "settings": run.settings.model_dump(mode="json"),
        "code_digest": run.code_digest,
        "environment_steps": run.environment_steps,
        "cpu_seconds": run.cpu_seconds,
    }
    name = f"{run.settings.train.method}-seed{run.settings.train.seed}-{run.key[:12]}.npz"
    version = FORMAT_VERSION if isinstance(run.settings, ArmRunSettings) else 1
    write_atomically(folder / name, archive.pack("run", version, header, run.arrays))


def load_run(path: Path | str) -> Run:
    """Read a run, or say what is wrong with it."""
    path = Path(path)
    content = read_limited(path, "run", MAX_RUN_BYTES)
    with archive.reading("run", path):
        header, arrays = archive.unpack(content, "run", FORMAT_VERSION, MAX_RUN_BYTES)
        stored = header["settings"]
        settings: RunSettings
        if "experiment" in stored:
            settings = validate(ArmRunSettings, stored, "its settings")
        else:
            settings = validate(ContextualRunSettings, stored, "its settings")
        steps = int(header["environment_steps"])
        seconds = float(header["cpu_seconds"])
        return Run(settings, str(header["code_digest"]), steps, seconds, arrays)

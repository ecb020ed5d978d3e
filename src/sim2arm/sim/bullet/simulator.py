"""The PyBullet simulator: the independent judge of the fast one."""

import tempfile
import weakref
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from sim2arm.arm.dynamics import friction_torque
from sim2arm.arm.model import Arm
from sim2arm.arm.parameters import MAX_DELAY
from sim2arm.sim.bullet.library import pybullet
from sim2arm.sim.bullet.urdf import GEAR_RATIO, ROTORS, TIP, UrdfEditor
from sim2arm.sim.simulator import Simulator
from sim2arm.sim.transmissions import transmit_all

_UNLIMITED = 1e12


@dataclass(frozen=True)
class _Body:
    """One loaded arm, by PyBullet's indices, in which fixed joints count too."""

    id: int
    joints: list[int]
    tip: int
    stiffness: list[float]
    loaded: list[tuple[int, float, float]]  # each joint with load friction, and its two frictions


class BulletSimulator(Simulator):
    """All the arms share one world, where nothing collides."""

    def __init__(
        self,
        arm: Arm,
        period: float,
        substeps: int,
        count: int = 1,
        max_delay: float = MAX_DELAY,
    ) -> None:
        super().__init__(arm, period, substeps, count, max_delay)
        self.client = pybullet.connect(pybullet.DIRECT)
        self._disconnect = weakref.finalize(self, pybullet.disconnect, self.client)
        self._editor = UrdfEditor(arm)
        self._bodies: list[_Body] = []
        # Apart, or the search for collisions takes time that grows with the count's square.
        self._bases = np.arange(count)[:, None] * [3.0 * arm.reach, 0.0, 0.0]

    def tip(self) -> np.ndarray:
        tips = [pybullet.getLinkState(b.id, b.tip, 0, 1, self.client)[0] for b in self._bodies]
        return np.array(tips) - self._bases

    def close(self) -> None:
        self._disconnect()

    def _load_payload(self, rows: np.ndarray) -> None:
        # The forward dynamics do follow a new mass, and a point mass has no inertia to go stale.
        for row in rows:
            body = self._bodies[row]
            mass = self.parameters["payload"][row]
            pybullet.changeDynamics(
                body.id,
                body.tip,
                mass=mass,
                localInertiaDiagonal=[0, 0, 0],
                physicsClientId=self.client,
            )

    def _load(self, rows: np.ndarray) -> None:
        # The whole world is rebuilt, because removing one body leaks memory.
        pybullet.resetSimulation(physicsClientId=self.client)
        pybullet.setGravity(*self.arm.gravity, physicsClientId=self.client)
        pybullet.setPhysicsEngineParameter(
            fixedTimeStep=self.period / self.substeps,
            numSolverIterations=200,
            solverResidualThreshold=1e-16,
            minimumSolverIslandSize=1,  # each arm is solved alone, whatever the batch
            physicsClientId=self.client,
        )
        with tempfile.TemporaryDirectory(prefix="sim2arm-") as folder:
            # PyBullet remembers a file by its name, so each arm's needs its own.
            self._bodies = [
                self._add(Path(folder, f"{row}.urdf"), row) for row in range(self.count)
            ]

    def _add(self, path: Path, row: int) -> _Body:
        client = {"physicsClientId": self.client}
        values = self._rigid[row]
        state = self.state[row]
        path.write_bytes(self._editor.edited(values))
        flags = pybullet.URDF_USE_INERTIA_FROM_FILE
        body = pybullet.loadURDF(
            str(path), self._bases[row], useFixedBase=True, flags=flags, **client
        )
        index = {
            pybullet.getJointInfo(body, joint, **client)[1].decode(): joint
            for joint in range(pybullet.getNumJoints(body, **client))
        }
        pybullet.changeDynamics(
            body, -1, linearDamping=0, angularDamping=0, maxJointVelocity=_UNLIMITED, **client
        )
        joints = [index[name] for name in self.arm.joint_names]
        for k, joint in enumerate(joints):
            position = state[k]
            velocity = state[2 + k]
            pybullet.resetJointState(body, joint, position, velocity, **client)
            self._set_friction(body, joint, values["friction"][k])
            if ROTORS[k] in index:
                rotor = index[ROTORS[k]]
                pybullet.resetJointState(body, rotor, 0.0, GEAR_RATIO * velocity, **client)
                self._set_friction(body, rotor, 0.0)
                unused = [1, 0, 0], [0, 0, 0], [0, 0, 0]
                gear = pybullet.createConstraint(
                    body, joint, body, rotor, pybullet.JOINT_GEAR, *unused, **client
                )
                pybullet.changeConstraint(
                    gear, gearRatio=-1 / GEAR_RATIO, maxForce=_UNLIMITED, **client
                )
        frictions = zip((0, 1), values["friction"], values["load_friction"], strict=True)
        loaded = [each for each in frictions if each[2] > 0]
        return _Body(body, joints, index[TIP], values["stiffness"].tolist(), loaded)

    def _set_friction(self, body: int, joint: int, torque: float) -> None:
        """Each joint starts with a motor that holds it still; weakened, it is Coulomb friction."""
        pybullet.setJointMotorControl2(
            body,
            joint,
            pybullet.VELOCITY_CONTROL,
            targetVelocity=0.0,
            force=torque,
            physicsClientId=self.client,
        )

    def _integrate(self) -> None:
        client = self.client
        states = self._path[0].tolist()
        path = []
        step = self.period / self.substeps
        for substep, torques in enumerate(self._torque.tolist()):
            if self._has_flex:
                passed = self._torque[substep]
                rotor_states = self._rotor_path[substep + 1]
                transmit_all(self.transmissions, passed, np.array(states), step, rotor_states)
                torques = passed.tolist()
            # A torque lasts for one physics step, so it is sent before each.
            for body, torque, state in zip(self._bodies, torques, states, strict=True):
                for k, dry, share in body.loaded:
                    friction = friction_torque(dry, share, torque[k])
                    self._set_friction(body.id, body.joints[k], friction)
                torque[0] -= body.stiffness[0] * state[0]
                torque[1] -= body.stiffness[1] * state[1]
                pybullet.setJointMotorControlArray(
                    body.id,
                    body.joints,
                    pybullet.TORQUE_CONTROL,
                    forces=torque,
                    physicsClientId=client,
                )
            pybullet.stepSimulation(client)
            states = []
            for body in self._bodies:
                first, second = pybullet.getJointStates(body.id, body.joints, client)
                states.append((first[0], second[0], first[1], second[1]))
            path.append(states)
        self._path[1:] = path

"""The estimator's constants for an experiment: its prior is the training distribution."""

import math

import numpy as np

from sim2arm.arm.dynamics import mass_matrix, rigid_body
from sim2arm.arm.model import Arm
from sim2arm.arm.parameters import loop_delay
from sim2arm.control.adaptation.records import (
    ABSURD,
    DAMPING,
    DELAY,
    FRICTION,
    GAIN_RATIO,
    INERTIA1,
    INERTIA2,
    LOAD,
    MAX_COMMANDS,
    MODEL_DTYPE,
    MOMENT1,
    MOMENT2,
    MOTION_SIZE,
    ROTOR2,
    SIZE,
)
from sim2arm.control.observation import normaliser
from sim2arm.experiment import Experiment
from sim2arm.tasks.setup import Setup

_DRAWS = 2000
_LEAST_DOUBT = 0.05  # of each parameter: no arm is exactly what its ranges say
_BOUND = 1.6  # times the range's end that an estimate may reach
# Shares of the usual torque: a random torque, the load's drift in a second, and friction.
_TORQUE_NOISE = 0.005
_LOAD_DRIFT = 0.01
_LEAST_FRICTION = 0.005
_LEAST_POSITION_NOISE = 1e-4  # rad
_LEAST_VELOCITY_NOISE = 0.01  # rad/s
_PAYLOAD_TIME = 10.0  # s after which a gripper may hold anything
_DELAY_ROOM = 0.015  # s by which an estimate may pass the range, beside a fifth
_VIOLENT = 300.0  # rad/s^2
_CREEP = 0.1  # rad/s


def model_for(experiment: Experiment) -> np.ndarray:
    """A MODEL_DTYPE record of shape ()."""
    task = experiment.setup
    arm = task.arm
    domain = experiment.training_domain
    draws = domain.sample(np.random.default_rng(0), _DRAWS)
    if task.has_gripper:
        draws["payload"][::2] = 0.0  # the gripper may be empty
    model = np.zeros((), MODEL_DTYPE)
    model["period"] = task.period
    _set_prior(model, experiment, variables_of(arm, draws))
    loaded = arm.nominal_batch(2)
    loaded["payload"] = 0.0, domain.high["payload"]
    model["payload"] = np.diff(variables_of(arm, loaded), axis=0)[0]
    is_level = math.hypot(task.body.gravity_x, task.body.gravity_y) < 1.0  # else its weight shows
    model["payload_drift"] = (task.has_gripper and is_level) * task.period / _PAYLOAD_TIME

    high = domain.high
    model["position_variance"] = high["position_noise"] ** 2 + high["encoder_resolution"] ** 2 / 12
    model["position_variance"] += _LEAST_POSITION_NOISE**2 + high["backlash"] ** 2 / 12
    model["velocity_variance"] = high["velocity_noise"] ** 2 + _LEAST_VELOCITY_NOISE**2
    model["torque_variance"] = (
        high["process_noise"] ** 2 + (_TORQUE_NOISE * _usual_torque(task)) ** 2
    )
    model["load_variance"] = (_LOAD_DRIFT * _usual_torque(task)) ** 2 * task.period
    model["creep_speed"] = max(_CREEP, 2 * high["velocity_noise"].max())

    model["wind_up"] = high["compliance"]
    rotor = np.maximum(domain.low["rotor_inertia"], 1e-9)
    model["ringing"] = np.sqrt(high["compliance"] / rotor)
    heaviest = mass_matrix(rigid_body(arm, high), 0.0, 1.0)
    model["flex_time"] = np.sqrt(high["compliance"] * (heaviest[0], heaviest[2])).max()

    model["load_friction"] = draws["load_friction"].mean(axis=0)
    model["stiffness"] = draws["stiffness"].mean(axis=0)
    model["length"] = arm.nominal["length"]
    model["side_moment"] = draws["mass"].mean(axis=0) * arm.sideways_center
    model["elbow_zero"] = arm.elbow_zero
    model["elbow_sin"] = math.sin(arm.elbow_zero)
    model["elbow_cos"] = math.cos(arm.elbow_zero)
    model["elbow_sign"] = arm.elbow_sign
    model["gravity"] = task.body.gravity_x, task.body.gravity_y
    bodies = rigid_body(arm, draws)
    coupling = bodies.length1**2 * (bodies.moment2_x**2 + bodies.moment2_y**2)
    greatest = (coupling / np.maximum(bodies.inertia1 * bodies.inertia2, 1e-30)).max()
    model["greatest_coupling"] = (1 + min(greatest, 0.999)) / 2

    scales = normaliser(task)
    model["torque_scale"] = task.torque_scale
    model["speed_scale"] = scales.speed1, scales.speed2
    model["fine_error"] = scales.fine_error
    model["guided"] = task.settings.observation != "unguided"
    model["relieved"] = model["guided"]
    return model


def model_for_agent(experiment: Experiment) -> np.ndarray:
    """The same for Gymnasium, where nothing takes over from an agent whose actions ring.

    One that explores would have its task done for it.
    """
    model = model_for(experiment)
    model["relieved"] = 0.0
    return model


def variables_of(arm: Arm, parameters: np.ndarray) -> np.ndarray:
    """The true values (count, SIZE) of what is estimated, for parameter records (count,)."""
    body = rigid_body(arm, parameters)
    gain = np.maximum(parameters["motor_gain"], 1e-3)
    values = np.zeros((len(parameters), SIZE))
    values[:, INERTIA1] = body.inertia1
    values[:, INERTIA2] = body.inertia2
    values[:, ROTOR2] = body.rotor2
    values[:, MOMENT1] = body.moment1_x
    values[:, MOMENT2] = body.moment2_x * math.cos(arm.elbow_zero)
    values[:, MOMENT2] += body.moment2_y * math.sin(arm.elbow_zero)
    values[:, GAIN_RATIO] = gain[:, 1]
    values[:, DAMPING : DAMPING + 2] = parameters["damping"]
    values[:, FRICTION : FRICTION + 2] = parameters["friction"]
    values /= gain[:, :1]
    values[:, DELAY] = parameters["delay"] + parameters["sensor_delay"]
    values[:, DELAY] += parameters["motor_lag"].mean(axis=1)
    return values


def _usual_torque(task: Setup) -> np.ndarray:
    """The torque scale (2,), unless the motors are far stronger than the arm has any use for."""
    m11, _, m22 = mass_matrix(task.body, 1.0, 0.0)
    return np.minimum(task.torque_scale, _VIOLENT * np.array([m11, m22]))


def _set_prior(model: np.ndarray, experiment: Experiment, values: np.ndarray) -> None:
    task = experiment.setup
    mean = values.mean(axis=0)
    least_doubt = _LEAST_DOUBT * abs(mean)
    least_doubt[DAMPING : DAMPING + 2] += _LEAST_FRICTION * _usual_torque(task) / 2
    least_doubt[FRICTION : FRICTION + 2] += _LEAST_FRICTION * _usual_torque(task)
    least_doubt[LOAD : LOAD + 2] = _LOAD_DRIFT * _usual_torque(task)
    least_doubt[GAIN_RATIO] *= 2
    least_doubt[DELAY] = _DELAY_ROOM / 3
    covariance = np.cov(values.T) + np.diag(least_doubt**2)
    model["prior"] = mean
    model["prior_covariance"] = covariance

    reach = _BOUND * (abs(values).max(axis=0) + 3 * least_doubt)
    lowest = np.minimum(values.min(axis=0) / _BOUND, values.min(axis=0) * _BOUND)
    lowest[DAMPING:LOAD] = 0.0
    lowest[INERTIA2] = max(lowest[INERTIA2], 1e-6 * mass_matrix(task.body, 0.0, 1.0)[2])
    lowest[GAIN_RATIO] = values[:, GAIN_RATIO].min() / _BOUND**0.5
    reach[GAIN_RATIO] = values[:, GAIN_RATIO].max() * _BOUND**0.5
    reach[INERTIA2] = max(reach[INERTIA2], lowest[INERTIA2])
    reach[LOAD : LOAD + 2] = task.arm.torque_limit
    lowest[LOAD : LOAD + 2] = -task.arm.torque_limit
    reach[:MOTION_SIZE] = ABSURD
    lowest[:MOTION_SIZE] = -ABSURD
    longest = 1.2 * loop_delay(experiment.training_domain.high) + _DELAY_ROOM
    model["commands"] = min(math.ceil(longest / task.period) + 1, MAX_COMMANDS)
    lowest[DELAY] = 0.0
    reach[DELAY] = min(longest, (model["commands"] - 1) * task.period)
    model["lowest"] = lowest
    model["highest"] = reach

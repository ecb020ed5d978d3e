"""The verdict's sections of report.json. Units are SI."""

from typing import Any

import numpy as np

from sim2arm.arm.parameters import PARAMETERS
from sim2arm.control.policy import Policy
from sim2arm.evaluation.analyses.comparison import figures
from sim2arm.evaluation.report.clips import episode_outcome
from sim2arm.evaluation.rollouts.goal_changes import listed
from sim2arm.evaluation.verdict.arms import ArmSpace
from sim2arm.evaluation.verdict.evidence import Evidence
from sim2arm.evaluation.verdict.margins import stop_room
from sim2arm.evaluation.verdict.runs import Runs, examine, joined, run_guarded, trace_batch
from sim2arm.evaluation.verdict.swept import area
from sim2arm.experiment import Experiment
from sim2arm.hardware.clearance.admission import AdmittedArms
from sim2arm.hardware.safety.limits import SafetyLimits

_FIGURES = ("success", "hold_error", "limit_reached", "tripped", "diverged", "unfinished", "return")
_MAX_SAMPLES = 1000  # of a trace


def verdict_sections(evidence: Evidence) -> dict[str, Any]:
    """`admitted`, `worst_arm`, `limits` and `motion`."""
    parts = evidence.parts
    task = joined(runs for name, runs in parts.items() if name != "any_goal")
    return {
        "admitted": _admitted(evidence.experiment),
        "worst_arm": _worst_arm(evidence),
        "limits": _limits(evidence),
        "motion": {"task": _motion(task), "any_goal": _motion(evidence.runs)},
    }


def worst_case(policy: Policy, experiment: Experiment, episode: np.ndarray) -> dict[str, Any]:
    """One episode record (1,), run alone in both simulators as a replay would run it."""
    task = experiment.loaded_task
    trace = trace_batch(policy, experiment, episode, "pybullet")
    assert trace.motion is not None
    runs = examine(SafetyLimits(experiment), episode, trace)
    fast = run_guarded(policy, experiment, episode)
    samples = slice(None, None, -(-task.steps // _MAX_SAMPLES))
    return {
        "outcome": episode_outcome(experiment, episode, trace),
        "ranges": _ranges(ArmSpace(experiment)),
        "parameters": {name: episode["parameters"][name][0] for name in PARAMETERS},
        **{name: episode[name][0] for name in task.scene_fields},
        "changes": listed(episode["changes"][0]),
        "fast_simulator": {name: fast.scores[name][0] for name in _FIGURES},
        "pybullet": {name: runs.scores[name][0] for name in _FIGURES},
        "trace": {
            "time": (task.period * np.arange(1, task.steps + 1))[samples].round(6),
            "position": trace.motion[samples, 0, :2].T.round(4),
            "velocity": trace.motion[samples, 0, 2:4].T.round(3),
            "torque": trace.torque[samples, 0].T.round(3),
        },
    }


def _ranges(space: ArmSpace) -> dict[str, Any]:
    return {name: [space.low[name], space.high[name]] for name in space.varied}


def _admitted(experiment: Experiment) -> dict[str, Any]:
    admitted = AdmittedArms(experiment)
    return {
        "delay": admitted.delay,
        "inertia_at_zero": np.transpose(admitted.inertia(np.zeros(2))),
        "searched": _ranges(ArmSpace(experiment)),
    }


def _worst_arm(evidence: Evidence) -> dict[str, Any]:
    verdict = evidence.worst_arm_verdict
    runs = evidence.worst_arm
    return {
        "passed": verdict.passed,
        "description": evidence.worst_arm_words,
        "parameters": {name: runs.episodes["parameters"][name][0] for name in PARAMETERS},
        **figures(evidence.experiment.loaded_task, runs.scores),
        "successes": verdict.successes,
        "success_interval": verdict.success_interval,
        "episodes_tried": evidence.arm_search_episodes,
    }


def _limits(evidence: Evidence) -> dict[str, Any]:
    limits = SafetyLimits(evidence.experiment)
    arm = limits.arm
    margins = evidence.runs.margins
    guard = margins["guard"]
    joints = [
        {
            "name": name,
            "peak_speed": margins["speed"][:, joint].max(),
            "speed_limit": arm.speed_limit[joint],
            "position_range": [
                margins["lowest"][:, joint].min(),
                margins["highest"][:, joint].max(),
            ],
            "position_limits": [arm.lower[joint], arm.upper[joint]],
            "room_to_stop": stop_room(arm, margins)[:, joint].min(),
            "room_to_trip": guard["stop_room"][:, joint].min(),
            "peak_torque": margins["torque"][:, joint].max(),
            "torque_limit": limits.torque_limit[joint],
            "peak_heat": guard["heat"][:, joint].max(),
            "continuous_torque": limits.continuous_torque[joint],
        }
        for joint, name in enumerate(arm.joint_names)
    ]
    return {
        "passed": not evidence.limit_reasons,
        **_counts(evidence.runs),
        "episodes_tried": evidence.limit_trial.tried,
        "parts": {name: _counts(runs) for name, runs in evidence.parts.items()},
        "joints": joints,
        "room_to_wall": guard["wall_room"].min(),
    }


def _counts(runs: Runs) -> dict[str, int]:
    return {
        "episodes": len(runs),
        "limit_reached": runs.limits_reached,
        "guard_trips": runs.guard_trips,
    }


def _motion(runs: Runs) -> dict[str, Any]:
    return {
        "peak_tip_speed": runs.margins["tip_speed"].max(),
        "swept_area": area(runs.outline),
        "swept_outline": runs.outline.round(3),
    }

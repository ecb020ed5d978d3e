"""One control step of a policy as an ONNX graph, with its memory as an input and an output."""

import copy
import json
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper

from sim2arm.control.policy import Policy
from sim2arm.export.symbols import Graph, Symbol, join

OPSET = 17
IR_VERSION = 8
_HEAD = 6  # of the memory: whether it has begun, the goal, and the pose chosen for it


def to_onnx(policy: Policy) -> bytes:
    """position, velocity (arms, 2), goal (arms, 3), memory -> torque (arms, 2), next_memory.

    Units and frames are those of calling the policy. A memory of zeros is `reset`.
    """
    graph = Graph()
    (q1, q2), (v1, v2), goal = (
        Symbol(graph, name).columns(width)
        for name, width in (("position", 2), ("velocity", 2), ("goal", 3))
    )
    traced: Any = copy.copy(policy)
    traced.reset()
    traced.is_compiled = False
    state = traced._state
    first_memory = traced._begin(q1, q2, v1, v2)
    adapter = traced._adapter = traced._new_adapter(())
    lasting = adapter.lasting() if adapter else []
    size = _HEAD + len(first_memory) + len(lasting)
    started, *memory = Symbol(graph, "memory").columns(size)

    arm = policy.arm
    stored = iter(memory)
    change = sum(abs(value - next(stored)) for value in goal)
    x, y = (sum((goal[k] - arm.origin[k]) * axis[k] for k in range(3)) for axis in arm.axes[:2])
    keep: Any = started * (change <= 0.0)  # the pose is chosen once for each goal
    pose = policy.setup.ik.target_pose(x, y, q1, q2)
    state.target = tuple(np.where(keep, next(stored), angle) for angle in pose)  # type: ignore[call-overload]
    state.planar_goal = x, y
    state.memory = [np.where(started, next(stored), value) for value in first_memory]  # type: ignore[call-overload]
    if hasattr(traced, "action"):
        network = traced.action
        traced.action = lambda inputs: np.array(network(join(inputs)).columns(2), object)
    if adapter:
        adapter.resume(stored)
    torque = traced._command(q1, q2, v1, v2)
    lasting = adapter.lasting() if adapter else []
    outputs = {
        "torque": join(torque),
        "next_memory": join([1.0, *goal, *state.target, *state.memory, *lasting]),
    }

    def tensors(**widths: int) -> list[Any]:
        return [
            helper.make_tensor_value_info(name, TensorProto.DOUBLE, ["arms", width])
            for name, width in widths.items()
        ]

    named = [helper.make_node("Identity", [value.name], [name]) for name, value in outputs.items()]
    nodes, used = _needed(graph.nodes + named, set(outputs))
    model = helper.make_model(
        helper.make_graph(
            nodes,
            "sim2arm policy",
            tensors(position=2, velocity=2, goal=3, memory=size),
            tensors(torque=2, next_memory=size),
            [constant for constant in graph.constants if constant.name in used],
        ),
        producer_name="sim2arm",
        opset_imports=[helper.make_opsetid("", OPSET)],
        ir_version=IR_VERSION,
    )
    facts = {
        "period": policy.period,
        "joint_names": policy.joint_names,
        "torque_limit": policy.torque_limit.tolist(),
        "root_frame": arm.root_frame,
        "policy_sha256": policy.sha256,
    }
    helper.set_model_props(model, {key: json.dumps(value) for key, value in facts.items()})
    onnx.checker.check_model(model, full_check=True)
    return model.SerializeToString()


def _needed(nodes: list[Any], used: set[str]) -> tuple[list[Any], set[str]]:
    """The nodes on which the outputs `used` depend, and every name that they read."""
    kept = []
    for node in reversed(nodes):
        if node.output[0] in used:
            used.update(node.input)
            kept.append(node)
    return kept[::-1], used

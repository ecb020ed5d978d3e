"""dm_control's walker, read by MuJoCo and flattened into the x-z plane."""

from functools import cache
from importlib.resources import files

import mujoco
import numpy as np

# Each link hangs from its parent by a hinge. Points are (x, z) from that hinge, in m.
LINK = np.dtype(
    [
        ("parent", np.int64),
        ("sign", float),  # of the hinge's axis along y
        ("hinge", float, 2),  # on the parent; for the torso, in the world
        ("centre", float, 2),
        ("mass", float),
        ("inertia", float),
        ("ends", float, (2, 2)),  # of its capsule
        ("radius", float),
        ("friction", float),
        ("damping", float),
        ("armature", float),
        ("gear", float),
        ("range", float, 2),
        ("contact_mobility", float),  # MuJoCo's invweight0, by which it scales a constraint's give
        ("limit_mobility", float),
    ]
)


@cache
def walker_links() -> np.ndarray:
    """The torso, then the right thigh, leg and foot, then the left ones."""
    model = mujoco.MjModel.from_xml_path(str(files("dm_control") / "suite" / "walker.xml"))
    data = mujoco.MjData(model)
    mujoco.mj_kinematics(model, data)
    hinges = data.xanchor[2:, ::2]  # after the two slides
    links = np.zeros(model.nbody - 1, LINK)
    for index, link in enumerate(links):
        body = model.body(index + 1)
        joint = model.joint(index + 2)
        geom = model.geom(index + 1)
        parent = body.parentid[0] - 1
        hinge = hinges[index]
        middle = data.geom_xpos[geom.id, ::2] - hinge
        half = data.geom_xmat[geom.id].reshape(3, 3)[::2, 2] * geom.size[1]
        link["parent"] = parent
        link["sign"] = joint.axis[1]
        link["hinge"] = hinge - hinges[parent] if index else hinge
        link["centre"] = data.xipos[body.id, ::2] - hinge
        link["mass"] = body.mass[0]
        link["inertia"] = data.ximat[body.id].reshape(3, 3)[1] ** 2 @ body.inertia
        link["ends"] = (middle + half, middle - half)
        link["radius"] = geom.size[0]
        link["friction"] = geom.friction[0]
        link["contact_mobility"] = body.invweight0[0]
        link["damping"] = model.dof_damping[joint.id]
        link["armature"] = model.dof_armature[joint.id]
        link["gear"] = model.actuator_gear[index - 1, 0] if index else 0.0
        link["range"] = joint.range if index else (-np.inf, np.inf)
        link["limit_mobility"] = model.dof_invweight0[joint.id]
    return links

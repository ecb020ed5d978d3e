"""Arms and short training settings that several test files share."""

from sim2arm import load_experiment
from sim2arm.arm.model import ArmSettings, build_arm

HANGING = ["arm.gravity=[9.81, 0, 0]", "arm.torque_limit=[20, 20]"]
"""Overrides that make the lab arm hang along gravity at zero."""

TINY_TRAINING = [
    "train.warm_start=30",
    "train.critic_warm_up=10",
    "train.updates=60",
    "train.round_updates=20",
    "train.validate_every=40",
    "train.environments=16",
    "task.steps=40",
]

# Rotated origins, opposed axes, a bent second link, off-axis masses and a bracket on link 1.
AWKWARD_URDF = """<robot name="awkward">
  <link name="world"/> <link name="base"/>
  <joint name="mount" type="fixed"><parent link="world"/><child link="base"/>
    <origin xyz="0.1 0.2 1" rpy="{mount}"/></joint>
  <joint name="first" type="continuous"><parent link="base"/><child link="upper"/>
    <origin xyz="0 0.05 0.1" rpy="0 0.4 0"/><axis xyz="0 1 0"/>
    <limit effort="20" velocity="50"/><dynamics damping="0.03"/></joint>
  <link name="upper"><inertial><origin xyz="0.03 0.02 0.2" rpy="0.3 0.2 0.1"/><mass value="1.2"/>
    <inertia ixx="0.02" iyy="0.025" izz="0.008" ixy="0.001" ixz="0.002" iyz="0"/></inertial></link>
  <joint name="bolt" type="fixed"><parent link="upper"/><child link="bracket"/>
    <origin xyz="0.02 0 0.3" rpy="0 0 1.5707963267948966"/></joint>
  <link name="bracket"><inertial><origin xyz="0 0.01 0.05"/><mass value="0.3"/>
    <inertia ixx="0.001" iyy="0.001" izz="0.001" ixy="0" ixz="0" iyz="0"/></inertial></link>
  <joint name="second" type="continuous"><parent link="bracket"/><child link="fore"/>
    <origin xyz="0.04 0 0.1" rpy="0.7 0 0"/><axis xyz="-1 0 0"/>
    <limit effort="10" velocity="50"/><dynamics damping="0.02"/></joint>
  <link name="fore"><inertial><origin xyz="0.01 0.15 0.02"/><mass value="0.7"/>
    <inertia ixx="0.006" iyy="0.001" izz="0.006" ixy="0" ixz="0" iyz="0"/></inertial></link>
  <joint name="flange" type="fixed"><parent link="fore"/><child link="tool"/>
    <origin xyz="0.02 0.3 0.05"/></joint>
  <link name="tool"/>
</robot>"""


def awkward_arm(mount="0.3 0.5 0.9"):
    return build_arm(ArmSettings(urdf=AWKWARD_URDF.format(mount=mount)))


def lab_arm(*overrides):
    return load_experiment(None, overrides).nominal_arm

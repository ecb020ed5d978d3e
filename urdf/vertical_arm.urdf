<?xml version="1.0"?>
<!--
A real arm in a vertical plane, hanging down at zero: links of 0.3 and 0.2 m on two AK80-6 motors.

It is design A.0 of the double pendulum of DFKI's Underactuated Lab. The masses and friction are
what `sim2arm identify` fits to three of their recordings, starting from their published model.
Recordings and model: github.com/dfki-ric-underactuated-lab/double_pendulum (BSD-3-Clause).
Wiebe et al., IEEE Robotics & Automation Magazine 31(2), 2024.
-->
<robot name="vertical_arm">
  <material name="blue"><color rgba="0.16 0.44 0.71 1"/></material>
  <material name="orange"><color rgba="0.93 0.52 0.13 1"/></material>

  <link name="base_link">
    <visual>
      <origin xyz="0 0.04 0" rpy="1.5707963267949 0 0"/>
      <geometry><cylinder radius="0.05" length="0.04"/></geometry>
      <material name="blue"/>
    </visual>
  </link>

  <joint name="shoulder" type="continuous">
    <parent link="base_link"/>
    <child link="upper_arm"/>
    <axis xyz="0 -1 0"/>
    <limit effort="12" velocity="20"/>
    <dynamics damping="0.00838" friction="0.109" rotor_inertia="0.00307"/>
  </joint>

  <link name="upper_arm">
    <inertial>
      <origin xyz="0 0 -0.3005"/>
      <mass value="0.5268"/>
      <inertia ixx="0.00296" ixy="0" ixz="0" iyy="0.00296" iyz="0" izz="0.00296"/>
    </inertial>
    <visual>
      <origin xyz="0 0 -0.15"/>
      <geometry><cylinder radius="0.015" length="0.3"/></geometry>
      <material name="blue"/>
    </visual>
  </link>

  <joint name="elbow" type="continuous">
    <parent link="upper_arm"/>
    <child link="forearm"/>
    <origin xyz="0 0 -0.3"/>
    <axis xyz="0 -1 0"/>
    <limit effort="12" velocity="20"/>
    <dynamics damping="0.00053" friction="0.103" load_friction="0.119" rotor_inertia="0.00383"/>
  </joint>

  <link name="forearm">
    <inertial>
      <origin xyz="0 0 -0.1787"/>
      <mass value="0.6516"/>
      <inertia ixx="0.00322" ixy="0" ixz="0" iyy="0.00322" iyz="0" izz="0.00322"/>
    </inertial>
    <visual>
      <origin xyz="0 0 -0.1"/>
      <geometry><cylinder radius="0.015" length="0.2"/></geometry>
      <material name="orange"/>
    </visual>
  </link>

  <joint name="tip_mount" type="fixed">
    <parent link="forearm"/>
    <child link="tip"/>
    <origin xyz="0 0 -0.2"/>
  </joint>

  <link name="tip"/>
</robot>

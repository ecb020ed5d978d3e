<?xml version="1.0"?>
<!-- A horizontal two-joint arm: two uniform rods of 0.5 m and 1 kg, along +x at zero. -->
<robot name="lab_arm">
  <material name="blue"><color rgba="0.16 0.44 0.71 1"/></material>
  <material name="orange"><color rgba="0.93 0.52 0.13 1"/></material>

  <link name="base_link">
    <visual>
      <origin xyz="0 0 -0.06"/>
      <geometry><cylinder radius="0.06" length="0.08"/></geometry>
      <material name="blue"/>
    </visual>
  </link>

  <joint name="shoulder" type="revolute">
    <parent link="base_link"/>
    <child link="upper_arm"/>
    <axis xyz="0 0 1"/>
    <limit lower="-3.141592653589793" upper="3.141592653589793" effort="5" velocity="10"/>
    <dynamics damping="0.05"/>
  </joint>

  <link name="upper_arm">
    <inertial>
      <origin xyz="0.25 0 0"/>
      <mass value="1"/>
      <inertia ixx="0.0002" ixy="0" ixz="0" iyy="0.020833333333333" iyz="0" izz="0.020833333333333"/>
    </inertial>
    <visual>
      <origin xyz="0.25 0 0" rpy="0 1.5707963267949 0"/>
      <geometry><cylinder radius="0.02" length="0.5"/></geometry>
      <material name="blue"/>
    </visual>
  </link>

  <joint name="elbow" type="revolute">
    <parent link="upper_arm"/>
    <child link="forearm"/>
    <origin xyz="0.5 0 0"/>
    <axis xyz="0 0 1"/>
    <limit lower="-2.9" upper="2.9" effort="5" velocity="10"/>
    <dynamics damping="0.05"/>
  </joint>

  <link name="forearm">
    <inertial>
      <origin xyz="0.25 0 0"/>
      <mass value="1"/>
      <inertia ixx="0.0002" ixy="0" ixz="0" iyy="0.020833333333333" iyz="0" izz="0.020833333333333"/>
    </inertial>
    <visual>
      <origin xyz="0.25 0 0" rpy="0 1.5707963267949 0"/>
      <geometry><cylinder radius="0.02" length="0.5"/></geometry>
      <material name="orange"/>
    </visual>
  </link>

  <joint name="tip_mount" type="fixed">
    <parent link="forearm"/>
    <child link="tip"/>
    <origin xyz="0.5 0 0"/>
  </joint>

  <link name="tip"/>
</robot>

<?xml version="1.0"?>
<package format="3">
  <name>sim2arm</name>
  <version>0.1.0</version>
  <description>From the URDF of a torque-controlled 2-DOF arm to a learned controller</description>
  <maintainer email="sim2arm@example.org">The sim2arm developers</maintainer>
  <license>Not yet chosen</license>

  <!-- The libraries that come from pip are in setup.py; see docs/install.md. -->
  <exec_depend>diagnostic_msgs</exec_depend>
  <exec_depend>geometry_msgs</exec_depend>
  <exec_depend>launch</exec_depend>
  <exec_depend>launch_ros</exec_depend>
  <exec_depend>rcl_interfaces</exec_depend>
  <exec_depend>rclpy</exec_depend>
  <exec_depend>ros2launch</exec_depend>
  <exec_depend>rosgraph_msgs</exec_depend>
  <exec_depend>sensor_msgs</exec_depend>
  <exec_depend>std_msgs</exec_depend>
  <exec_depend>std_srvs</exec_depend>
  <exec_depend>visualization_msgs</exec_depend>
  <!-- Not rviz2 and robot_state_publisher: only rviz:=true needs them, and no robot should. -->

  <test_depend>python3-pytest</test_depend>

  <export>
    <build_type>ament_python</build_type>
  </export>
</package>

# Controllers for hardware.driver=ros2_control. Give this file to the controller manager, and spawn
# joint_state_broadcaster and effort_controller. It is no experiment: see docs/hardware.md.
controller_manager:
  ros__parameters:
    update_rate: 500  # Hz
    joint_state_broadcaster:
      type: joint_state_broadcaster/JointStateBroadcaster
    effort_controller:
      type: forward_command_controller/ForwardCommandController

effort_controller:
  ros__parameters:
    # Commands carry no names, so list your arm's joints from the base outward.
    joints: [shoulder, elbow]
    interface_name: effort

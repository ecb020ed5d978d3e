"""What can be wrong with an emulated arm, by name."""

FAULTS = {
    "flipped_sign": "the second motor is mounted the other way round",
    "reversed_torque": "the first motor turns against its own encoder",
    "swapped_joints": "each motor answers to the other's name",
    "swapped_commands": "each motor takes the other's torque",
    "whole_turn": "the first angle is a whole turn too large",
    "velocity_scale": "the velocities are a third of the true ones",
    "gravity_compensation": "the firmware holds the arm up",
    "no_state": "no state is sent, and commands still arrive",
    "cut_link": "nothing passes either way; on CAN the first frames wait until it is mended",
    "frozen_stamps": "the last state is repeated, stamp and all",
    "frozen_readings": "the last readings are repeated with new stamps",
    "blocked": "the arm cannot move",
    "motor_error": "the second motor reports an error",
    "power_cycle": "the CAN motors lose power once, for a second, and with it their rotors' turns",
    "to_rest_pose": "a hand puts the arm in its rest pose, once",
    "switched_off": "the second CAN motor switches itself off once, and goes on answering",
    "lost_enable": "no enable reaches the second CAN motor",
    "lost_disable": "no disable reaches the second CAN motor",
    "deactivated": "the controller still subscribes, ignores commands, and leaves its effort on",
    "closed_adapter": "the serial CAN adapter leaves the bus once, until it is opened again",
    "old_firmware": "the CAN motors reply on ID 0, with no error byte",
    "other_traffic": "a third CAN motor gets commands that begin with the first two's IDs",
    "lost_command": "one command is lost",
    "lost_frame": "one state is lost",
    "garbled_frame": "one state is nonsense",
    "no_velocity": "the state topic has no velocities",
    "no_effort": "the state topic's efforts are all zero",
    "shuffled": "the state topic has other joints too, in changing order, and NaN efforts",
    "best_effort": "the state topic is published best-effort (only at the start)",
}


def strikes(faults: set[str], name: str) -> bool:
    """Whether the one-shot fault `name` is among `faults`, which it then leaves."""
    present = name in faults
    faults.discard(name)
    return present

"""The window node: PyBullet's window, which follows the joint states of any arm."""

import os
from contextlib import suppress

from sensor_msgs.msg import JointState

from sim2arm.errors import InputError
from sim2arm.ros.interface import messages
from sim2arm.ros.runtime.main import run_node
from sim2arm.ros.runtime.node import OK
from sim2arm.ros.viewing.viewer import ViewerNode
from sim2arm.sim.bullet.scene import Scene

_FRAME = 1 / 30  # s


class WindowNode(ViewerNode):
    """Ends when its window is closed."""

    def __init__(self) -> None:
        super().__init__("window")
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # PyBullet reports each thread that it starts
        self._scene = Scene(self.task.arm, window=True)
        self._reader = messages.JointReader(self.task.arm.joint_names)
        self._position = [0.0, 0.0]
        self.listen(JointState, messages.JOINT_STATES, self._on_states)
        self.diagnose(OK, "click in the window to set a goal" if self.takes_clicks else "showing")

    def run(self) -> int:
        while not self.signals and self._scene.is_open:
            self.spin_until(lambda: self.signals, _FRAME)
            self._scene.show(self._position, list(self.marks.values()))
            if self.takes_clicks and (point := self._scene.click()) is not None:
                self.send_click(point)
        return 0

    def close(self) -> None:
        self._scene.close()

    def _on_states(self, taken: messages.Taken) -> None:
        for message, _ in taken:
            with suppress(InputError):  # the policy node says what is wrong with it
                self._position = self._reader.read(message, "position")


if __name__ == "__main__":
    run_node("window_node", WindowNode)

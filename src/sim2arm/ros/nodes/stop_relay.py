"""On Humble, passes `stop` from ordinary terminals to an arm's node that is hidden from them.

It is a process of its own, because a middleware may not mix hidden and visible nodes in one.
Other computers can see it too, so it passes on `true` and nothing else.
"""

from contextlib import suppress

from sim2arm.errors import RunError
from sim2arm.ros.runtime.main import run_node
from sim2arm.ros.runtime.node import OK, BaseNode
from sim2arm.ros.safety.stop_input import StopTopic
from sim2arm.ros.safety.stop_socket import RELAYED, send_stop


class StopRelay(BaseNode):
    """The arm's node starts and ends it."""

    def __init__(self) -> None:
        super().__init__("stop_relay")
        StopTopic(self, self._pass_on)
        self.diagnose(OK, "passing on stops. `sim2arm send stop --clear` clears one")

    def _pass_on(self, pressed: bool, sent: int) -> None:
        if pressed:
            with suppress(RunError):  # the stop waits at the socket until the node reads it
                send_stop(self.get_namespace(), RELAYED, sent)


if __name__ == "__main__":
    run_node("stop_relay", StopRelay)

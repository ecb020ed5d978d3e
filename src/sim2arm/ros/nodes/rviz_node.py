"""The RViz node: markers out, clicks in, and RViz and robot_state_publisher as its children.

It starts them itself, because the URDF is inside the policy file, which a launch file cannot read.
"""

import json
import subprocess
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
from geometry_msgs.msg import PointStamped
from visualization_msgs.msg import MarkerArray

from sim2arm.errors import RunError
from sim2arm.ros.interface.messages import LATCHED, Taken
from sim2arm.ros.launch.programs import rviz_programs, start_child, stop_child
from sim2arm.ros.runtime.main import run_node
from sim2arm.ros.runtime.node import OK
from sim2arm.ros.viewing.rviz_setup import CLICKS, MARKERS, all_markers, layout, workspace_marker
from sim2arm.ros.viewing.viewer import ViewerNode
from sim2arm.sim.appearance import visible_urdf

_STALE = 0.5  # s: an older click may be from before the arm was enabled
_FRAME_RATE = 60.0  # Hz, at most, of the transforms


class RvizNode(ViewerNode):
    """Ends when RViz is closed."""

    def __init__(self) -> None:
        super().__init__("rviz")
        starts = self.setting("start", True, "start RViz and robot_state_publisher")
        self._programs = rviz_programs() if starts else None
        self._workspace = workspace_marker(self.task)
        self._markers = self.create_publisher(MarkerArray, MARKERS, LATCHED)
        self.marks_changed()
        if self.takes_clicks:
            self.listen(PointStamped, CLICKS, self._on_clicks)
        self.diagnose(OK, "Publish Point in RViz sets a goal" if self.takes_clicks else "showing")

    def run(self) -> int:
        with ExitStack() as stack:
            children: list[subprocess.Popen[bytes]] = []
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="sim2arm-")))
            commands = self._commands(folder, *self._programs) if self._programs else []
            for command in commands:
                children.append(start_child(command))
                stack.callback(stop_child, children[-1])
            while not self.signals and all(child.poll() is None for child in children):
                self.spin_once()
            for command, child in zip(commands, children, strict=True):
                if child.returncode and not self.signals:
                    raise RunError(f"{Path(command[0]).name} ended with status {child.returncode}")
        return 0

    def marks_changed(self) -> None:
        self._markers.publish(all_markers(self.task, self._workspace, self.marks))

    def _commands(self, folder: Path, state_publisher: Path, rviz: Path) -> list[list[str]]:
        arm = self.task.arm
        namespace = self.get_namespace()
        urdf = ElementTree.tostring(visible_urdf(arm), encoding="unicode")
        parameters = {"robot_description": urdf, "publish_frequency": _FRAME_RATE}
        files = {
            folder / "parameters.yaml": {"/**": {"ros__parameters": parameters}},
            folder / "sim2arm.rviz": layout(arm, namespace, self.takes_clicks),
        }
        for path, content in files.items():
            path.write_text(json.dumps(content, ensure_ascii=False, indent=2), "utf-8")  # as YAML
        parameter_file, layout_file = map(str, files)
        # Transforms stay in the namespace: another arm, or the robot's own stack, has these frames.
        ros = ["--ros-args", "-r", f"__ns:={namespace}"]
        ros += ["-r", "/tf:=tf", "-r", "/tf_static:=tf_static"]
        return [
            [str(state_publisher), *ros, "--params-file", parameter_file],
            [str(rviz), "-d", layout_file, *ros, "-r", "rviz:__node:=rviz2"],
        ]

    def _on_clicks(self, taken: Taken) -> None:
        (click, sent) = taken[-1]
        root = self.task.arm.root_frame
        if click.header.frame_id.lstrip("/") not in ("", root):
            self.refuse("a click", f"set RViz's fixed frame to {root!r}")
        elif abs(time.time_ns() - sent) > _STALE * 1e9:
            self.refuse("a click", "it is old, or from a computer whose clock differs")
        else:
            self.send_click(np.array([click.point.x, click.point.y, click.point.z]))


if __name__ == "__main__":
    run_node("rviz_node", RvizNode)

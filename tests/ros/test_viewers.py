"""PyBullet's window on a virtual screen, and the node that serves RViz."""

import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import ImageGrab
from ros_harness import PATIENCE, Probe, rclpy
from screen import rviz_stand_ins, virtual_screen

# isort: split
from diagnostic_msgs.msg import DiagnosticStatus
from geometry_msgs.msg import Point, PointStamped
from rclpy.qos import DurabilityPolicy, QoSProfile
from std_msgs.msg import Header
from visualization_msgs.msg import Marker, MarkerArray

from sim2arm.cli.main import main
from sim2arm.errors import InputError
from sim2arm.ros.launch.graph import Options, processes

UP = [sys.executable, "-m", "sim2arm", "up", "sim", "--namespace"]
LATCHED = QoSProfile(depth=10, durability=DurabilityPolicy.TRANSIENT_LOCAL)


@pytest.fixture(scope="module")
def display():
    with virtual_screen() as name:
        yield name


@pytest.fixture
def rviz(display, tmp_path, monkeypatch):
    """What the two stand-ins will write."""
    variables, notes = rviz_stand_ins(tmp_path)
    for name, value in (variables | {"DISPLAY": display}).items():
        monkeypatch.setenv(name, value)
    return notes


@pytest.mark.parametrize(
    ("option", "screen", "words"),
    [
        ("--gui", "", "DISPLAY is not set"),
        ("--gui", "nonsense", "needs a display"),
        ("--rviz", "", "apt install ros-$ROS_DISTRO-robot-state-publisher"),
        ("--click", "", "goes with --rviz"),
    ],
)
def test_a_viewer_that_cannot_open_is_refused_at_once(monkeypatch, capsys, option, screen, words):
    monkeypatch.setenv("DISPLAY", screen)
    monkeypatch.setenv("AMENT_PREFIX_PATH", "")
    assert main(["up", "sim", option]) == 2 and words in capsys.readouterr().err


def test_a_click_reaches_a_real_arm_only_if_asked_and_never_an_evaluation(rviz):
    def clicks(graph, **more):
        options = Options(policy="p.npz", report="r.json", gui=True, rviz=True, **more)
        nodes = processes(graph, options)
        assert all(
            os.access(Path(__file__).parents[2] / "scripts" / n.executable, os.X_OK) for n in nodes
        )
        return [node.executable for node in nodes if node.parameters.get("clicks")]

    assert clicks("sim") == clicks("hil") == ["window_node", "rviz_node"]
    assert clicks("hardware") == clicks("evaluate") == []
    assert clicks("hardware", click=True) == ["rviz_node"]
    assert processes("hardware", Options("p", report="r", rviz=True, click=True))[0].parameters[
        "real_clicks"
    ]
    with pytest.raises(InputError, match="no evaluation"):
        clicks("evaluate", click=True)


@pytest.mark.skipif(not shutil.which("xdotool"), reason="xdotool is not installed")
def test_the_arm_goes_to_where_its_window_is_clicked(display):
    environment, pixel = os.environ | {"DISPLAY": display}, (520, 250)

    def color(x, y):
        return np.array(ImageGrab.grab((x, y, x + 1, y + 1), xdisplay=display), int)[0, 0]

    def is_blue(x, y):
        return np.diff(color(x, y)).min() > 20

    def click():
        command = f"xdotool mousemove {pixel[0]} {pixel[1]} click 1"
        subprocess.run(command.split(), env=environment, check=True)

    with Probe() as probe:
        statuses = probe.collect(DiagnosticStatus, "goal_status")
        up = probe.spawn([*UP, probe.namespace, "--gui"], env=environment)
        probe.until(lambda: is_blue(480, 400))  # the upper arm, through the camera that was set
        probe.until(lambda: statuses, click, every=1)
        probe.until(lambda: statuses[-1].name == "reached")
        probe.until(lambda: np.diff(color(*pixel)) @ [1, -1] > 80)  # the green of a reached goal
        assert not is_blue(480, 400)
        up.send_signal(signal.SIGINT)
        assert up.wait(PATIENCE) == 0
    assert "Traceback" not in up.output and "thread" not in up.output


def balls(message):
    return {m.ns: m for m in message.markers if m.type == Marker.SPHERE and m.action == Marker.ADD}


def test_rviz_gets_the_arm_and_its_goal_and_a_click_sets_one(rviz):
    with Probe() as probe:
        markers = probe.collect(MarkerArray, "markers", LATCHED)
        goals = probe.collect(PointStamped, "goal")
        up = probe.spawn([*UP, probe.namespace, "--rviz"])
        probe.until(lambda: markers and all(note.exists() for note in rviz))
        publisher, viewer = (json.loads(note.read_text()) for note in rviz)
        assert '<joint name="elbow"' in publisher["robot_description"]
        assert publisher["tf"] == viewer["tf"] == f"{probe.namespace}/tf"
        assert viewer["node"] == "rviz2"
        layout = viewer["layout"]["Visualization Manager"]
        frame = layout["Global Options"]["Fixed Frame"]
        corners = np.array([(p.x, p.y, p.z) for p in markers[-1].markers[0].points])
        assert np.linalg.norm(corners, axis=1).max() == pytest.approx(1) and not corners[:, 2].any()

        clicks = probe.publisher(PointStamped, layout["Tools"][-1]["Topic"])

        def click(x, y, z, frame=frame):
            clicks.publish(PointStamped(header=Header(frame_id=frame), point=Point(x=x, y=y, z=z)))

        probe.until(lambda: "off the arm's plane" in up.output, lambda: click(0.4, 0.4, 0.5))
        probe.until(lambda: "fixed frame" in up.output, lambda: click(0.4, 0.4, 0.0, "map"))
        assert not goals
        probe.until(lambda: balls(markers[-1]), lambda: click(0.4, 0.3, 0.02))
        assert balls(markers[-1])["goal"].pose.position == Point(x=0.4, y=0.3, z=0.0)
        probe.until(lambda: balls(markers[-1])["goal"].color.g > 0.5)
        probe.until(lambda: len(balls(markers[-1])) == 2, lambda: click(1.5, 0.0, 0.0))

        os.kill(viewer["pid"], signal.SIGKILL)
        probe.until(lambda: "rviz_node has stopped" in up.output)
        assert up.poll() is None and not Path("/proc", str(publisher["pid"])).exists()


def test_rviz_node_sends_no_goal_unasked_nor_for_an_old_click_or_a_real_arm():
    with Probe() as probe:
        markers = probe.collect(MarkerArray, "markers", LATCHED)
        node = probe.start("rviz_node", start=False)
        probe.until(lambda: markers and "showing" in node.output)
        assert not probe.node.count_publishers("goal") + probe.node.count_subscribers(
            "clicked_point"
        )
        node.stop()

        goals, click = probe.collect(PointStamped, "goal"), PointStamped(point=Point(x=0.5))
        node = probe.start("rviz_node", start=False, clicks=True)
        clicks = probe.publisher(PointStamped, "clicked_point")
        probe.until(lambda: goals, lambda: clicks.publish(click))
        node.send_signal(signal.SIGSTOP)
        clicks.publish(PointStamped(point=Point(x=0.6)))
        probe.spin(0.7)
        node.send_signal(signal.SIGCONT)
        probe.until(lambda: "it is old" in node.output)
        assert {goal.point.x for goal in goals} == {0.5}

        place = {"namespace": probe.namespace, "context": probe.context}
        hardware = rclpy.create_node("hardware", **place)
        probe.until(lambda: "a real one" in node.output, lambda: clicks.publish(click))
        hardware.destroy_node()

"""The examples of docs/tasks.md as files, and tasks for what they leave out."""

import re
import shlex
from pathlib import Path

PAGE = (Path(__file__).parents[1] / "docs" / "tasks.md").read_text()
COMMANDS = {
    (words[0], Path(words[words.index("--import") + 1]).stem): words
    for words in map(shlex.split, re.findall(r"^sim2arm (.*)", PAGE, re.MULTILINE))
}

TOW = '''
import numpy as np
import sim2arm


class Float:
    """It closes a share of its gap to the tip in each period."""

    def __init__(self, count):
        self.state = np.zeros((count, 3))
        self.share = np.zeros((count, 1))

    def reset(self, rows, episodes):
        self.state[rows] = 0.0
        self.share[rows] = episodes["share"]

    def step(self, simulator):
        self.state += self.share * (simulator.tip() - self.state)


@sim2arm.register_task("tow")
class Tow(sim2arm.Task):
    requests = (sim2arm.Request("tow", "towed"),)
    draws = {"share": (1,)}
    figures = (sim2arm.Figure("lag", "Lag", is_hazard=True),)

    def draw(self, random, episodes):
        episodes["share"] = random.uniform(0.1, 0.2, (len(episodes), 1))

    def make_object(self, count):
        return Float(count)

    def reward(self, step):
        return -np.linalg.norm(step.object - step.goal, axis=1)

    def assess(self, trace, scores):
        scores["lag"] = np.linalg.norm(trace.object - trace.tip, axis=-1)[-1]
        scores["success"] = True


class Grab(sim2arm.Sequencer):
    def start(self, topic, rows, point):
        super().start(topic, rows, point)
        if topic == "haul":
            self.closed[rows] = True

    def update(self):
        return {} if self.closed[0] else super().update()  # so that `haul` never ends


@sim2arm.register_task("haul")
class Haul(sim2arm.Task):
    requests = (sim2arm.Request("look", "seen"), sim2arm.Request("haul", "hauled"))
    sequencer = Grab
'''


def write_examples(folder):
    """Each block that begins with a comment that names its file, and tow.py."""
    for text, name in re.findall(r"```\w+\n(# (\S+)\n.*?)```", PAGE, re.DOTALL):
        (folder / name).write_text(text)
    (folder / "tow.py").write_text(TOW)
    return folder

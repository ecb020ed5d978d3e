"""An experiment as YAML for people to read and edit, with a comment on each line."""

import io
from typing import Any

import numpy as np
from ruamel.yaml import YAML

from sim2arm.arm.parameters import PARAMETERS

_SECTIONS = {
    "randomization": "Drawn anew at each reset. `factor` multiplies the URDF's value.",
    "test": "The shift that `evaluate` tests. What is not listed is drawn as in training.",
}
_KEYS = {
    "arm.tip": "the link that goes to the goal",
    "arm.tip_offset": "m, in the second joint's child link",
    "arm.torque_limit": "N m",
    "arm.speed_limit": "rad/s",
    "task.rate": "Hz",
    "task.steps": "control periods in an episode",
    "task.substeps": "physics steps in a control period",
    "task.tolerance": "m",
    "task.start": "rad, a range for each joint; `record` swings through it",
    "task.goal_radius": "m from the first axis",
    "task.goal_bearing": "rad from the first link at zero, about the first axis",
    "task.speed_share": "of the speed limits that a policy may use",
    "task.holding_share": "of the torque limit that holding a goal may take",
    "task.torque_scale": "N m that a policy may add to holding the arm up",
    "evaluate.analyses": "episodes are long; remove this line for the whole, slower report",
}
_COMMENT_COLUMN = 44


def experiment_text(tree: dict[str, Any], title: str) -> str:
    """The sections of `tree`, one key a line, under the comment `title`."""
    lines = [f"# {line}" for line in title.splitlines()]
    for section, content in tree.items():
        lines += ["", f"# {_SECTIONS[section]}"] if section in _SECTIONS else [""]
        lines.append(f"{section}:" if content else f"{section}: {{}}")
        for key, value in content.items():
            line = f"  {key}: {_inline(value)}"
            comment = _KEYS.get(f"{section}.{key}", "")
            if section in _SECTIONS and "factor" not in line:
                comment = PARAMETERS[key].unit
            lines.append(f"{line:{_COMMENT_COLUMN}}  # {comment}" if comment else line)
    return "\n".join(lines) + "\n"


def rounded(value: Any, digits: int = 3) -> Any:
    """A number, or nested sequences of them, as plain floats with few significant digits."""
    if np.ndim(value):
        return [rounded(each, digits) for each in value]
    return float(f"{value:.{digits}g}") + 0.0


def _inline(value: Any) -> str:
    yaml = YAML(typ="safe", pure=True)
    text = io.StringIO()
    yaml.default_flow_style = True
    yaml.width = 10**6
    yaml.representer.sort_base_mapping_type_on_output = False
    yaml.dump(value, text)
    return text.getvalue().removesuffix("...\n").strip()

"""Make the README's arm.gif from episodes of the shipped policies: `python docs/animate.py`.

The episodes are the first of the test distribution, in PyBullet, and play in real time.
"""

from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from sim2arm import load_policy
from sim2arm.evaluation.rollouts.episodes import draw_episodes
from sim2arm.evaluation.rollouts.rollout import run_batch
from sim2arm.files import SHARE
from sim2arm.sim.bullet.scene import Scene
from sim2arm.sim.engines import make_simulator
from sim2arm.tasks.episode import EpisodeLoop

SIZE = 320  # pixels
CAPTION = 44  # pixels
FRAME = 0.04  # s
DURATION = 12.0  # s
LINGER = 0.6  # s of holding, after which an episode is cut
FONT = ImageFont.load_default(15)


def film(name: str, title: str) -> list[Image.Image]:
    """One episode after another, each on a newly drawn arm."""
    policy = load_policy(SHARE / "policies" / f"{name}.npz")
    task = policy.task
    scene = Scene(policy.arm)
    simulator = make_simulator(policy.experiment, "pybullet")
    frames = []
    for episode in draw_episodes(task, policy.experiment.test_domain, 20, seed=0)[:, None]:
        steps = []

        def watch(loop: EpisodeLoop, steps: list = steps) -> None:
            error = np.linalg.norm(loop.simulator.tip()[0] - loop.true_goal[0])
            is_done = error <= task.tolerance and not loop.sequencer.busy[0]
            steps.append((loop.simulator.state[0, :2].copy(), task.marks(loop, 0), error, is_done))

        run_batch(policy, simulator, episode, task, watch)
        held = 0.0
        payload = episode["parameters"]["payload"][0]
        for position, marks, error, is_done in steps[:: round(FRAME / task.period)]:
            scene.show(position, marks)
            note = f"unknown payload {payload:.2f} kg, error {1000 * error:3.0f} mm"
            frames.append(panel(scene, title, note))
            held = held + FRAME if is_done else 0.0
            if held >= LINGER or len(frames) * FRAME >= DURATION:
                break
        if len(frames) * FRAME >= DURATION:
            break
    return frames


def panel(scene: Scene, title: str, note: str) -> Image.Image:
    """The scene, drawn large and reduced to smooth its edges, above its caption."""
    image = Image.new("RGB", (SIZE, SIZE + CAPTION), "white")
    image.paste(Image.fromarray(scene.image(2 * SIZE)).reduce(2))
    ImageDraw.Draw(image).text((20, SIZE), f"{title}\n{note}", "#444", FONT)
    return image


if __name__ == "__main__":
    films = (
        film("lab_arm", "Reach, seen from above"),
        film("pick_and_place", "Pick and place, under gravity"),
    )
    frames = [Image.fromarray(np.hstack(panels)) for panels in zip(*films, strict=True)]
    palette = Image.fromarray(np.vstack(frames[::10])).quantize(40, Image.Quantize.FASTOCTREE)
    first, *rest = (frame.quantize(palette=palette, dither=Image.Dither.NONE) for frame in frames)
    path = Path(__file__).with_name("arm.gif")
    first.save(
        path, save_all=True, append_images=rest, duration=1000 * FRAME, loop=0, optimize=True
    )
    print(f"{path}: {path.stat().st_size / 1000:.0f} kB")

"""How well `identify` recovers the springs and inertias of the shipped arms, made compliant."""

import math
import sys
import time
from itertools import product
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from compliant_logs import as_log, swing

from sim2arm import load_experiment
from sim2arm.identification.fit.fitting import fit_logs
from sim2arm.identification.fit.prediction import Model

ROTOR_SHARE = 0.1  # of each link's inertia


def main() -> None:
    print("arm, link on its spring: fitted / true compliance, fitted / true inertia, CPU")
    for name, frequency in product(("lab_arm", "vertical_arm"), (5, 10, 20, 40)):
        experiment = load_experiment(name)
        arm = experiment.nominal_arm
        truth = experiment.training_domain.sample(np.random.default_rng(0), 1)[0]
        truth["motor_gain"] = 1.0
        truth["rotor_inertia"] = 0.0
        links = Model(arm, truth).joint_inertia
        truth["rotor_inertia"] = ROTOR_SHARE * links
        truth["compliance"] = 1 / (links * (math.tau * frequency) ** 2)
        log = as_log(experiment, swing(experiment, truth, 60.0))
        began = time.process_time()
        model = fit_logs(arm, [log]).model
        compliance = (model.parameters["compliance"] / truth["compliance"]).round(2)
        inertia = (model.joint_inertia / Model(arm, truth).joint_inertia).round(3)
        seconds = time.process_time() - began
        print(f"{name}, {frequency} Hz: {compliance}, {inertia}, {seconds:.0f} s", flush=True)


if __name__ == "__main__":
    main()

"""What a training run writes. Commands need the names before they have loaded torch."""

RUN_FILES = POLICY_FILE, CHECKPOINT_FILE, CURVES_FOLDER = "policy.npz", "checkpoint.npz", "curves"

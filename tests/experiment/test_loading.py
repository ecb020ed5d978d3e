import pytest

from sim2arm import InputError, load_experiment
from sim2arm.experiment import with_overrides
from sim2arm.files import SHARE


@pytest.fixture
def load(tmp_path):
    def load_text(text, *overrides):
        path = tmp_path / "mine.yaml"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return load_experiment(path, overrides)

    return load_text


@pytest.mark.parametrize("name", [path.stem for path in (SHARE / "config").glob("*.yaml")])
def test_each_shipped_experiment_loads_by_name_and_survives_a_dump(name):
    experiment = load_experiment(name)
    again = with_overrides(experiment, [f"train.seed={experiment.train.seed}"])
    assert again.model_dump() == experiment.model_dump()


def test_a_file_without_an_arm_builds_on_the_lab_arm(load):
    experiment = load("test:\n  mass: {uniform: [2, 3]}\n")
    assert experiment.test_domain.low["mass"].tolist() == [2, 2]
    assert experiment.test_domain.low["delay"] == 0.035


def test_a_file_with_an_arm_stands_alone_and_finds_its_urdf_beside_it(load, tmp_path):
    (tmp_path / "arm.urdf").write_text(load_experiment().arm.urdf)
    assert not load("arm: {urdf: arm.urdf}").training_domain.varied.any()


def test_set_changes_one_key():
    experiment = load_experiment(None, ["test.delay=0.2", "test.damping.uniform=[0.1, 0.2]"])
    assert experiment.test_domain.low["delay"] == experiment.test_domain.high["delay"] == 0.2
    assert experiment.training_domain.high["delay"] == 0.03
    assert experiment.test_domain.high["damping"] == pytest.approx(0.2)
    kept_factor = load_experiment(None, ["randomization.damping.uniform=[1, 2]"])
    assert kept_factor.training_domain.high["damping"] == pytest.approx(0.1)


@pytest.mark.parametrize(
    "text",
    [
        "test: {position_noise: 2e-3}\ntask: {rate: 60}",
        "\ufefftest:\r\n  position_noise: 0.002\r\n\r\ntask:\r\n  rate: 60.0\r\n",
        "# Title\n---\nTest: {Position-Noise: '0.002'}\nTASK: {rate: 60}\ngate:\n",
        "test: {position_noise: .002}\ntask: {rate: 60}".encode("utf-16"),
    ],
)
def test_files_as_people_save_them(load, text):
    experiment = load(text)
    assert experiment.test_domain.low["position_noise"].tolist() == [0.002, 0.002]
    assert experiment.task.rate == 60


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("trian: {seed: 1}", "Did you mean 'train'"),
        ("train: {sed: 1}", "Did you mean 'seed'"),
        ("train: {method: bdrr}", r"train\.method.*bdrr"),
        ("task: {rate: .nan}", r"task\.rate.*finite"),
        ("task: {goal: [2, 0, 0]}", "unreachable"),
        ("task: {goal_radius: [0.3, 1.2]}", "unreachable"),
        ("test: {delay: 0.1}\ntest: {mass: 1}", "duplicate key|given twice"),
        ("arm: {urdf: missing.urdf}", r"missing\.urdf"),
        ("extends: mine.yaml", "loops"),
        ("task: [", "line"),
        ("", "not an experiment"),
        ("a: " + "[" * 1000, "nested"),
        ("#" * 100_000, "limit"),
        ("a: !!python/object/apply:os.getcwd []", "not valid YAML"),
    ],
    ids=lambda value: value[:24],
)
def test_a_bad_file_is_refused_by_its_cause(load, text, cause):
    with pytest.raises(InputError, match=cause):
        load(text)


@pytest.mark.parametrize("line", ["updates:5", "- updates: 5"])
def test_a_later_setting_does_not_hide_a_mistyped_section(tmp_path, line):
    (tmp_path / "base.yaml").write_text(f"train:\n  {line}\n")
    (tmp_path / "more.yaml").write_text("extends: base.yaml\ntrain: {seed: 1}\n")
    for source, overrides in (("base.yaml", ["train.seed=1"]), ("more.yaml", [])):
        with pytest.raises(InputError, match="a space after the colon"):
            load_experiment(tmp_path / source, overrides)

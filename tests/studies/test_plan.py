import pytest

from sim2arm.cli.main import main
from sim2arm.errors import InputError
from sim2arm.files import SHARE
from sim2arm.learning.studies.plan import load_study

BASE = "task: pendulum\ndomains: {mass: [1, 2], length: [0.5, 1.5]}\n"


def load(tmp_path, text, *arguments, encoding="utf-8", **options):
    (tmp_path / "study.yaml").write_bytes(text.encode(encoding))
    return load_study(tmp_path / "study.yaml", *arguments, **options)


def keys(study):
    return {row.name: [job.key for jobs in row.jobs.values() for job in jobs] for row in study.rows}


@pytest.mark.parametrize(
    "path",
    sorted(path for path in SHARE.glob("config/studies/*") if path.stem != "classroom"),
    ids=lambda p: p.stem,
)
def test_a_shipped_study_has_the_papers_grid_and_test(path):
    for row in load_study(path.stem, only=["udr", "bdr"]).rows:
        domains, unseen = row.settings.domains, row.settings.unseen
        assert [len(values) for values in domains.values()] == [5, 5]
        assert row.settings.episodes == 100
        assert not any(set(unseen[name]) & set(domains[name]) for name in unseen)


def test_rows_are_methods_by_settings_by_seeds(tmp_path):
    more = """seeds: 2
variants:
  - {name: deep, set: {train: {actor: [8, 8]}, train.actor: [8, 8, 8]}}
  - {name: each, methods: specialist, seeds: 1}
"""
    study = load(tmp_path, BASE + more, ["train.gamma=0.5"])
    assert {row.name: list(row.jobs) for row in study.rows} == {
        "udr": [0, 1],
        "bdr": [0, 1],
        "udr/other_seeds": [1000, 1001],
        "udr/deep": [0, 1],
        "bdr/deep": [0, 1],
        "specialist/each": [0],
    }
    train = study.rows[4].jobs[1][0].settings.train
    assert (train.method, train.seed, train.actor, train.gamma) == ("bdr", 1, (8, 8, 8), 0.5)
    own = [tuple(job.settings.domains.values()) for job in study.rows[5].jobs[0]]
    assert own == [((1,), (0.5,)), ((1,), (1.5,)), ((2,), (0.5,)), ((2,), (1.5,))]
    assert len({key for row in keys(study).values() for key in row}) == 14
    chosen = load(tmp_path, BASE + more, only=["BDR/deep"], seeds=3)
    assert [(row.name, len(row.jobs)) for row in chosen.rows] == [("bdr/deep", 3)]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_study_as_people_type_it_has_the_same_runs(tmp_path, encoding):
    typed = "Task: Pendulum\r\n\r\nDomains:\r\n  Mass: [2.0, 1]\r\n  length: [5e-1, 1.5]\r\n"
    typed += "methods: UDR, bdr\r\ntrain:\r\n"
    assert keys(load(tmp_path, typed, encoding=encoding)) == keys(load(tmp_path, BASE))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (BASE + "seed: 3", "seeds"),
        (BASE + "methods: [adr]", "adr needs adr_returns"),
        (BASE + "methods: [sac]", "methods.0"),
        (BASE + "methods: []", "no methods"),
        (BASE + "train: {seed: 4}", "`methods` and `seeds` set"),
        (BASE + "nominal: {mass: 3}", "does not list"),
        (BASE + "unseen: {mass: [3]}", "unseen gives no values for length"),
        (BASE + "variants: [{name: a}, {name: A}]", "two rows are named udr/a"),
        (BASE + "variants: [{name: ../a}]", "variants.0.name"),
        (BASE + "variants: [{name: a, set: {train.gama: 1}}]", "row udr/a: train: .*gamma"),
        (
            BASE + "seeds: 1000\nmethods: [udr, bdr, specialist]\nvariants: [{name: a}]",
            "10,000 runs",
        ),
        ("task: pendulum\ndomains: {mass: [0], length: 1}", "mass must be above 0"),
        ("task: pendulum\ndomains: {mass: [1], lenght: 1}", "length"),
        ("task: pendulum\ndomains: {mass: [0,5, 1,5], length: 1}", "mass lists 5 twice"),
        (f"task: walker\ndomains: {{gravity: &a {[*range(1, 99)]}, friction: *a}}", "limit"),
        ("task: 'this:Env-v0'\ndomains: {g: 1}", "runs no code"),
        ("extends: study.yaml", "loops"),
        ("extends: pendulm", "pendulum"),
        ("just words", "not a study"),
    ],
)
def test_a_bad_study_names_the_cause(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        load(tmp_path, text)


@pytest.mark.parametrize(
    ("task", "cause"),
    [
        ("Nothing-v0\ndomains: {g: 1}", "--import"),
        ("Pendulum-v1\ndomains: {gravity: 1}", "unexpected keyword argument 'gravity'"),
        ("MountainCar-v0\ndomains: {goal_velocity: 0}", "must be a bounded Box"),
    ],
)
def test_a_task_that_cannot_run_is_refused_before_any_run(tmp_path, capsys, task, cause):
    (tmp_path / "study.yaml").write_text(f"task: {task}")
    assert main(["compare", str(tmp_path / "study.yaml"), "--out", str(tmp_path / "out")]) == 2
    assert cause in capsys.readouterr().err
    assert not (tmp_path / "out").exists()

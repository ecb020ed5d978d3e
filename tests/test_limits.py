"""Files that are too large, too deep or not text are refused by their cause, before they unpack."""

import io
import struct
import tracemalloc
import zipfile
from xml.etree.ElementTree import canonicalize

import pytest

from sim2arm import archive, load_experiment
from sim2arm.arm.xacro_file import import_urdf
from sim2arm.cli.main import main
from sim2arm.files import SHARE

LAB = (SHARE / "urdf" / "lab_arm.urdf").read_text()
LAB = LAB[LAB.index("<robot") :]
HEADER = "time,pos1,pos2,vel1,vel2,tau1,tau2\n"
COMMANDS = {"yaml": ["train"], "csv": ["identify", "lab_arm"], "npz": ["evaluate"]}


def tripled(first, form):
    lines = (f"a{k + 1}: &a{k + 1} " + form % f"*a{k}, *a{k}, *a{k}" for k in range(8))
    return "\n".join([f"a0: &a0 {first}", *lines])


def xacro(body):
    return LAB.replace("<link", f"{body}<link", 1).replace(
        "<robot", '<robot xmlns:xacro="http://www.ros.org/wiki/xacro"'
    )


def zipped(method, size, claimed=None, members=0):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", method, compresslevel=1) as file:
        for number in range(members):
            file.writestr(str(number), "")
        file.writestr("header.npy", bytes(size))
    content = bytearray(buffer.getvalue())
    if claimed:
        struct.pack_into("<I", content, content.rindex(b"PK\1\2") + 24, claimed)
    return bytes(content)


ENTITIES = "".join(f'<!ENTITY a{k + 1} "{f"&a{k};" * 10}">' for k in range(9))
DOUBLING = '<xacro:if value="${n}"><xacro:m n="${n - 1}"/><xacro:m n="${n - 1}"/></xacro:if>'
FILES = {
    "aliases.yaml": (lambda: tripled([1] * 100, "[%s]"), "10,000 values"),
    "merges.yaml": (lambda: tripled(dict.fromkeys(range(50), 1), "{<<: [%s]}"), "10,000 values"),
    "own_alias.yaml": (lambda: "a: &a [*a, *a]", "10,000 values"),
    "no_break.yaml": (lambda: "task:\n  steps: 9\n  rate:\xa060\n  history: 1", "no-break space"),
    "latin.yaml": (lambda: "# größer\ntask: {}".encode("latin-1"), "not text in UTF-8"),
    "comma.yaml": (lambda: "test:\n  delay: 0,02", "0,02"),
    "entities.urdf": (lambda: f'<!DOCTYPE r [<!ENTITY a0 "x">{ENTITIES}]><r>&a9;</r>', "entity"),
    "deep.urdf": (lambda: "<robot>" + "<a>" * 600_000, "32 levels"),
    "wide.urdf": (lambda: "<robot>" + "<a/>" * 400_000, "30,000 elements"),
    "latin.urdf": (lambda: f"<!-- größer -->{LAB}".encode("latin-1"), "save the file as UTF-8"),
    "comma.urdf": (lambda: LAB.replace('damping="0.05"', 'damping="0,05"'), 'damping="0,05"'),
    "self.xacro": (lambda: xacro('<xacro:include filename="self.xacro"/>'), "itself"),
    "doubling.xacro": (
        lambda: xacro(
            f'<xacro:macro name="m" params="n">{DOUBLING}</xacro:macro><xacro:m n="50"/>'
        ),
        "limit of 0.5 s",
    ),
    "power.xacro": (lambda: xacro('<link name="${9 ** 9 ** 9}"/>'), "limit of 0.5 s"),
    "utf16.xacro": (lambda: xacro("").encode("utf-16"), "as UTF-8"),
    "utf16.csv": (lambda: HEADER.encode("utf-16"), "UTF-16"),
    "one_line.csv": (lambda: HEADER + "1," * 2_000_000, "a line over the limit"),
    "rows.csv": (lambda: HEADER + "\n" * 23_000_000, "20,000,000 rows"),
    "columns.csv": (lambda: (",".join(f"c{k}" for k in range(3000)) + "\n") * 50, "no column"),
    "commas.csv": (lambda: HEADER + "0,005,-1,25,0,5,0,1,0,2,0,3,0,4\n" * 99, "inside its numbers"),
    "gigabytes.npz": (lambda: zipped(zipfile.ZIP_DEFLATED, 9, 4 * 10**9), "unpacks to more"),
    "bzip2.npz": (lambda: zipped(zipfile.ZIP_BZIP2, 10**6, 100), "compressed by a method"),
    "members.npz": (lambda: zipped(zipfile.ZIP_STORED, 9, members=10_001), "10,000 arrays"),
    "header.npz": (lambda: zipped(zipfile.ZIP_DEFLATED, 9 * 10**6), "header is over the limit"),
}


def command_for(path, content):
    """Write the file, and return the arguments of a command that reads it."""
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return [*COMMANDS.get(path.suffix[1:], ["init"]), str(path)]


@pytest.mark.parametrize("name", FILES)
def test_the_command_refuses_it_by_its_cause(name, tmp_path, capsys):
    make, cause = FILES[name]
    assert main([*command_for(tmp_path / name, make()), "--out", str(tmp_path / "out")]) == 2
    message = capsys.readouterr().err
    assert cause in message and len(message) < 1000
    assert not (tmp_path / "out").exists()


def test_an_archive_that_understates_its_size_is_not_unpacked():
    content = zipped(zipfile.ZIP_DEFLATED, 30_000_000, claimed=100)
    tracemalloc.start()
    with pytest.raises(ValueError, match="damaged"):
        archive.unpack(content, "policy", 1, 10**6)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 3_000_000


def test_aliases_within_the_limit_work(tmp_path):
    (tmp_path / "a.yaml").write_text("test: {friction: &a {uniform: [0, 0.2]}, damping: *a}")
    assert load_experiment(tmp_path / "a.yaml").test_domain.high["damping"].tolist() == [0.2, 0.2]


@pytest.mark.parametrize(
    ("name", "encoding"),
    [("arm.urdf", "utf-8-sig"), ("arm.urdf", "utf-16"), ("arm.xacro", "utf-8-sig")],
)
def test_a_urdf_as_windows_saves_it_is_the_same(tmp_path, name, encoding):
    (tmp_path / name).write_bytes(LAB.replace("\n", "\r\n").encode(encoding))
    clean = import_urdf(SHARE / "urdf" / "lab_arm.urdf")
    assert canonicalize(import_urdf(tmp_path / name)) == canonicalize(clean)

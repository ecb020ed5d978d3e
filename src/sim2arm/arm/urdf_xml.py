"""A URDF's XML: parsed within stated limits, and reduced to what refers to no other file."""

from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element
from xml.parsers import expat

from sim2arm.errors import InputError
from sim2arm.files import read_limited

MAX_URDF_BYTES = 2_000_000
MAX_DEPTH = 32
MAX_ELEMENTS = 30_000


def read_urdf(path: Path) -> str:
    """Return the URDF at `path` as XML that refers to no other file."""
    return self_contained(read_limited(path, "URDF", MAX_URDF_BYTES))


def is_xacro(content: bytes) -> bool:
    """Whether the XML has macros or expressions that xacro must expand first."""
    return _needs_xacro(parse_xml(content))


def parse_xml(content: bytes | str) -> Element:
    """The <robot> element. Limits are checked while parsing, so a file cannot unpack first."""
    # Without namespaces, as ROS and the simulators read it: many files use undeclared prefixes.
    parser = expat.ParserCreate()
    builder = ElementTree.TreeBuilder()
    depth = count = 0

    def start(tag: str, attributes: dict[str, str]) -> None:
        nonlocal depth, count
        depth = depth + 1
        count = count + 1
        if depth > MAX_DEPTH:
            raise InputError(f"the URDF is nested more than {MAX_DEPTH} levels deep")
        if count > MAX_ELEMENTS:
            raise InputError(f"the URDF is over the limit of {MAX_ELEMENTS:,} elements")
        builder.start(tag, attributes)

    def end(tag: str) -> None:
        nonlocal depth
        depth -= 1
        builder.end(tag)

    def entity(name: str, *_: object) -> None:
        raise InputError(f"the URDF declares the XML entity {name!r:.80}: write its value in place")

    parser.StartElementHandler = start
    parser.EndElementHandler = end
    parser.CharacterDataHandler = builder.data
    parser.EntityDeclHandler = entity
    parser.buffer_text = parser.specified_attributes = True
    try:
        parser.Parse(content.lstrip(), True)
    except InputError:
        raise
    except (expat.ExpatError, LookupError, ValueError) as error:
        advice = ". If that is a letter with an accent, save the file as UTF-8"
        advice *= "invalid token" in str(error)
        raise InputError(f"the URDF is not valid XML: {error}{advice}") from error
    robot = builder.close()
    prefix = robot.tag[: robot.tag.rfind(":") + 1]
    for element in robot.iter():
        element.tag = element.tag.removeprefix(prefix)
    if robot.tag != "robot":
        raise InputError(f"a URDF starts with <robot>, and this file starts with <{robot.tag:.80}>")
    return robot


def _needs_xacro(robot: Element) -> bool:
    texts = (text for part in robot.iterfind("joint//*") for text in part.attrib.values())
    return any(part.tag.startswith("xacro:") for part in robot.iter()) or any(
        "${" in text for text in texts
    )


def self_contained(content: bytes) -> str:
    """The URDF's links, joints and plain shapes, without meshes or other tools' extensions."""
    robot = parse_xml(content)
    if _needs_xacro(robot):
        # Expanding it evaluates expressions, which loading an experiment must never do.
        raise InputError("the URDF is a xacro file: `sim2arm init` expands it")
    robot[:] = [element for element in robot if element.tag in ("link", "joint", "material")]
    for parent in list(robot.iter()):
        parent.attrib = {k: v for k, v in parent.items() if ":" not in k and k != "xmlns"}
        parent[:] = [
            child
            for child in parent
            if ":" not in child.tag
            and child.tag not in ("collision", "texture")
            and child.find("geometry/mesh") is None
        ]
    # Drake's URDFs weld their base to a `world` link that they never declare.
    world = "[@link='world']"
    if robot.find(f"joint/parent{world}") is not None and "world" not in by_name(robot, "link"):
        robot.insert(0, Element("link", name="world"))
    ElementTree.indent(robot)
    return ElementTree.tostring(robot, encoding="unicode")


def by_name(robot: Element, tag: str) -> dict[str, Element]:
    """The robot's links or joints, each of which needs a name of its own."""
    elements: dict[str, Element] = {}
    for element in robot.findall(tag):
        name = element.get("name")
        if not name:
            raise InputError(f"the URDF has a <{tag}> without a name")
        if elements.setdefault(name, element) is not element:
            raise InputError(f"the URDF has two {tag}s named {name!r}")
    return elements

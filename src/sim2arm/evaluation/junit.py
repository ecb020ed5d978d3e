"""The gate as a test result, for a user's CI."""

from xml.etree import ElementTree

from sim2arm.tasks.gate import Verdict


def junit(verdicts: dict[str, Verdict], causes: list[str]) -> bytes:
    """JUnit XML with a test case for the gate on each distribution."""
    failures = sum(not verdict.passed for verdict in verdicts.values())
    counts = {"tests": str(len(verdicts)), "failures": str(failures), "errors": "0"}
    root = ElementTree.Element("testsuites", counts)
    suite = ElementTree.SubElement(root, "testsuite", counts, name="sim2arm")
    for name, verdict in verdicts.items():
        case = ElementTree.SubElement(suite, "testcase", classname="sim2arm.gate", name=name)
        if not verdict.passed:
            failure = ElementTree.SubElement(case, "failure", message="; ".join(verdict.reasons))
            failure.text = "\n".join([*verdict.reasons, *causes])
        measured = f"{verdict.successes} of {verdict.episodes} episodes succeeded"
        ElementTree.SubElement(case, "system-out").text = measured
    ElementTree.indent(root)
    return ElementTree.tostring(root, "utf-8", xml_declaration=True)

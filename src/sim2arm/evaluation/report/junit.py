"""The gate as a test result, for a user's CI."""

from xml.etree import ElementTree

from sim2arm.evaluation.verdict.evidence import Evidence
from sim2arm.tasks.gate import Verdict


def junit(
    verdicts: dict[str, Verdict], causes: list[str], evidence: Evidence | None = None
) -> bytes:
    """JUnit XML with a case for each distribution and, with `evidence`, for the rest of a GO."""
    reasons = {name: list(verdict.reasons) for name, verdict in verdicts.items()}
    measured = {name: _successes(verdict) for name, verdict in verdicts.items()}
    if evidence:
        reasons |= {"worst_arm": evidence.arm_reasons, "limits": evidence.limit_reasons}
        measured["worst_arm"] = _successes(evidence.worst_arm_verdict)
        measured["limits"] = evidence.limit_words
    failures = sum(map(bool, reasons.values()))
    counts = {"tests": str(len(reasons)), "failures": str(failures), "errors": "0"}
    root = ElementTree.Element("testsuites", counts)
    suite = ElementTree.SubElement(root, "testsuite", counts, name="sim2arm")
    for name, why in reasons.items():
        case = ElementTree.SubElement(suite, "testcase", classname="sim2arm.gate", name=name)
        if why:
            failure = ElementTree.SubElement(case, "failure", message="; ".join(why))
            failure.text = "\n".join([*why, *causes] if name in verdicts else why)
        ElementTree.SubElement(case, "system-out").text = measured[name]
    ElementTree.indent(root)
    return ElementTree.tostring(root, "utf-8", xml_declaration=True)


def _successes(verdict: Verdict) -> str:
    return f"{verdict.successes} of {verdict.episodes} episodes succeeded"

"""junit.xml, as GitLab and Jenkins read it: one test for each finding."""

from collections import Counter
from xml.etree import ElementTree

from gate.core.escape import visible
from gate.core.result import CheckResult, Result
from gate.report.story import story

_ELEMENTS = {"fail": "failure", "error": "error", "skipped": "skipped"}
_MOST_TESTS = 50_000  # GitLab refuses very large reports; the most urgent come first


def junit(result: Result) -> bytes:
    checks = [CheckResult(check="gate", status="error", message=problem) for problem in result.problems]
    told = story(result)
    checks += [*told.breaches, *told.others][:_MOST_TESTS]
    statuses = Counter(check.status for check in checks)
    counts = {
        "tests": len(checks),
        "failures": statuses["fail"],
        "errors": statuses["error"],
        "skipped": statuses["skipped"],
    }
    root = ElementTree.Element("testsuites")
    suite = ElementTree.SubElement(
        root, "testsuite", {"name": "residual-gate"} | {k: str(n) for k, n in counts.items()}
    )
    seen: Counter[str] = Counter()
    for check in checks:
        name, message = visible(check.label), visible(check.message)
        seen[name] += 1  # GitLab keeps only the first test of a name
        name += f" (rule {seen[name]})" if seen[name] > 1 else ""
        case = ElementTree.SubElement(suite, "testcase", classname=f"gate.{check.check}", name=name, time="0")
        if check.status in _ELEMENTS:
            ElementTree.SubElement(case, _ELEMENTS[check.status], message=message).text = message
        else:  # neither reader has a warning status
            ElementTree.SubElement(case, "system-out").text = f"{check.status}: {message}"
    remarks = [*told.also_hurt, *told.causes, *result.notes]
    ElementTree.SubElement(suite, "system-out").text = "\n".join(map(visible, remarks))
    ElementTree.indent(root)
    written: bytes = ElementTree.tostring(root, encoding="utf-8", xml_declaration=True)
    return written

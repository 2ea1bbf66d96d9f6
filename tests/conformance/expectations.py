"""Holds the results of a conformance run to unsupported.toml."""

import re
from pathlib import Path

import tomllib

RULES = tomllib.loads(Path(__file__).with_name("unsupported.toml").read_text())["rule"]


def surprises(results, driver, profile, rules=RULES):
    """Each result that is not the expected one, in words."""
    names = {profile} if profile == "own" else {profile, "imitated"}
    rules = [
        rule
        for rule in rules
        if driver in rule.get("drivers", [driver]) and names & set(rule.get("profiles", names))
    ]

    for result in results:
        case, verdict, message = result["case"], result["result"], result["message"]
        listed = [rule for rule in rules if re.search(rule.get("case", ""), case)]
        if verdict == "failed":
            yield f"failed: {message}\n  {result.get('command', case)}"
        elif verdict == "passed" and any("message" not in rule for rule in listed):
            yield f"passed, but unsupported.toml lists it: {case}"
        elif verdict == "unsupported" and not any(
            re.search(rule.get("message", ""), message) for rule in listed
        ):
            yield f"unsupported ({message}), and unsupported.toml does not list it: {case}"

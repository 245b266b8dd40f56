"""`rayserve-infra rules`."""

import argparse

from rayserve_infra.checks.rules import FAMILIES


def run(_: argparse.Namespace) -> int:
    print("# Rules\n\nPrinted by `rayserve-infra rules`. All but those marked * can be [silenced](checks.md).")
    for title, rules in FAMILIES.items():
        print(f"\n## {title}\n\n| Rule | Severity | Finds |\n|---|---|---|")
        for name, rule in rules.items():
            print(f"| `{name}`{'' if rule.can_be_silenced else ' *'} | {rule.severity} | {rule.finds} |")
    return 0

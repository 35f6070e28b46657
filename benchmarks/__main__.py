"""Run benchmarks, and rewrite their tables in docs/performance.md."""

import argparse
from pathlib import Path

from benchmarks.cases import CASES
from benchmarks.pages import markdown_table, replace_section

PAGE = Path(__file__).parents[1] / "docs" / "performance.md"


def table(results):
    ours = results[0]

    def shown(value, digits=0, relative_to=None):
        if value is None:
            return ""
        ratio = f" ({value / relative_to:.2f}x)" if relative_to and value != relative_to else ""
        return f"{value:,.{digits}f}{ratio}"

    def lead(result):
        both = ours.ess_per_second and result.ess_per_second and not result.tool.startswith("occzoo")
        return f"{ours.ess_per_second / result.ess_per_second:,.1f}x" if both else ""

    return markdown_table(
        {
            "Tool": result.tool + (f" ({result.note})" if result.note else ""),
            "CPU s to answer": shown(result.usage.cpu, 1, ours.usage.cpu),
            "Least ESS": shown(result.least_ess),
            "R-hat": shown(result.worst_r_hat, 3),
            "Least ESS per sampling CPU s": shown(result.ess_per_second, 1),
            "occzoo's lead": lead(result),
            "Peak MB": shown(result.usage.peak_mb),
        }
        for result in results
    )


parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
parser.add_argument("cases", nargs="*", choices=list(CASES), help="all of them, if none is named")
for name in parser.parse_args().cases or CASES:
    results = CASES[name]()
    text = f"### {CASES[name].__doc__}\n\n{results if isinstance(results, str) else table(results)}"
    print(text, end="\n\n")
    if not isinstance(results, str):
        print("Wall seconds:", *(f"{result.tool} {result.usage.wall:.1f};" for result in results), end="\n\n")
    replace_section(PAGE, name, text)

"""Bias, coverage and the verdict, from the surveys' records."""

from collections import Counter
from statistics import fmean, median
from typing import NamedTuple

from benchmarks.pages import markdown_table

LEAST_COVERAGE = 0.85
LEAST_OVERALL_COVERAGE = 0.90
MOST_IDLE_BIAS = 0.10


class Scored(NamedTuple):
    truth: float
    bias: float
    coverage: float


def scored(quantity, records):
    """A survey without a fit counts as not covered."""
    scores = [record["scores"][quantity.name] for record in records if record["scores"]]
    if not scores:
        return Scored(float("nan"), float("nan"), 0)
    return Scored(
        fmean(score["truth"] for score in scores),
        fmean(score["estimate"] - score["truth"] for score in scores),
        sum(score["lower"] <= score["truth"] <= score["upper"] for score in scores) / len(records),
    )


def share_warned(records, words):
    return fmean(any(words in message for message in record["warnings"]) for record in records)


def sampling(records):
    """Short chains often pass an R-hat of 1.01 by chance, so the share past 1.05 is given too."""
    return (
        f"{share_warned(records, 'diverge'):.0%} warned of divergences and {share_warned(records, 'R-hat'):.0%} of "
        f"R-hat, which passed 1.05 in {fmean(record.get('r_hat', 1) > 1.05 for record in records):.0%}"
    )


def unfitted(records):
    return {kind: sum(kind in record for record in records) for kind in ("refused", "failed")}


def shortfalls(row, records):
    """Each way in which this row misses the study's bar."""
    if not row.identifiable and (said := share_warned(records, row.says)) <= 0.5:
        yield f"only {said:.0%} of fits say {row.says!r}"
    for quantity in row.quantities:
        _, bias, coverage = scored(quantity, records)
        if row.identifiable and coverage < LEAST_COVERAGE:
            yield f"{quantity.name} is covered in {coverage:.0%}"
        if row.idle and quantity.name == "mean occupancy" and not abs(bias) < MOST_IDLE_BIAS:
            yield f"{quantity.name} has a bias of {bias:+.2f}"


def _figures(quantity, records):
    truth, bias, coverage = scored(quantity, records)
    return {
        "Quantity": quantity.name + " (median)" * quantity.skewed,
        "Truth": f"{truth:z.3f}" if 0 < abs(truth) < 0.2 else f"{truth:z.2f}",
        "Bias": f"{bias:+z.3f}" if 0 < abs(truth) < 0.2 else f"{bias:+z.2f}",
        "Covered": f"{coverage:.0%}",
    }


def _lines(row, records):
    """A line a quantity. The first also has what belongs to the whole row."""
    lost = "".join(f"; {count} {kind}" for kind, count in unfitted(records).items() if count)
    before = {"Case": row.name + " †" * (not row.identifiable), "Design": f"{row.plan}{lost}"}
    after = {"Warned": f"{share_warned(records, row.says):.0%}"}
    for quantity in row.quantities:
        yield before | _figures(quantity, records) | after
        before, after = dict.fromkeys(before, ""), dict.fromkeys(after, "")


def progress_lines(row, records):
    seconds = [record["seconds"] for record in records]
    yield f"{row.name}: {sum(seconds):.1f} CPU s, median {median(seconds):.2f} a survey"
    yield f"    {share_warned(records, row.says):.0%} said {row.says!r}; {sampling(records)}"
    for quantity in row.quantities:
        yield "    {Quantity}: truth {Truth}, bias {Bias}, covered {Covered}".format(
            **_figures(quantity, records)
        )
    for kind in unfitted(records):
        errors = Counter(record[kind].splitlines()[-1] for record in records if kind in record)
        yield from (f"    {count} {kind}: {error}" for error, count in errors.items())
    yield from (f"    MISSED: {shortfall}" for shortfall in shortfalls(row, records))


def report(results):
    """The Markdown, and whether the study passes."""
    every = [record for _, records in results for record in records]
    coverages = [(row, scored(each, records).coverage) for row, records in results for each in row.quantities]
    overall = fmean(coverage for _, coverage in coverages)
    least = min((coverage for row, coverage in coverages if row.identifiable), default=None)
    lost = unfitted(every)
    missed = [f"{row.name}: {each}" for row, records in results for each in shortfalls(row, records)]
    if overall < LEAST_OVERALL_COVERAGE:
        missed.append(f"overall coverage is under {LEAST_OVERALL_COVERAGE:.0%}")
    summary = (
        f"Over {len(results)} cases and {len(coverages)} quantities, the intervals cover **{overall:.1%}** of truths"
        + ("." if least is None else f"; the least in an identifiable case is {least:.0%}.")
        + f" Of {len(every):,} fits, {lost['refused']} were refused and {lost['failed']} failed; {sampling(every)}."
        + f" They took {sum(record['seconds'] for record in every) / 60:.0f} CPU minutes."
    )
    paragraphs = [
        markdown_table(line for row, records in results for line in _lines(row, records)),
        summary,
        " ".join(f"† {row.name}: {row.reason}." for row, _ in results if not row.identifiable),
        "\n".join(f"- **Missed.** {each}." for each in missed),
    ]
    return "\n\n".join(filter(None, paragraphs)), not missed

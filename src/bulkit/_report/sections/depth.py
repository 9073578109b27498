"""How much was measured in each sample: library sizes, detected genes and the spread of the values."""

from collections.abc import Iterator

import numpy as np

from bulkit import get
from bulkit._provenance import LOG_BASES
from bulkit._report import charts
from bulkit._report.parts import Chart, Finding
from bulkit._report.sections.samples import MOST_EXPLAINED, per_sample
from bulkit._report.study import ReportedStudy
from bulkit._report.wording import agreeing, percent, subject
from bulkit.stats.sample_quality import FEW_READS
from bulkit.stats.spread import column_quantiles

_GENES_FOR_QUANTILES = 5000


def depth(study: ReportedStudy) -> Iterator[Finding]:
    """Name the samples with few reads or few genes; for values that are not counts, compare their distributions."""
    if (qc := study.qc) is None:
        return
    sizes, detected = qc["library_size"], qc["detected_genes"]
    counts, poor = sizes.notna().any(), np.flatnonzero(qc["few_reads"] | qc["few_genes"])
    finding = Finding("Depth" if counts else "Values", "good", "", named=[study.samples[row] for row in poor])
    if counts:
        finding.sentence = "No library is much smaller than the rest."
        finding.details.append(
            f"Libraries hold {sizes.min():,.0f} to {sizes.max():,.0f} counts; the median is {sizes.median():,.0f}."
        )
        spec = per_sample(study, "bar", sizes, "Library size", "{:,.0f}", FEW_READS * sizes.median())
        finding.charts.append(
            Chart("library sizes", "Counts per sample. The dashed line is a quarter of the median.", spec)
        )
    else:
        _compare_distributions(finding, study)
    span = f"{detected.min():,} to {detected.max():,}" if detected.nunique() > 1 else f"{detected.max():,}"
    finding.details.append(f"{span} genes {'are detected' if counts else 'have a usable value'} in a sample.")
    if len(poor):
        lacking = " or ".join(word for word in ("reads", "genes") if qc[f"few_{word}"].any())
        finding.level = "warn"
        finding.sentence = (
            f"{subject(finding.named)} {agreeing(len(poor), 'has', 'have')} far fewer {lacking} than the rest."
        )
        finding.details += [
            f"{subject([study.samples[row]])} has "
            + (f"{percent(sizes.iloc[row] / max(1, sizes.median()))} of the median library and " if counts else "")
            + f"{percent(detected.iloc[row] / max(1, detected.median()))} of the median number of genes."
            for row in poor[:MOST_EXPLAINED]
        ]
    yield finding


def _compare_distributions(finding: Finding, study: ReportedStudy) -> None:
    finding.sentence = "No sample lacks many more genes than the rest."
    if (shown := study.values) is None:
        return
    n_genes = study.adata.n_vars
    values = shown.of_genes(np.arange(0, n_genes, max(1, n_genes // _GENES_FOR_QUANTILES)))
    quantiles = column_quantiles(values.T, [0.05, 0.25, 0.5, 0.75, 0.95])
    low, high = np.nanmin(quantiles[2]), np.nanmax(quantiles[2])
    finding.sentence = "The samples' overall levels are alike."
    base = 2 if shown.logs else LOG_BASES.get(get.scale(study.adata))
    medians = f"The samples' medians run from {low:.3g} to {high:.3g}"
    if base is None:
        finding.level, finding.sentence = "info", f"{medians}."
    else:
        finding.details.append(f"{medians} ({shown.label}).")
    if base is not None and (high - low) * np.log2(base) > 1:
        finding.level, finding.sentence = "info", "The samples' overall levels differ more than twofold."
        finding.details.append(
            "Unless you expect that, normalize them: `--normalize quantile`, or `bk.pp.quantile_normalize` in Python."
        )
    spec = per_sample(study, "scatter", quantiles[2], "Median", "{:.3g}", None)
    width = max(0.3, min(10, 300 / len(study.samples)))
    bars = []
    for code, trace in enumerate(spec["data"]):
        own = quantiles[:, study.groups.codes == code]
        for (first, last), thickness in (((0, 4), min(1, width)), ((1, 3), width)):
            ends = np.column_stack([own[first], own[last], own[0] * np.nan])
            line = {"color": trace["marker"]["color"], "width": thickness}
            bars.append({"x": np.repeat(trace["x"], 3).tolist(), "y": charts.numbers(ends.ravel()), "line": line})
            bars[-1] |= {"mode": "lines", "hoverinfo": "skip", "showlegend": False, "opacity": 0.55}
        trace["marker"]["size"] = max(3, min(9, width + 1))
    spec["data"] = bars + spec["data"]
    spec["layout"]["yaxis"] = charts.titled(shown.label)
    finding.charts.append(
        Chart("distributions", "Each sample's median, middle half, and 5th to 95th percentile.", spec)
    )

"""What the file holds, its compressed parts included."""

import base64
import gzip
import json
import re

import numpy as np
import pandas as pd
import pytest
from studies import counts, explore, with_every_result

import bulkit as bk
from bulkit._provenance import History
from bulkit._report import gene_search, write_report
from bulkit._report.code import python_code
from bulkit._report.sections import genes


class Written:
    def __init__(self, adata, path, **options):
        self.findings = write_report(adata, path, title="Study", **options)
        html = path.read_text(encoding="utf-8")
        parts = dict(re.findall(r'gzip" id="(data|numbers)">([^<]*)', html))
        self.json, self.numbers = (gzip.decompress(base64.b64decode(part)) for part in parts.values())
        self.data, self.text = json.loads(self.json), html.partition("<script")[0] + self.json.decode()

    def unpacked(self, stand_in):
        start, length, width = stand_in["packed"]
        planes = np.frombuffer(self.numbers, np.uint8, length * width, start).reshape(width, length)
        return np.pad(planes, ((0, 8 - width), (0, 0))).T.copy().view(">f8").ravel().astype(float)

    def table(self, name):
        (table,) = (table for table in self.data["tables"] if table["name"].startswith(name))
        return pd.DataFrame({column["heading"]: self._values(column) for column in table["columns"]})

    def _values(self, column):
        if column["style"] == "text":
            return column["values"]
        values, names = self.unpacked(column["values"]), self.data["genes"]["labels"] or self.data["genes"]["ids"]
        if column["numeric"]:
            return values
        named = np.array(self.data["samples"] if column["style"] == "samples" else names)[values.astype(int)]
        if "starts" not in column:
            return named
        return [list(part) for part in np.split(named, self.unpacked(column["starts"]).astype(int)[1:-1])]


@pytest.fixture
def written(tmp_path):
    return lambda adata, **options: Written(adata, tmp_path / "report.html", **options)


@pytest.fixture(scope="module")
def study():
    return with_every_result()


def test_each_contrast_is_counted_and_listed_whole(study, written):
    page = written(study)
    sentences = [finding.sentence for finding in page.findings if finding.topic == "Genes"]
    called = (bk.get.differential_expression(study, "drug")["padj"] < 0.05).sum()
    assert sentences[0] == f"{called} genes differ between “treated” and “control”."
    assert sentences[1].endswith("in the joint test “places”.")
    for name in ("drug", "places", "west"):
        table, expected = page.table(name), bk.get.differential_expression(study, name)
        assert table["Gene"].tolist() == expected["symbol"].tolist()
        np.testing.assert_allclose(table["Adjusted p"], expected["padj"], rtol=1e-5)
        assert ("log₂ fold change" in table) == (name != "places")
    values = page.unpacked(page.data["genes"]["values"]).reshape(-1, study.n_obs)
    np.testing.assert_allclose(values, study.X.T, rtol=1e-3)


def test_deseq2_gives_dispersions_and_the_reasons_for_missing_p_values(written):
    adata = counts(8, 600)
    adata.X[:, 0], adata.X[0, 1] = 0, 1e6
    bk.tl.differential_expression(adata, "~ condition", method="deseq2")
    bk.tl.camera(adata, {"some": list(adata.var_names[:40])}, "condition")
    page = written(adata)
    table, (finding,) = page.table("condition").set_index("Gene"), [f for f in page.findings if f.topic == "Genes"]
    assert adata.var_names[0] not in table.index
    assert table.loc[adata.var_names[1], "Note"] == "outlier"
    assert "a count that is an outlier, and so no p-value" in " ".join(finding.details)
    assert table["Dispersion"].notna().all()
    assert finding.charts[-1].name == "dispersions condition: treated against control"


def test_the_histogram_leaves_out_the_genes_with_too_few_reads_to_adjust(written):
    adata = counts(8, 3000)
    adata.X[:, 1500:] = np.random.default_rng(0).poisson(0.4, (8, 1500))
    bk.tl.differential_expression(adata, "~ condition", method="deseq2")
    table = bk.get.differential_expression(adata)
    (chart,) = (chart for found in written(adata).findings for chart in found.charts if "p-values" in chart.name)
    assert sum(chart.spec["data"][0]["y"]) == table["padj"].count() < table["pvalue"].count()
    assert chart.caption.endswith("are left out.")


def test_sets_and_biclusters_list_all_members_strongest_first(study, written):
    page, scores = written(study), bk.get.differential_expression(study, "drug").set_index("symbol")["score"]
    for test in ("gsea", "camera"):
        members = page.table(test).set_index("Set")["All members"]
        assert members["falling"] == scores.nsmallest(40).index.tolist()
        assert members["rising"][:20] == scores.nlargest(20).index.tolist()
    assert ";".join(page.table("gsea")["Leading edge"][0]) == bk.get.gsea(study)["leading_edge"].iloc[0]
    assert sorted(page.table("enrichment")["Genes in the overlap"][0]) == bk.get.enrichment(study)["genes"].iloc[
        0
    ].split(";")
    best = page.table("biclusters").iloc[0]
    assert sorted(best["Its genes"]) == sorted(bk.get.bicluster_genes(study, gene_symbols="symbol"))
    assert best["Its samples"] == bk.get.bicluster_samples(study)


def test_the_code_gives_the_contrasts_again(study):
    call = re.search(r"bk.tl.differential_expression\(.*?\n\)", python_code(History.load(study), "", 0, {}), re.DOTALL)[
        0
    ]
    assert "bk.cond(site='west') - 0.5 * bk.cond(site='north')" in call
    exec(call, {"bk": bk, "adata": (again := study.copy())})
    for name in ("drug", "places", "west"):
        pd.testing.assert_frame_equal(*(bk.get.differential_expression(adata, name) for adata in (again, study)))


def test_a_large_study_says_what_the_page_carries(study, written, monkeypatch):
    monkeypatch.setattr(gene_search, "_MOST_VALUES", 12 * 90)
    monkeypatch.setattr(genes, "_ROWS", 3 * 50)
    page = written(study)
    assert "expression values of the 90 of 600 genes that rank highest" in page.text
    assert "Not among the first 50 genes" in page.text
    carried = study.var_names[page.unpacked(page.data["genes"]["carried"]).astype(int)]
    assert bk.get.differential_expression(study, "west").index[:25].isin(carried).all()


def test_dropped_and_renamed_samples_and_sliced_genes_are_not_named(study, written):
    gone = bk.get.gsea(study)["leading_edge"].iloc[0].split(";")[0]
    study = study.copy()
    bk.tl.enrich(study, {"short": [gone, "Sym1"]}, [gone, "Sym2"], background="all", key_added="short")
    bk.tl.vote_genes(study, [gone, "Sym1"], method="cheng_church", n=1, sweep={"delta": [0.3]}, genes="all")
    kept = (study.var["symbol"] != gone).to_numpy()
    for samples in (slice(None), slice(1, None)):
        adata = study[samples, kept].copy()
        adata.obs_names = [f"person{number}" for number in range(adata.n_obs)]
        text = written(adata).text
        assert not re.findall(rf"sample\d\d|\b{gone}\b|{study.var_names[~kept][0]}", text)
        assert "person3" in text


def test_values_that_could_give_away_a_dropped_sample_need_keep_stale(written):
    adata = counts()
    adata.X = np.log2(adata.X + 1.5)
    bk.pp.zscore(adata)
    bk.tl.pca(adata)
    page, stale = written(adata[1:]), written(adata[1:], keep_stale=True)
    assert "values" not in page.data["genes"]
    assert "Each chart of the values is left out" in page.text
    assert "The table of loadings is left out" in page.text
    assert "values" in stale.data["genes"]
    assert len(stale.table("loadings"))


def test_counts_stand_in_for_values_that_could_give_away_a_dropped_sample(written):
    bk.pp.remove_batch(adata := explore(counts()), "batch", keep="condition")
    page = written(adata[1:])
    values = page.unpacked(page.data["genes"]["values"]).reshape(-1, 11)
    np.testing.assert_allclose(values, explore(counts()).X[1:].T, rtol=1e-3)


def test_three_contrasts_of_20000_genes_can_be_mailed(tmp_path):
    adata = counts(24, 20_000)
    adata.X = np.log2(adata.X + np.random.default_rng(0).uniform(1, 2, adata.shape))
    adata.var["symbol"], adata.obs["site"] = [f"Sym{number}" for number in range(20_000)], list("abcd" * 6)
    bk.tl.pca(adata)
    bk.tl.differential_expression(adata, "~ site", {level: ("site", level, "a") for level in "bcd"})
    assert len(Written(adata, tmp_path / "report.html").table("d:")) == 20_000
    assert (tmp_path / "report.html").stat().st_size < 8e6


def test_scores_of_sets_have_no_fold_changes_and_the_code_goes_on_with_them(written):
    bk.pp.cpm(adata := counts(12, 400))
    bk.pp.log2(adata)
    scores = bk.tl.gsva(adata, {f"set {i}": adata.var_names[i : i + 20] for i in range(0, 400, 20)})
    bk.tl.differential_expression(scores, "~ condition")
    page = written(scores)
    expected = bk.get.differential_expression(scores)["log2fc"]
    np.testing.assert_allclose(page.table("condition")["Difference"], expected, rtol=1e-5)
    assert not any("of these change" in detail for finding in page.findings for detail in finding.details)
    assert "adata = bk.tl.gsva(" in python_code(History.load(scores), "", 0, {})


def test_members_are_found_in_another_case(written):
    adata = counts(8, 200)
    adata.var["symbol"] = [f"Trp{number}" for number in range(200)]
    bk.tl.enrich(adata, {"human": ["TRP1", "TRP2", "TRP30", "OTHER"]}, adata.var_names[:10], background="all")
    members = written(adata).table("enrichment").iloc[0]
    assert sorted(members["All members"]) == ["Trp1", "Trp2", "Trp30"]
    assert sorted(members["Genes in the overlap"]) == ["Trp1", "Trp2"]

import numpy as np
import pandas as pd
import pytest

import bulkit as bk

pytestmark = pytest.mark.real

SALMON, SERIES = "formats/salmon/geuvadis", "formats/geo_series_matrix"
# The file, its companions, genes, samples, and the sum where R gave one.
STUDIES = [
    ("airway/airway_rawcounts.csv", {"samples": "airway/airway_metadata.csv"}, 64102, 8, 175_516_423),
    ("pasilla/pasilla_gene_counts.tsv", {"samples": "pasilla/pasilla_sample_annotation.csv"}, 14599, 7, None),
    ("gse60450/GSE60450_Lactation-GenewiseCounts.txt", {"samples": "gse60450/targets.txt"}, 27179, 12, 269_027_617),
    ("prostate/GDS2545_108.csv.gz", {"samples": "prostate/samples.csv"}, 12558, 108, None),
    ("golub/ALL_AML_grow.test.orig.txt", {"samples": "golub/idclass.test.txt"}, 7129, 34, None),
    ("missing_values/brauer2007_messy.csv", {}, 5536, 36, None),
    ("formats/geo_gds/GDS507.soft.gz", {"platform": "formats/geo_gpl/GPL97.annot.gz"}, 22645, 17, 291_802_678.5),
    ("formats/geo_gds/GDS1099.soft.gz", {}, 7312, 15, 166_225_294.2),
    ("formats/geo_gds/GDS100.soft.txt.gz", {}, 5764, 8, None),
    (f"{SERIES}/GSE20986_series_matrix.txt.gz", {}, 54675, 12, 2_870_357.20183),
    (f"{SERIES}/gse201926_raw_counts.tsv.gz", {"samples": f"{SERIES}/gse201926_series_matrix.txt.gz"}, 39376, 12, None),
    ("formats/gct_cls/Leukemia_hgu95av2.gct", {"samples": "formats/gct_cls/Leukemia.cls"}, 12564, 48, 805_640_589.2),
    ("formats/gct_cls/test_p100.gct", {}, 96, 96, None),
    ("formats/htseq/sartools", {"samples": "formats/htseq/sartools/target.txt"}, 8217, 4, None),
    ("formats/htseq/multiqc", {}, 49768, 2, None),
    ("formats/star/multiqc", {}, 57773, 1, None),
    ("formats/featurecounts/airway_subset.txt", {}, 20, 8, None),
    (SALMON, {"tx2gene": f"{SALMON}/tx2gene.csv"}, 25343, 2, 48_184_565.166),
    ("formats/rsem/geuvadis", {}, 25343, 2, None),
    ("formats/nfcore/salmon.merged.gene_counts.tsv", {}, 63140, 6, None),
    (
        "formats/r_write_table/SRP029880.raw_counts.tsv",
        {"samples": "formats/r_write_table/SRP029880.colData.tsv"},
        19719,
        10,
        None,
    ),
    ("formats/excel/annotated/raw_counts.xlsx", {"samples": "formats/excel/annotated/metadata.xlsx"}, 58302, 12, None),
    ("formats/excel/mirna_htt/count_matrix.xlsx", {}, 1470, 33, None),
    ("formats/r_objects/GSE27112-GPL6103.rda", {}, 20, 5, None),
    ("formats/r_objects/GSE60450_preprocessing.Rdata", {}, 15804, 12, None),
    ("formats/r_objects/UHR_HBR_dds.rds", {}, 449, 6, 764_537),
    ("formats/r_objects/pickrell.rda", {}, 52580, 69, None),
    ("formats/r_objects/salmon.merged.gene_counts.rds", {}, 63140, 6, None),
    ("formats/h5ad/anndata_v0.7.8.h5ad", {}, 20, 30, None),
]


@pytest.mark.parametrize(("path", "companions", "genes", "samples", "total"), STUDIES, ids=[row[0] for row in STUDIES])
def test_reads_and_can_be_shared(real_data, tmp_path, path, companions, genes, samples, total):
    adata = bk.read(real_data / path, **{option: real_data / file for option, file in companions.items()})

    assert adata.shape == (samples, genes)
    if total is not None:
        assert np.nansum(adata.X) == pytest.approx(total, rel=1e-11)
    bk.write(adata, tmp_path / "study.h5ad")


def test_raw_golub_gives_the_published_table(real_data):
    raw = bk.read(real_data / "golub/ALL_AML_grow.train.orig.txt", samples=real_data / "golub/idclass.train.txt")
    published = pd.read_csv(real_data / "golub/ALL_AML_gr.thr.train.csv", index_col=0)

    assert (raw.to_df().T.clip(20, 16000).loc[published.index, published.columns] == published).all(axis=None)
    assert raw.obs.loc[["27", "28"], "Class"].tolist() == ["ALL", "AML"]


@pytest.mark.parametrize(("genes", "samples"), [(8, 12), (8, 1), (2000, 1), (2000, 2), (2000, 3)])
def test_lengths_beside_highly_expressed_genes(real_data, tmp_path, genes, samples):
    table = pd.read_csv(real_data / "gse60450/GSE60450_Lactation-GenewiseCounts.txt", sep="\t", index_col=0)
    high = table[table.iloc[:, 1:].mean(axis=1) > 500].iloc[:, : 1 + samples]
    for seed in range(8):
        panel = high.sample(genes, random_state=seed)
        panel.to_csv(tmp_path / "panel.tsv", sep="\t")
        adata = bk.read(tmp_path / "panel.tsv")
        np.testing.assert_array_equal(adata.X, panel.iloc[:, 1:].T)
        np.testing.assert_array_equal(adata.var["Length"], panel["Length"])


def test_matrices_without_ids(real_data):
    with pytest.warns(bk.BulkitWarning, match="numbered"):
        yeast, lymphoma = (bk.read(real_data / f"biclustering/{name}.matrix") for name in ("yeast", "lymphoma"))
    assert (yeast.shape, lymphoma.shape) == ((17, 2884), (96, 4026))


@pytest.mark.filterwarnings("ignore::bulkit.BulkitWarning")
def test_headers_of_classes(real_data):
    paths = sorted((real_data / "biclustering/cancer").iterdir())
    for path in paths:
        table = pd.read_csv(path, sep="\t", header=None, dtype=str)
        adata = bk.read(path)
        assert adata.obs["class"].tolist() == table.iloc[0, 1:].tolist()
        assert (table.iloc[1:, 1:].to_numpy(float).T == adata.X).all()
    assert len(paths) == 8


def test_a_file_without_a_matrix_shows_the_way(real_data):
    with pytest.raises(bk.InputError, match="no values"):
        bk.read(real_data / "formats/geo_series_matrix/GSE52778_series_matrix.txt")


def test_hallmarks(real_data):
    assert len(bk.read_gene_sets(real_data / "genesets/h.all.v7.0.symbols.gmt")) == 50

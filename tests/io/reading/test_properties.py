"""Seeded round trips in random dialects, and damaged files."""

import csv
import gzip
import io
import random
import warnings

import anndata as ad
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import bulkit as bk

ODD_IDS = ["NA", "001", "1e5", "a,b", "x;y", "A1BG|1", 'say "hi"', "5' end", "Gené", "two words", "two\nlines", "null"]


def random_study(rng):
    genes, samples = rng.choice([3, 20, 400]), rng.randint(2, 6)
    values = np.random.default_rng(rng.getrandbits(32)).gamma(0.5, 900, (samples, genes))
    values = values.round() if rng.random() < 0.5 else values - 50
    for _ in range(rng.choice([0, 0, 2])):
        values[rng.randrange(samples), rng.randrange(genes)] = np.nan
    ids = [f"g{gene}" for gene in range(genes)]
    for place, odd in zip(rng.sample(range(genes), 2), rng.sample(ODD_IDS, 2), strict=True):
        ids[place] = odd
    return values, ids, [rng.choice(["s{}", "wt {}", "é-{}"]).format(sample) for sample in range(samples)]


def as_saved(rng, values, ids, names):
    separator = rng.choice(",;\t| ")
    decimal, missing = rng.choice(".,"), rng.choice(["NA", "NaN", "null", "#N/A", *([""] if separator != " " else [])])

    def number(value):
        return missing if np.isnan(value) else repr(float(value)).removesuffix(".0").replace(".", decimal)

    corner = rng.choice([["gene"], ["ID"], [], *([[""]] if separator != " " else [])])
    rows = [[*corner, *names], *([gene, *map(number, row)] for gene, row in zip(ids, values.T, strict=True))]
    if rng.random() < 0.3:
        rows = [[*row, "Length" if row is rows[0] else "1000"] for row in rows]
    if rng.random() < 0.3:
        rows.insert(rng.randint(1, len(rows)), [])
    if rng.random() < 0.2 and separator != " ":
        rows = [[*row, ""] if row else row for row in rows]
    text = io.StringIO()
    end = rng.choice(["\n", "\r\n", "\r"])
    text.write(rng.choice(["", "", f"# a remark, with; marks{end}", f"Title{end}{end}"]))
    quoting = rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
    for row in rows:
        line = io.StringIO()
        csv.writer(line, delimiter=separator, quoting=quoting).writerow(row)
        text.write(line.getvalue().removesuffix("\r\n") + end)
    data = text.getvalue().encode(rng.choice(["utf-8", "utf-8-sig", "utf-16", "cp1252"]))
    return gzip.compress(data) if rng.random() < 0.2 else data


@pytest.mark.parametrize("seed", range(150))
def test_random_dialects(file, monkeypatch, seed):
    rng = random.Random(seed)
    monkeypatch.setattr("bulkit.io.text.lines.BLOCK_SIZE", rng.choice([2000, 1 << 20]))
    values, ids, names = random_study(rng)

    adata = bk.read(file(as_saved(rng, values, ids, names)))

    assert (list(adata.obs_names), list(adata.var_names)) == (names, ids)
    assert_array_equal(adata.X, values)


@pytest.mark.parametrize("suffix", [".csv", ".tsv.gz", ".xlsx", ".gct"])
@pytest.mark.parametrize("names", [["-Dox", "+Dox", "'=x"], ["1", "2", "3"]])
def test_exports_read_back(tmp_path, suffix, names):
    ids = [*(odd for odd in ODD_IDS if "\n" not in odd), "=A1", "@x", "'-y", "-1", "#3"]
    values = np.random.default_rng(0).normal(size=(3, len(ids))).round(12)
    values[1, 2] = np.nan
    var = pd.DataFrame(np.ones((len(ids), 9)), ids, list("abcdefghi"))
    bk.write(ad.AnnData(values, pd.DataFrame({"dose": [1, 2, 3]}, names), var), tmp_path / f"out{suffix}")

    adata = bk.read(tmp_path / f"out{suffix}")

    assert (list(adata.obs_names), list(adata.var_names)) == (names, ids)
    assert_array_equal(adata.X, values)


SEEDS = {
    "t.csv": b'Title\n\ngene,note,a,b\ng1,"x, y",1,2.5\ng2,z,3,NA\ng3,,5,6\nTotal,,9,8.5\n',
    "t.txt": b"a b\ng1 1 2\ng2 3 4\n",
    "t.gct": b"#1.3\n2\t2\t1\t1\nid\td\ta\tb\ndose\tna\t1\t2\ng1\tx\t1\t2\ng2\ty\t3\t4\n",
    "t.soft": b"^DATASET = GDS1\n^SUBSET = 1\n!subset_sample_id = GSM1\n!dataset_table_begin\n"
    b"ID_REF\tIDENTIFIER\tGSM1\n1\tx\t5\n!dataset_table_end\n",
    "series.txt": b'!Sample_geo_accession\t"GSM1"\n!Sample_characteristics_ch1\t"a: b"\n'
    b'!series_matrix_table_begin\n"ID_REF"\t"GSM1"\n"p"\t1\n!series_matrix_table_end\n',
    "quant.sf": b"Name\tLength\tEffectiveLength\tTPM\tNumReads\nt1\t9\t5\t1\t2\nt2\t9\t5\t1\t2\n",
    "star.tab": b"N_unmapped\t1\t1\t1\ng1\t9\t9\t0\ng2\t5\t5\t0\n",
    "sheet.csv": b"id,group,age\na,A,1\nb,B,2.5\n",
    "sheet.cls": b"2 2 1\n# A B\n0 1\n",
    "platform.txt": b"ID\tsymbol\ng1\tX\ng2\tY\n",
    "tx2gene.csv": b"tx,gene\nt1,A\nt2,A\n",
    "sets.gmt": b"one\tx\tA\tB\ntwo\tx\tC\n",
}
PIECES = [
    b"",
    b"\n",
    b"\r",
    b"\t",
    b",",
    b";",
    b" ",
    b'"',
    b"#",
    b"\0",
    b"\xff",
    b"9" * 30,
    b"-",
    b"inf",
    "²٣".encode(),
]


def damaged(rng, data):
    for _ in range(rng.randint(1, 4)):
        at = rng.randrange(len(data) + 1)
        data = data[:at] + rng.choice(PIECES) + data[at + rng.choice([0, 0, 1, 1, 4, 12, 999]) :]
    return data


def read_as(name, path, file):
    if name == "sets.gmt":
        return bk.read_gene_sets(path)
    if name == "tx2gene.csv":
        return bk.read(file(SEEDS["quant.sf"], "quant.sf"), tx2gene=path)
    if name.startswith(("sheet", "platform")):
        return bk.read(file(SEEDS["t.txt"]), **{"samples" if name.startswith("sheet") else "platform": path})
    return bk.read(path)


@pytest.mark.parametrize("name", SEEDS)
def test_damage_yields_only_our_errors(file, name):
    rng = random.Random(name)
    read_as(name, file(SEEDS[name], name), file)
    refused = 0
    for _ in range(80):
        try:
            with warnings.catch_warnings(action="ignore", category=bk.BulkitWarning):
                read_as(name, file(damaged(rng, SEEDS[name]), name), file)
        except bk.InputError:
            refused += 1
    assert refused

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import bulkit as bk

CASES = Path(__file__).parents[2] / "cases"


@pytest.fixture
def join(file):
    def read(names, sheet, **options):
        counts = file(f"gene\t{chr(9).join(names)}\ng1" + "".join(f"\t{i}" for i in range(len(names))) + "\n")
        return bk.read(counts, samples=file(sheet, "sheet.csv") if isinstance(sheet, str) else sheet, **options)

    return read


@pytest.mark.parametrize(
    ("names", "ids", "stated"),
    [
        (["a", "b"], ["a", "b"], None),
        (["a", "b"], [" a", "b "], None),
        (["WT1", "KO1"], ["wt1", "ko1"], "letter case"),
        (["X1.a", "b.2"], ["1-a", "b 2"], "as R changes it"),
        (["001", "002"], ["1", "2"], "leading zeros"),
        (["/data/u/a.sorted.bam", "/data/u/b.sorted.bam"], ["a", "b"], "named after their files"),
        (["run/a/accepted_hits.bam", "run/b/accepted_hits.bam"], ["a", "b"], "named after their files"),
        (["a", "b"], ["C:\\x\\a.bam", "C:\\x\\b.bam"], "folders"),
        (["UNT_s1_L001", "UNT_s10_L001"], ["s1", "s10"], "extra words"),
        (["treated1", "untreated1"], ["treated1fb", "untreated1fb"], "common ending"),
    ],
)
def test_joins_by_id_not_position(join, notes, names, ids, stated):
    adata = join(names, f"id,group\n{ids[1]},second\n{ids[0]},first\n")

    assert adata.obs["group"].tolist() == ["first", "second"]
    assert stated in notes.text if stated else "ignoring" not in notes.text
    assert not any("/" in name for name in adata.obs_names)


@pytest.mark.parametrize(
    "sheet",
    [
        "Samples of the study\n\nid,group\nb,B\na,A\n",
        "Exported,today\nid,group\nb,B\n\na,A\n",
        "group\nb,B\na,A\n",
        ",group\nb,B\na,A\n",
        "#SampleID\tgroup\rb\tB\r# redone\ra\tA\r",
        "id group\nb B \na A\n",
        "group;id;\nB;b;\nA;a;\n;;\n",
        '"","id","group"\n"1","b","B"\n"2","a","A"\n',
        pd.DataFrame({"group": ["B", "A"]}, index=["b", "a"]),
        pd.DataFrame({"group": ["B", "A"], "name": ["b", "a"]}),
    ],
)
def test_sheets_as_people_save_them(join, sheet):
    assert join(["a", "b"], sheet).obs["group"].tolist() == ["A", "B"]


def test_column_types(join):
    obs = join(["a", "b"], "id;age;dose;donor;genotype;a/b\na;61;0,5;007;null;x\nb;48;NA;012;none;NA\n").obs

    assert obs["age"].dtype == np.int64
    assert obs["dose"].iloc[0] == 0.5
    assert obs["donor"].tolist() == ["007", "012"]
    assert obs["genotype"].cat.categories.tolist() == ["none", "null"]
    assert obs["a_b"].isna().tolist() == [False, True]


def test_data_frame_keeps_its_types_and_is_not_changed(join):
    sheet = pd.DataFrame({"id": [2, 1], "stage": pd.Categorical(["late", "early"], ["late", "early"]), "ok": True})
    before = sheet.copy()
    obs = join(["1", "2"], sheet).obs

    assert obs["stage"].cat.categories.tolist() == ["late", "early"]
    assert obs.to_dict("list") == {"stage": ["early", "late"], "ok": [True, True]}
    pd.testing.assert_frame_equal(sheet, before)


@pytest.mark.parametrize(
    ("names", "sheet", "message"),
    [
        (["a", "b", "c"], "id,group\na,A\nb,B\n", r"1 only in table.txt \('c'\)"),
        (["a", "b"], "id,group\na,A\nb,B\nc,C\n", r"1 only in column 'id' of sheet.csv \('c'\)"),
        (["a", "b"], "id,group\na,A\nb,B\na,C\n", "Duplicate sample ids in column 'id'"),
        (["a", "b"], "id,group\nx,C\ny,D\n", "never by position"),
        (["1", "2"], pd.DataFrame({"group": ["A", "B", "C"]}), "never by position"),
        (["s-1", "s_1"], "id,group\ns.1,A\ns 1,B\n", "never by position"),
        (["s1_redo", "s2"], "id,group\ns1,A\ns2,B\n", "s1_redo"),
        (["a", "b"], "left,right\na,b\nb,a\n", "--sample-id"),
        (["a", "b"], "id,group\na,A,f\nb,A,m\n", "Add the missing one"),
        (["a", "b", "c"], "a,A\nb,B\nc,C\n", "Add a first row"),
        (["a", "b"], "id,group,sex\na,A,f\nb,B", "Line 3 .* truncated"),
    ],
)
def test_refusals(join, names, sheet, message):
    with pytest.raises(bk.InputError, match=message):
        join(names, sheet)


def test_sheet_with_a_row_per_lane(join):
    adata = bk.read(CASES / "sheet_per_lane/counts.csv", samples=CASES / "sheet_per_lane/samplesheet.csv")
    assert adata.obs.to_dict("list") == {"condition": list("AABB")}
    runs = pd.DataFrame({"run": list("vwxyz"), "name": ["C", "A", "B", "A", "C"], "dose": [3, 1, 2, 1, 3]})
    assert join(["a", "b", "c"], runs).obs["dose"].tolist() == [1, 2, 3]
    with pytest.raises(bk.InputError, match="rows of 'b' differ in 'group'"):
        join(["a", "b"], "id,lane,group\na,1,A\na,2,A\nb,1,B\nb,2,A\n")


def test_sheet_with_a_column_per_sample(join):
    adata = bk.read(CASES / "sheet_transposed/counts.csv", samples=CASES / "sheet_transposed/design.csv")
    assert adata.obs.to_dict("list") == {"genotype": list("AABB"), "treatment": list("xyxy")}
    for sheet in ("sample,b,a\nage,2,1\nsex,f,m\n", pd.DataFrame({"b": [2, "f"], "a": [1, "m"]}, ["age", "sex"])):
        assert join(["a", "b"], sheet).obs.to_dict("list") == {"age": [1, 2], "sex": ["m", "f"]}


@pytest.mark.parametrize(
    ("labels", "classes"),
    [("T T N", "TTN"), ("tum tum norm", "TTN"), ("normal tumor tumor", "NTT"), ("N N T", None), ("a a b", None)],
)
def test_text_labels_of_a_cls_file_never_swap_the_classes(file, labels, classes):
    counts, sheet = file("gene,a,b,c\ng1,1,2,3\n"), file(f"3 2 1\n# tumor normal\n{labels}\n", "classes.cls")
    if classes:
        assert "".join(name[0].upper() for name in bk.read(counts, samples=sheet).obs["class"]) == classes
    else:
        with pytest.raises(bk.InputError, match="ambiguous"):
            bk.read(counts, samples=sheet)


def test_line_break_inside_a_cell_of_a_series_matrix():
    adata = bk.read(CASES / "GSE1_series_matrix.txt")
    assert adata.shape == (3, 9)
    assert adata.obs["description"].tolist() == ["one two", "x", "y"]


def test_options_settle_what_is_refused(join):
    sheet = "id,group\nc,C\nz,Z\na,A\n"
    dropped, kept = (join(["a", "b", "c"], sheet, unmatched=choice) for choice in ("drop", "keep"))

    assert (dropped.X.ravel().tolist(), dropped.obs["group"].cat.categories.tolist()) == ([0, 2], ["A", "C"])
    assert kept.obs["group"].isna().tolist() == [False, True, False]
    assert join(["a", "b"], "left,right\na,b\nb,a\n", sample_id="right").obs["left"].tolist() == ["b", "a"]


def test_likely_typos_are_pointed_out(join):
    with pytest.warns(bk.BulkitWarning, match="'Control', 'control'"):
        join(["a", "b"], "id,group\na,Control\nb,control\n")


def test_one_bad_number_in_a_small_sheet_is_pointed_out(file):
    sheet = file("id,age\na,1\nb,about 2\nc,3\nd,4\n", "sheet.csv")
    with pytest.warns(bk.BulkitWarning, match="'about 2' \\(sample 'b'\\)"):
        bk.read(file("gene,a,b,c,d\ng1,1,2,3,4\n"), samples=sheet)


def test_a_blank_does_not_turn_numbered_batches_into_a_slope(tmp_path, caplog):
    names = [f"s{number}" for number in range(10)]
    reads = np.random.default_rng(0).poisson(50, (30, 10))
    pd.DataFrame(reads, [f"g{number}" for number in range(30)], names).to_csv(tmp_path / "counts.csv")
    sheet = {"batch": ["", *"111222333"], "age": ["", 31, 35, 59, 42, 64, 26, 78, 50, 47], "arm": [*"ab" * 5]}
    pd.DataFrame(sheet, names).to_csv(tmp_path / "sheet.csv", index_label="sample")
    bk.write(bk.read(tmp_path / "counts.csv", samples=tmp_path / "sheet.csv", scale="counts"), tmp_path / "study.h5ad")
    adata = bk.read(tmp_path / "study.h5ad")[1:].copy()
    with pytest.raises(bk.InputError, match="could be labels or a quantity"):
        bk.tl.differential_expression(adata, "~ batch + arm")
    adata.obs["batch"] = adata.obs["batch"].astype(float)
    bk.tl.differential_expression(adata, "~ age + batch + arm")
    assert "residual df. batch is fitted as a slope; C(batch) would make it groups.\n" in caplog.text


def test_numbered_annotation_with_a_blank_can_select(file, caplog):
    genes = file("gene,width,a,b,c,d\n" + "".join(f"g{n},{n % 4 or ''},{n},7,9,{2 * n}\n" for n in range(12)))
    adata = bk.read(genes, samples=file("id,site\na,1\nb,2\nc,3\nd,\n", "sheet.csv"))
    assert adata[:, adata.var["width"] == 1].n_vars == 3
    assert "`adata[(adata.obs['site'] == 1).fillna(False)]`" in caplog.text
    assert adata[(adata.obs["site"] == 1).fillna(False)].n_obs == 1

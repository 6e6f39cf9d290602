"""Ordinary mistakes at live sites give no wrong model, lose no result, and bar no later run."""

import os
import shutil

import pytest

from tests.live.sites import CODEBOOK, JOINED, command, table_of


def edit(file, old, new):
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new))


def test_a_sum_that_loses_a_site_is_not_unmasked(three):
    three.add("w", table_of(18))
    os.remove(three.root / "y/peers/z.peer")
    three.start("w", "x", "y", "z")
    code, row, _ = three.learn("x", "secure-sum")
    assert code == 1
    assert "would be left out" in row["detail"]
    shutil.copy(three.root / "z/z.peer", three.root / "y/peers")
    assert three.learn("x", "secure-sum")[0] == 0


def test_a_list_that_a_site_refused_bars_no_other(three):
    edit(three.root / "z/site.toml", "min_contributors = 2", "min_contributors = 3")
    three.start("x", "y", "z")
    assert three.learn("x", "secure-sum")[0] == 1
    three.add("w", table_of(18))
    three.start("w")
    assert three.learn("x", "secure-sum")[0] == 0


def test_two_sums_do_not_show_a_new_row(three):
    three.start("x", "y", "z")
    assert three.learn("x", "secure-sum")[0] == 0
    (three.root / "z.csv").write_text(table_of(31))
    code, row, model = three.learn("x", "secure-sum")
    assert (code, model) == (1, None)
    assert "z refused: its table is fewer than 3 rows away" in row["detail"]
    (three.root / "z.csv").write_text(table_of(33))
    assert sum(three.learn("x", "secure-sum")[2]["classes"].values()) == 18 + 24 + 33


def test_a_damaged_card_is_not_an_absent_site(three, capsys):
    three.start("x", "y", "z")
    (three.root / "x/peers/z.peer").write_text("cut short")
    assert three.learn("x", "batched")[::2] == (2, None)
    assert "z.peer" in capsys.readouterr().err


def test_a_failed_run_leaves_the_earlier_results(three, capsys):
    three.start("x", "y", "z")
    (file := three.root / "study.toml").write_text("learn.patience_ms = 1000")
    out = three.root / "out"
    assert command("learn", three.root / "x", file, "--out", out) == 0
    before = {path: path.read_bytes() for path in out.rglob("*.*") if path.is_file()}
    assert {out / "runs/0/model.json", out / "report.html"} <= before.keys()
    three.kill("z")
    assert command("learn", three.root / "x", file, "--out", out) == 1
    assert "unchanged" in capsys.readouterr().err
    assert {path: path.read_bytes() for path in out.rglob("*.*") if path.is_file()} == before


@pytest.mark.parametrize(("old", "new"), [(",a\n", ",A\n"), ("red", "Red")])
def test_a_value_that_sites_spell_differently(sites, capsys, old, new):
    for name, table in ("x", table_of(18)), ("y", table_of(18).replace(old, new)):
        sites.add(name, table, ["batched"], '[data]\ntarget = "class"')
    sites.start("x", "y")
    assert sites.learn("x", "batched")[::2] == (2, None)
    assert "differ only in letter case" in capsys.readouterr().err


def test_a_key_that_sites_spell_differently(sites, capsys):
    sites.add("x", "id,class\n" + "k,a\nm,b\n" * 6, ["weighted"], JOINED)
    sites.add("y", "id,shape\n" + "k,p\nM,q\n" * 6, ["weighted"], JOINED)
    sites.start("x", "y")
    assert sites.learn("x", "weighted")[::2] == (2, None)
    assert "'m' in x and 'M' in y" in capsys.readouterr().err


def test_an_experiment_may_declare_less_than_the_codebook_but_vary_only_learning(three, capsys):
    three.start("x", "y", "z")
    assert three.learn("x", "batched", more='[data]\ncategorical = ["colour"]')[0] == 0
    assert three.learn("x", "batched", more=CODEBOOK.replace('"red"', '"pink"'))[0] == 2
    assert three.learn("x", "batched", more="[sweep]\ntopology.latency_ms = [1, 2]")[0] == 2
    assert "topology.latency_ms cannot be varied" in capsys.readouterr().err


def test_secure_product_classifies_only_rows_that_line_up(sites, capsys):
    for name, values in ("x", "pq"), ("y", "uv"):
        rows = "".join(f"k{n},{values[n % 2]},{'ab'[n % 2]}\n" for n in range(20))
        sites.add(name, f"id,{name},class\n{rows}", ["secure-product"], JOINED)
        (sites.root / name / "new.csv").write_text(f"id,{name}\nn1,{values[1]}\nn2,{values[0]}\n")
        edit(sites.root / name / "site.toml", "format =", 'test = "new.csv"\nformat =')
    sites.start("x", "y")
    (truth := sites.root / "truth.csv").write_text("id,class\nn1,b\nn2,a\n")
    code, row, model = sites.learn("x", "secure-product", more='[data]\ntest = "truth.csv"')
    assert (code, row["accuracy"], model) == (0, "1.0", None)

    truth.write_text("id,class\nn2,a\nn1,b\n")
    assert sites.learn("x", "secure-product", more='[data]\ntest = "truth.csv"')[0] == 2
    assert "in the same order" in capsys.readouterr().err
    (sites.root / "y/new.csv").write_text("id,y\nn2,u\nn1,v\n")
    assert sites.learn("x", "secure-product")[0] == 2
    assert "come in another order" in capsys.readouterr().err
    (sites.root / "y/new.csv").write_text("id\nn1\nn2\n")
    assert sites.learn("x", "secure-product")[0] == 1
    assert "test lacks 'y'" in sites.log("y")

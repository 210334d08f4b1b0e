import os
import shutil
import subprocess
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from jupyter_client.manager import run_kernel

import fastml
from fastml import BoostingRegressor, LinearRegressor, Matrix, TreeClassifier, choose_depth, plot

HOSTILE = ["</script><script>a\"b'", "`touch ran` $x^$", "=1+1\n!touch ran"]
X = pd.DataFrame(np.random.default_rng(0).random((60, 2)), columns=HOSTILE[:2])
y = pd.Series(X.to_numpy() @ [2, 3] + 1, name=HOSTILE[2])
MODEL = LinearRegressor(solver="gd").fit(X, y)


def test_the_line_is_the_equation():
    axes = plot.regression(Matrix([[2], [1]]), [[0], [5]], [1, 12]).axes[0]
    assert axes.lines[0].get_xydata()[[0, -1]].tolist() == [[0, 1], [5, 11]]
    assert axes.collections[0].get_offsets().tolist() == [[0, 1], [5, 12]]


def test_names_stay_text_in_images_and_pages(tmp_path):
    plot.regression(MODEL, X, y, tmp_path / "fit.svg")
    assert not [
        node for node in ElementTree.parse(tmp_path / "fit.svg").iter() if "script" in node.tag
    ]
    plot.regression(MODEL, X, y, tmp_path / "fit.html")
    page = (tmp_path / "fit.html").read_text(encoding="utf-8")
    assert "&lt;script&gt;a" in page
    assert "<script>a" not in page
    assert "<script src" not in page


@pytest.mark.parametrize("width", [1, 2])
def test_names_stay_text_in_gnuplot(tmp_path, width):
    columns = X.iloc[:, -width:]
    plot.regression(LinearRegressor().fit(columns, y), columns, y, tmp_path / "fit.gp")
    assert "label '`touch ran` $x^$' noenhanced" in (tmp_path / "fit.gp").read_text()
    if not shutil.which("gnuplot"):
        pytest.skip("needs gnuplot to run the script")
    drawn = subprocess.check_output(["gnuplot", "-e", "set term svg", "fit.gp"], cwd=tmp_path)
    assert b"`touch ran` $x^$" in drawn
    assert not (tmp_path / "ran").exists()


def test_the_loss_curve():
    assert (plot.loss_curve(MODEL).axes[0].lines[0].get_ydata() == MODEL.loss_curve_).all()


def test_pictures_of_a_tree(tmp_path):
    tree = TreeClassifier(groups=[[0, 1]]).fit(X.to_numpy(), X.iloc[:, 0] > X.iloc[:, 1])
    assert plot.tree(tree).axes[0].texts[2].get_text() == "x[0] <= x[1]\n60 rows"
    assert plot.importances(tree, shape=(1, 2)).axes[0].images[0].get_array().tolist() == [
        [0.5, 0.5]
    ]
    assert plot.importances(tree).axes[0].get_yticklabels()[0].get_text() == "x[0] <= x[1]"
    choice = choose_depth(TreeClassifier(), X, y > 3)
    curve = plot.depth_scores({"$^$": choice}, tmp_path / "depth.png").axes[0].lines[0]
    assert (curve.get_ydata() == choice.scores.mean(axis=0)).all()


def test_refusals(tmp_path):
    with pytest.raises(ValueError, match="must end in"):
        plot.regression(MODEL, X, y, tmp_path / "fit.doc")
    with pytest.raises(ValueError, match="one or two attributes"):
        plot.regression(np.ones(4), np.eye(3), [1, 2, 3])


def test_boosting_has_a_loss_curve():
    model = BoostingRegressor(5).fit(X, y)
    errors = [np.mean((stage - y) ** 2) for stage in model.staged_predict(X)]
    assert plot.loss_curve(model, X=X, y=y).axes[0].lines[0].get_ydata() == pytest.approx(errors)
    assert len(plot.loss_curve(model).axes[0].lines[0].get_ydata()) == 5
    model.fit(X, y, X_val=X, y_val=y)
    assert plot.loss_curve(model).axes[0].lines[0].get_ydata() == pytest.approx(errors)


def test_each_picture_shows_once_in_a_notebook(tmp_path):
    cells = {
        "import fastml; tree = fastml.TreeClassifier().fit([[0], [1]], [0, 1])": [],
        f"fastml.plot.tree(tree, {str(tmp_path / 'tree.png')!r})": ["image"],
        "fastml.plot.tree(tree)": ["image"],
        "fastml.plot.tree(tree)\nfastml.plot.importances(tree);": ["image", "image"],
        "import matplotlib.pyplot as plt\nfastml.plot.tree(tree)\nplt.show()": ["image"],
        "tree.rules()": [TreeClassifier().fit([[0], [1]], [0, 1]).rules()],
    }
    shown = []

    def note(message):
        if data := message["content"].get("data"):
            shown.append("image" if "image/png" in data else data["text/plain"])

    with run_kernel(env={**os.environ, "MPLBACKEND": "", "IPYTHONDIR": str(tmp_path)}) as kernel:
        for code, expected in cells.items():
            shown.clear()
            assert kernel.execute_interactive(code, output_hook=note)["content"]["status"] == "ok"
            assert shown == expected, code


def test_a_cut_branch_is_marked_and_a_leaf_is_not():
    tree = fastml.TreeRegressor().fit([[0], [1], [2]], [0, 10, 11])
    boxes = [text.get_text() for text in fastml.plot.tree(tree, depth=1).axes[0].texts]
    assert [box for box in boxes if "(...)" in box] == ["10.5\n2 rows\n(...)"]
    assert "0\n1 rows" in boxes


def test_an_explanation_of_nearly_equal_values():
    line = fastml.LinearRegressor().fit([[0], [1], [2]], [0, 1, 2])
    explained = line.explain([[5.0], [np.nextafter(5, 6)], [5.0]])
    dots = fastml.plot.explanation(explained).axes[0].collections[-1].get_offsets()
    assert dots[:, 0].tolist() == pytest.approx([4, 4, 4])

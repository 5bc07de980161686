"""The library as a step of scikit-learn's and River's pipelines."""

import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from river import compose, preprocessing
from sklearn.base import clone, is_clusterer
from sklearn.decomposition import PCA
from sklearn.exceptions import NotFittedError
from sklearn.metrics import adjusted_rand_score
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

from driftnest.core import MDSC, UIClust

TRUTH = np.arange(1500) % 3
VALUES = np.random.default_rng(0).normal(size=(1500, 4)) + 15 * np.eye(4)[TRUTH]


@pytest.mark.parametrize("kind", [MDSC, UIClust])
def test_a_scikit_learn_pipeline_fits_predicts_and_pickles(kind):
    pipeline = make_pipeline(PCA(2), kind(period=100))
    with pytest.raises(NotFittedError):
        pipeline.predict(VALUES)
    assert adjusted_rand_score(TRUTH, pipeline.fit(VALUES, TRUTH).predict(VALUES)) > 0.97
    twin = pickle.loads(pickle.dumps(pipeline))
    assert twin.predict(VALUES).tolist() == pipeline.predict(VALUES).tolist()
    assert twin[-1].labels_.tolist() == clone(pipeline).fit_predict(VALUES).tolist()
    assert is_clusterer(pipeline)
    assert f"{kind.__name__}(period=100)" in repr(pipeline)


def test_fit_starts_afresh():
    assert UIClust().fit(VALUES[:, :2] + 50).fit(VALUES).to_bytes() == UIClust().fit(VALUES).to_bytes()


def test_a_clone_has_the_settings_and_tuning_but_has_learned_nothing():
    model = UIClust(clusters=3, weight={"x0": 2}).tune({"engine.training.gap": 5})
    blank = model.to_bytes()
    assert clone(model.fit(VALUES)).to_bytes() == blank
    assert UIClust(**model.get_params()).get_params() == model.get_params()


def test_a_grid_search_finds_k():
    grid = {"uiclust__clusters": np.arange(2, 5)}
    search = GridSearchCV(make_pipeline(PCA(2), UIClust()), grid, scoring="adjusted_rand_score", cv=2)
    assert search.fit(VALUES, TRUTH).best_params_ == {"uiclust__clusters": 3}


def test_a_river_pipeline_learns_predicts_and_clones():
    pipeline = compose.Discard("id") | preprocessing.StandardScaler() | UIClust(period="7d")
    points = [{"id": "text", **dict(enumerate(row))} for row in VALUES]
    for point, time in zip(points, np.datetime64("2020-01-01T00") + np.arange(1500), strict=True):
        pipeline.learn_one(point, time=time)
    assert adjusted_rand_score(TRUTH, [pipeline.predict_one(point) or -1 for point in points]) > 0.97
    twin = pipeline.clone({"UIClust": {"clusters": 2}})
    assert (repr(twin["UIClust"]), twin.predict_one(points[0])) == ("UIClust(period='7d', clusters=2)", None)


def test_a_river_pipeline_takes_data_frames():
    pipeline, frame = preprocessing.StandardScaler() | UIClust(), pd.DataFrame(VALUES, columns=list("abcd"))
    pipeline.learn_many(frame)
    assert adjusted_rand_score(TRUTH, pipeline.predict_many(frame)) > 0.97


def test_neither_is_needed():
    program = (
        "import sys; sys.modules.update(river=None, sklearn=None, pandas=None)\n"
        "from driftnest.core import UIClust\n"
        "print(UIClust(clusters=2).clone())"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "UIClust(clusters=2)\n"

"""An outlier's assignment says what makes it one."""

import pytest

from tests.pipeline.driving import drive, pipeline, points


@pytest.mark.parametrize("engine", ["mdsc", "uiclust"])
def test_an_outlier_names_its_unusual_features_with_their_usual_values(engine):
    odd = 'b,"\\'
    documents = [each for pair in zip(points(1000), points(1000, seed=1), strict=True) for each in pair]
    for document in documents[1::2]:
        document["features"][odd] = document["features"].pop("b")
    documents[1800]["features"] = {"a": 14.2, "b": 0.1, "c": 1e12}
    documents[1901]["features"] = {"a": -20, "c": 14, odd: 60.5}
    seen = drive(pipeline(engine=engine, model_per="key"), documents, [b"one", b"two"] * 1000)["assignments"]
    assert seen[1800]["unusual"] == [{"name": "c", "value": 1e12, "usual": pytest.approx(7, abs=0.5)}]
    assert seen[1901]["unusual"] == [
        {"name": odd, "value": 60.5, "usual": pytest.approx(14, abs=0.5)},
        {"name": "a", "value": -20, "usual": pytest.approx(0, abs=0.5)},
    ]
    assert all(("unusual" in each) == (each["status"] == "outlier") for each in seen)

"""The recommender as a scikit-learn classifier of texts."""

import io
from collections.abc import Iterable, Mapping
from typing import Any, Self

import narwhals as nw
import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_consistent_length, check_is_fitted, column_or_1d

from recommender.api import Recommender, wrap
from recommender.domain.arrays import Floats
from recommender.projects.model_file import load_model, write_model
from recommender.tasks.values import label_of

__all__ = ["AraidaClassifier"]


class AraidaClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """`X` holds a text for each item, or a row of texts. `base` is as for `wrap`, and `settings` has its other keys."""

    def __init__(self, base: Any = None, settings: Mapping[str, Any] | None = None) -> None:
        self.base, self.settings = base, settings

    def fit(self, X: Any, y: Any) -> Self:  # noqa: N803
        if y is None:
            raise ValueError(f"{type(self).__name__} requires y to be passed, but the target y is None")
        check_classification_targets(y := column_or_1d(y, warn=True))
        check_consistent_length(items := _items(X), y)
        if not items:
            raise ValueError("At least one sample is needed to fit.")
        self.classes_ = np.unique(y)
        self.recommender_ = wrap(self.base, labels=self.classes_.tolist(), texts=len(items[0]), **self.settings or {})
        self.recommender_.learn_all(zip(items, map(label_of, y.tolist()), strict=True))
        return self

    def predict_proba(self, X: Any) -> Floats:  # noqa: N803
        check_is_fitted(self)
        replies = self.recommender_.suggest_all(_items(X), options=len(self.classes_))
        scores = [{option.label: option.score for one in reply.advice for option in one.options} for reply in replies]
        chances = np.array([[some.get(label_of(one), 0) for one in self.classes_.tolist()] for some in scores]).reshape(
            -1, len(self.classes_)
        )
        # What is left belongs to the labels that were too unlikely to be listed.
        unlisted = np.where(chances > 0, 1e-9, 1)
        chances += (
            unlisted
            * np.maximum(1 - chances.sum(1, keepdims=True), 1e-6)
            / np.maximum(unlisted.sum(1, keepdims=True), 1)
        )
        shares: Floats = chances / chances.sum(1, keepdims=True)
        return shares

    def predict(self, X: Any) -> Any:  # noqa: N803
        best = self.predict_proba(X).argmax(1)
        return self.classes_[best]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = tags.input_tags.one_d_array = True
        tags.input_tags.two_d_array = False
        return tags

    def __getstate__(self) -> dict[str, Any]:
        """scikit-learn's tools copy a fitted estimator by pickling it. The model goes in as the bytes of its file."""
        state = dict(super().__getstate__())
        if "recommender_" in state:
            write_model(self.recommender_.project, file := io.BytesIO())
            state["recommender_"] = file.getvalue()
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        loaded = (
            {"recommender_": Recommender(load_model(io.BytesIO(state["recommender_"])))}
            if "recommender_" in state
            else {}
        )
        super().__setstate__(state | loaded)


def _items(given: Any) -> list[tuple[str, ...]]:
    rows: Iterable[Any] = (
        nw.from_native(given, eager_only=True).iter_rows() if nw.dependencies.is_into_dataframe(given) else given
    )
    if isinstance(given, str) or not isinstance(rows, Iterable):
        raise ValueError("X must hold a text for each item. Put a single text in brackets.")
    items = [tuple(row) if isinstance(row, Iterable) and not isinstance(row, str) else (row,) for row in rows]
    if not all(isinstance(text, str) for item in items for text in item):
        raise ValueError("X must hold only texts, and no numbers or missing values.")
    return items

"""`kind = "sklearn"`: a fitted pipeline that takes texts, or an estimator to refit on the project's labels."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

from pydantic import model_validator

from recommender.bases.protocol import Base, Brief, Guess, Guesses, Item, Lesson
from recommender.bases.python import Reference, resolve
from recommender.bases.settings import BaseSettings
from recommender.domain.tables import File


class SklearnSettings(BaseSettings):
    """The settings of a scikit-learn base.

    Without `path` or `estimator`, TF-IDF and logistic regression are refitted.
    """

    path: File | None = None
    estimator: Reference = None
    refit: bool = False

    batch = 256

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if self.path and self.estimator is not None:
            raise ValueError("give either `path` or `estimator`")
        return self

    def load(self) -> Base:
        import joblib
        from sklearn.exceptions import NotFittedError
        from sklearn.utils.validation import check_is_fitted

        estimator = joblib.load(self.path) if self.path else resolve(self.estimator)
        if estimator is None:
            estimator = tfidf_pipeline()
        elif not hasattr(estimator, "get_params"):
            estimator = estimator()
        try:
            check_is_fitted(estimator)
        except NotFittedError:
            return Refitted(estimator, None)
        return Refitted(estimator, FittedEstimator(estimator)) if self.refit else FittedEstimator(estimator)


@dataclass(frozen=True)
class FittedEstimator:
    """A fitted estimator as a base. `classes` names the columns of an estimator that was fitted on sets of labels."""

    estimator: Any
    classes: Sequence[str] | None = None

    def predict(self, items: Sequence[Item], brief: Brief) -> list[Guesses]:
        brief.require("text", "region", "relation")
        texts = [item.marked for item in items]
        if hasattr(self.estimator, "predict_proba"):
            rows = self.estimator.predict_proba(texts)
        elif (rows := self.estimator.predict(texts)).ndim == 1:
            return [[Guess(str(label))] for label in rows]
        classes = self.classes or self.estimator.classes_
        return [[Guess(str(label), score) for label, score in zip(classes, row, strict=True)] for row in rows]


@dataclass(frozen=True)
class Refitted:
    """An estimator that is fitted again for each project. `first` answers until the project has two classes."""

    estimator: Any
    first: FittedEstimator | None
    fitted: FittedEstimator | None = None

    def predict(self, items: Sequence[Item], brief: Brief) -> list[Guesses]:
        brief.require("text", "region", "relation")
        model = self.fitted or self.first
        return model.predict(items, brief) if model else [None] * len(items)

    def learn(self, lessons: Sequence[Lesson], brief: Brief) -> Base:
        from sklearn.base import clone
        from sklearn.multiclass import OneVsRestClassifier
        from sklearn.preprocessing import MultiLabelBinarizer

        brief.require("text", "region", "relation")
        texts, answers = [one.item.marked for one in lessons], [one.classes for one in lessons]
        if len({name for names in answers for name in names}) < 2:
            return Refitted(self.estimator, self.first)
        if any(len(names) > 1 for names in answers):
            columns = MultiLabelBinarizer().fit(answers)
            model = OneVsRestClassifier(clone(self.estimator)).fit(texts, columns.transform(answers))
            fitted = FittedEstimator(model, columns.classes_.tolist())
        else:
            fitted = FittedEstimator(clone(self.estimator).fit(texts, [names[0] for names in answers]))
        return Refitted(self.estimator, self.first, fitted)


def tfidf_pipeline() -> Any:
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline

    return make_pipeline(TfidfVectorizer(ngram_range=(1, 2), token_pattern=r"\w+|\S"), LogisticRegression(alpha=0.1))

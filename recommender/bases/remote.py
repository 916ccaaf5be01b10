"""`kind = "label-studio"` and `kind = "inception"`: another running backend. Either serves both platforms."""

from recommender.bases.protocol import Base
from recommender.bases.settings import BaseSettings
from recommender.remote import Remote, Url


class _RemoteSettings(BaseSettings):
    """With `train`, decisions are passed on. `separate_models` says that the backend keeps projects and users apart."""

    url: Url
    train: bool = False
    separate_models: bool = False

    batch = 200
    concurrency = 4
    # It may be retrained without our knowing.
    lifetime = 60

    @property
    def shared_model(self) -> str:
        return "" if self.separate_models else self.url

    @property
    def trains_shared_model(self) -> bool:
        return self.train and not self.separate_models


class LabelStudioSettings(_RemoteSettings):
    """`data_keys` are the keys under which the backend gets a task's texts."""

    data_keys: list[str] = ["text"]  # noqa: RUF012

    def load(self) -> Base:
        from recommender.bases.label_studio_backend import Backend, TrainedBackend

        return (TrainedBackend if self.train else Backend)(Remote(self.url), tuple(self.data_keys))


class InceptionSettings(_RemoteSettings):
    """`layer` and `feature` are what the recommender is asked about, for one that insists on its own."""

    layer: str = "webanno.custom.Suggestion"
    feature: str = "value"

    def load(self) -> Base:
        from recommender.bases.inception_recommender import Recommender, TrainedRecommender

        return (TrainedRecommender if self.train else Recommender)(Remote(self.url), self.layer, self.feature)

"""The settings that the bases `label-studio` and `inception` share. Either kind of base serves both platforms."""

from recommender.bases.settings import BaseSettings
from recommender.remote import Url


class RemoteSettings(BaseSettings):
    """The settings of a remote base.

    With `train`, decisions are passed on. `separate_models` says that the backend keeps projects and users apart.
    """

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

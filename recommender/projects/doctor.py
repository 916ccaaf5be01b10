"""The checks of `recommender doctor` on this server. Each platform adds checks of its own."""

from collections.abc import Iterator
from dataclasses import dataclass

from recommender.config import Config
from recommender.encoders.catalogue import checkpoints_of, encoders_for
from recommender.encoders.prepared import prepare
from recommender.errors import RecommenderError, RemoteError
from recommender.remote import Remote


@dataclass(frozen=True)
class Check:
    """A claim about the set-up. If it does not hold, `fix` says what to do; otherwise `fix` is empty."""

    claim: str
    fix: str = ""

    @classmethod
    def that(cls, claim: str, holds: object, fix: str) -> Check:
        return cls(claim, "" if holds else fix)


def check_server(config: Config, url: str) -> Iterator[Check]:
    """Check the encoders, the server and the base. `url` is one that a platform is given."""
    try:
        # The smallest encoder shows whether models can be had. The others would be gigabytes that few projects need.
        for settings in config.recommenders.values():
            for checkpoint in checkpoints_of(encoders_for(settings.encoder)[0]):
                prepare(checkpoint)
        yield Check("The encoders are ready")
    except RecommenderError as error:
        yield Check("The encoders are ready", str(error))
    try:
        base = Remote(url).call("GET", "health", timeout=10).get("base", "up")
        yield Check("The server answers at its URL")
        yield Check.that("The base model is up", base.startswith("up"), f"It is {base}. See the server's log.")
    except RemoteError as error:
        causes = {403: "Pass the server's --data-dir or RECOMMENDER_TOKEN.", 404: "Pass the server's --config."}
        fix = causes.get(error.status or 0, "Start `recommender serve`, or correct --public-url.")
        yield Check("The server answers at its URL", f"It {error}. {fix}")

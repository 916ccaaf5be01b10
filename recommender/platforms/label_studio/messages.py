"""The requests that Label Studio sends. Keys that are not named here, among them its tokens, are dropped."""

from datetime import UTC, datetime
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field


def _as_list(value: Any) -> Any:
    if value is None:
        return []
    return value if isinstance(value, list) else [value]


Time = Annotated[datetime, AfterValidator(lambda time: time if time.tzinfo else time.replace(tzinfo=UTC))]
# The id, a dot, and the time of creation in seconds, which tells apart two installations' projects with one id.
ProjectKey = Annotated[str, Field(pattern=r"^[\w.-]{1,64}$")]


class Result(BaseModel):
    """A relation has `from_id`, `to_id`, `direction` and `labels`, and no `from_name` or `value`."""

    # An annotator's results are passed on to the expert with all that they hold.
    model_config = ConfigDict(extra="allow")

    id: Any = None
    type: Any = None
    from_name: str = ""
    to_name: Any = None
    origin: Any = None
    meta: Any = None
    value: Any = None
    from_id: Any = None
    to_id: Any = None
    direction: Any = None
    labels: Annotated[list[Any], BeforeValidator(_as_list)] = []


class Draft(BaseModel):
    result: Annotated[list[Result], BeforeValidator(_as_list)] = []


class Annotation(BaseModel):
    id: int
    result: Annotated[list[Result], BeforeValidator(_as_list)] = []
    completed_by: int | dict[str, Any] | None = None
    was_cancelled: bool = False
    lead_time: float | None = None
    updated_by: Any = None
    parent_prediction: int | None = None
    created_at: Time | None = None
    updated_at: Time | None = None

    @property
    def creator(self) -> str:
        return str((self.completed_by.get("id") if isinstance(self.completed_by, dict) else self.completed_by) or "")

    @property
    def stamp(self) -> int:
        return round(self.updated_at.timestamp() * 1e6) if self.updated_at else 0

    @property
    def is_edited(self) -> bool:
        return bool(self.created_at and self.updated_at and (self.updated_at - self.created_at).total_seconds() > 1)

    @property
    def author(self) -> str:
        """Whoever had the last word. On creation, `updated_by` may be a script that acts for someone."""
        return str(self.updated_by) if self.is_edited and isinstance(self.updated_by, int) else self.creator

    @property
    def is_human(self) -> bool:
        """False for a skip, which still holds the pre-filled results, and for a converted prediction."""
        converted = self.parent_prediction is not None and self.lead_time is None and self.updated_by is None
        return not self.was_cancelled and not converted


class StoredPrediction(BaseModel):
    id: int = 0
    task: int = 0
    model_version: str | None = None
    result: Any = None
    score: float | None = None
    created_at: Time | None = None


class SentTask(BaseModel):
    id: int
    data: dict[str, Any]
    overlap: int | None = None
    annotations: Annotated[list[Annotation], BeforeValidator(_as_list)] = []
    drafts: Annotated[list[Draft | int], BeforeValidator(_as_list)] = []

    @property
    def annotators(self) -> int:
        """How many people have annotated it, as Label Studio counts them against `overlap`."""
        return len({one.creator for one in self.annotations if not one.was_cancelled})


class ListedTask(SentTask):
    """A task as the API lists it.

    Its `drafts` are only those of the token's owner, while `draft_exists` tells of anyone's.
    """

    predictions: list[StoredPrediction] = []
    draft_exists: bool = False
    is_labeled: bool = False
    meta: dict[str, Any] | None = None


class Setup(BaseModel):
    project: ProjectKey
    label_config: str = Field(alias="schema")


class Parameters(BaseModel):
    context: Draft | None = None


class PredictTasks(BaseModel):
    project: ProjectKey
    label_config: str
    tasks: list[SentTask]
    params: Parameters | None = None

    @property
    def drawn(self) -> list[Result]:
        """In interactive mode, the regions that the annotator has just drawn."""
        return self.params.context.result if self.params and self.params.context else []


class TrainTasks(BaseModel):
    """Sent in place of the START_TRAINING webhook under a feature flag."""

    project: ProjectKey
    label_config: str
    tasks: list[SentTask] = Field(alias="annotations")


class ProjectDetails(BaseModel):
    id: int
    created_at: Time
    label_config: str
    title: str | None = None
    total_annotations_number: int | None = None
    task_number: int | None = None

    @property
    def key(self) -> str:
        return f"{self.id}.{int(self.created_at.timestamp())}"


class Reference(BaseModel):
    id: int


class Webhook(BaseModel):
    """An event.

    `annotation` and `task` run in parallel. `annotations` and `tasks` name what was deleted or imported.
    """

    action: str
    project: ProjectDetails
    annotation: Annotated[list[Annotation], BeforeValidator(_as_list)] = []
    task: Annotated[list[SentTask], BeforeValidator(_as_list)] = []
    annotations: list[Reference] = []
    tasks: list[Reference] = []

from tests.support.label_studio import LabelStudio, choices, config_of
from tests.support.tickets import LABELS, MIXED


def test_a_learner_that_is_dropped_from_memory_comes_back_with_its_labels(install):
    installation = install(learners_megabytes=1)
    projects = {label: LabelStudio(installation.url, config_of(choices(LABELS))) for label in LABELS}
    for label, project in projects.items():
        project.teach([(MIXED, label)])
    assert [project.predict(MIXED).label for project in projects.values()] == list(projects)
    assert 0 < installation.engine.learners.bytes <= 1024**2

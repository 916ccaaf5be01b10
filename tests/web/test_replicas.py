from tests.support.cluster import survive
from tests.support.postgres import Postgres


def test_every_acknowledged_label_is_there_once_and_the_replicas_agree(tmp_path, require):
    with Postgres(require) as postgres:
        assert survive(tmp_path, postgres, workspaces=2, annotators=6, labels=500, kills=2) == 500

"""The plans in tests/data/blind-plans.json are a stand-in's. They say nothing of the configured model."""

import json
import re

from handoff.tools.evaluation import cases
from tests.support import blind_plans
from tests.support.fake_anthropic import FakeAnthropic


def replayed(cli, stored):
    with FakeAnthropic() as api:
        api.script(blind_plans.answers(stored))
        return cli("eval", "--hard", "--json", env=api.environ).json


def test_blind_plans_stand_and_beat_the_rules_on_grouping_and_on_the_lead(cli):
    report = replayed(cli, blind_plans.STORED)

    assert (report["failures"], report["acceptance_rate"]) == ([], 1)
    assert report["claims_dropped"] <= 0.1 * report["claims"]
    assert report["by_model"]["grouping"] > report["by_rules"]["grouping"]
    assert report["by_model"]["lead"] > report["by_rules"]["lead"]


def test_requests_give_no_label_away_and_their_plans_come_back_to_the_right_shift(cli, tmp_path):
    key, stored = tmp_path / "key.json", tmp_path / "stored.json"
    blind_plans.export(tmp_path / "requests", key)
    for request in (tmp_path / "requests").iterdir():
        text = request.read_text()
        assert not any(case.name in text for case in cases.hard())
        migration = re.search(r'"id":"(D\d)"[^}]*orders-db-migrations', text)
        plan = {"problems": [{"of": ["P1"], "suspect": migration[1]}] if migration else []}
        (tmp_path / f"{request.stem}.json").write_text(json.dumps(plan))

    blind_plans.keep(tmp_path, key, stored)

    assert not re.search(r'"[PD]\d"', stored.read_text())
    shifts = replayed(cli, stored)["shifts"]
    better = [shift["name"] for shift in shifts if shift["by_model"]["suspect"] > shift["by_rules"]["suspect"]]
    assert better == ["rollback-no-help"]

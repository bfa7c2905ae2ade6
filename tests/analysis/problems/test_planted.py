"""How well planted failures are told apart. `benchmarks/grouping.py --show SEED` prints one shift."""

from collections import Counter

import pytest

from tests.support.planted import groups_of, key, plant, precision, recall, score
from tests.support.planted.evidence import instant
from tests.support.planted.servers import serving
from tests.support.planted.site import NOW


def test_of_200_shifts_pairs_of_alerts_98_percent_that_are_grouped_belong_together_and_90_percent_are_found():
    counts = Counter()
    for shift in map(plant, range(200)):
        assert 2 <= len(set(shift.causes.values())) <= 5
        counts.update(score(shift, groups_of(shift)))

    assert precision(counts) >= 0.98
    assert recall(counts) >= 0.9


def test_the_score_counts_pairs_of_alerts():
    shift = plant(0)
    alerts, sizes = list(shift.causes), Counter(shift.causes.values())
    by_cause = [[alert for alert in alerts if shift.causes[alert] == cause] for cause in sizes]
    share = sum(size * (size - 1) for size in sizes.values()) / (len(alerts) * (len(alerts) - 1))

    right, lumped, apart = (score(shift, groups) for groups in (by_cause, [alerts], [[alert] for alert in alerts]))

    assert (precision(right), recall(right), recall(lumped), recall(apart)) == (1, 1, 1, 0)
    assert precision(lumped) == pytest.approx(share)


@pytest.mark.parametrize("platform", ["topology", "no topology", "hosts"])
def test_a_shift_read_from_real_servers_is_grouped_as_its_evidence_is(cli, tmp_path, platform):
    shifts = (shift for shift in map(plant, range(200)) if shift.platform == platform and shift.same_minute)
    shift = next(shift for shift in shifts if len(set(shift.causes.values())) == 5)

    with serving(shift, tmp_path):
        report = cli("draft", "--json", "--no-model", now=instant(NOW)).json

    alerts = {alert["id"]: key({"alertname": alert["name"], **alert["labels"]}) for alert in report["alerts"]}
    groups = [sorted(alerts[each] for each in problem["alerts"]) for problem in report["problems"]]
    assert report["gaps"] == []
    assert sorted(groups) == sorted(map(sorted, groups_of(shift)))

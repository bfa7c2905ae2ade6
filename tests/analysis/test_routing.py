from datetime import datetime

import pytest

from handoff.analysis.alerts.routing import Destination, contains, destinations
from handoff.domain.alertmanager import Period, Route, Routing
from tests.support.live import analysed, live, manager


@pytest.mark.parametrize(
    ("period", "inside", "outside"),
    [
        (Period(minutes=[(540, 1019)]), "2026-03-02T16:59:59", "2026-03-02T17:00"),
        (Period(weekdays=[(0, 0)]), "2026-03-01T12:00", "2026-03-02T12:00"),
        (Period(weekdays=[(1, 1)], location="Asia/Tokyo"), "2026-03-01T15:00", "2026-03-02T15:00"),
        (Period(days_of_month=[(-2, -1)]), "2026-02-27T00:00", "2028-02-27T00:00"),
        (Period(days_of_month=[(30, 31)]), "2026-04-30T00:00", "2026-02-28T00:00"),
        (Period(months=[(3, 4)], years=[(2026, 2026)]), "2026-04-30T00:00", "2027-04-30T00:00"),
        (Period(minutes=[(480, 539)], location="Europe/Berlin"), "2026-03-29T06:00", "2026-03-28T06:00"),
    ],
)
def test_a_period_holds_when_all_its_fields_do(period, inside, outside):
    assert [contains(period, datetime.fromisoformat(f"{time}Z")) for time in (inside, outside)] == [True, False]


def test_a_child_inherits_the_receiver_but_not_the_intervals():
    tree = Route(receiver="root", routes=[Route(receiver="team", mute_intervals=["nights"], routes=[Route()])])
    assert destinations(tree, {}) == (Destination("team"),)


@pytest.mark.parametrize(("second", "state"), [("chat", "muted"), ("phone", "firing")])
def test_an_alert_is_muted_when_every_paging_route_is(second, state):
    routes = [Route(mute_intervals=["always"], continues=True), Route(receiver=second)]
    routing = Routing(
        route=Route(receiver="pager", routes=routes),
        paging_receivers=["pager", "phone"],
        time_intervals={"always": [Period()]},
    )
    assert analysed(manager(live("Down"), routing=routing)).alerts[0].state == state


def test_alertmanagers_own_receivers_beat_our_reading_of_its_tree():
    assert analysed(manager(live("Down", status={"receivers": ["chat"]}))).alerts[0].pages is False

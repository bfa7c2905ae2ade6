import pytest

from handoff.domain.base import Span
from handoff.domain.errors import UsageError
from tests.support.changes import collect, errors, job_of
from tests.support.facts import at
from tests.support.fake_pagerduty import PHONE, PagerDuty

PEOPLE = """
[people.alice]
names = ["Alice Ng"]
[people.bob]
names = ["bob@example.com"]
[people.carol]
names = ["P10"]
"""


@pytest.fixture
def pagerduty(httpserver):
    yield (fake := PagerDuty(httpserver))
    assert fake.faults == []


@pytest.fixture
def read(pagerduty, tmp_path):
    def read(keys='escalation_policies = ["PPOLICY"]', token="pd-token", top=""):
        rota = f'[rota]\nkind = "pagerduty"\nurl = "{pagerduty.url}"\ntoken = "{token}"\n{keys}'
        return collect(tmp_path, f"{top}\n{rota}\n{PEOPLE}")

    return read


def who(found):
    return "→".join("+".join(shift.engineers) for shift in (found.window.shift, found.window.next_shift))


@pytest.mark.parametrize("keys", ['escalation_policies = ["PPOLICY"]', 'schedules = ["PSCHED"]'])
def test_the_teams_first_level_is_known_by_name_address_or_id(pagerduty, read, keys):
    pagerduty.on_call("Alice Ng", at("08:00", -3), at("18:00"))
    pagerduty.on_call("Carol Díaz", at("18:00"), at("20:00"))
    pagerduty.on_call("Robert", at("20:00"), at("08:00", 1), email="Bob@example.com")
    pagerduty.on_call("The manager", None, None, level=2)
    pagerduty.on_call("Another team", None, None, schedule="POTHER", policy="POTHER")

    found = read(keys)

    assert (who(found), errors(found), found.window.vacant) == ("alice+carol→bob", [], ())
    assert "example.com" not in found.model_dump_json()


def test_someone_who_is_always_on_call_under_many_policies_is_named_once(pagerduty, read):
    for number in range(120):
        pagerduty.on_call("Alice Ng", None, None, policy=f"P{number}")
    pagerduty.on_call("Carol Díaz", at("20:00"), None)

    assert who(read('schedules = ["PSCHED"]')) == "alice→alice+carol"


@pytest.mark.parametrize(("name", "told"), [("Dan Wu", "Dan Wu"), ("dan@example.com", "P15"), (f"Dan {PHONE}", "P19")])
def test_a_stranger_gets_no_login_and_is_never_named_by_an_address_or_a_number(pagerduty, read, name, told):
    pagerduty.on_call(name, None, None, email="alice@example.com")

    found = read()

    assert who(found) == "→"
    assert errors(found) == [f"UnknownPerson: PagerDuty has “{told}” on call. Add that to names under [people.LOGIN]."]
    assert not [secret for secret in ("example.com", "555") if secret in found.model_dump_json()]


def test_hours_with_only_a_second_level_have_nobody_on_call(pagerduty, read):
    pagerduty.on_call("Alice Ng", at("08:00"), at("02:00", 1))
    pagerduty.on_call("Carol Díaz", None, None, level=2)

    assert read().window.vacant == (Span(at("02:00", 1), at("08:00", 1)),)


@pytest.mark.parametrize(("token", "error"), [("pd-token", "Check the ids under [rota]"), ("wrong-token", "HTTP 401")])
def test_without_an_answer_the_configs_engineers_stay_and_no_hole_is_claimed(read, token, error):
    found = read(token=token, top='shifts = [{start = "20:00", engineers = ["erin"]}]')

    assert (who(found), found.window.vacant) == ("erin→erin", ())
    assert error in errors(found)[0]


@pytest.mark.parametrize(
    ("keys", "why"),
    [
        ('kind = "pagerduty"\nschedules = ["P1"]', "needs token"),
        ('kind = "pagerduty"\ntoken = "t"', "needs schedules or escalation_policies"),
        ('kind = "pagerduty"\ntoken = "t"\nschedules = ["P1"]\nical = "a.ics"', "ical does not go with"),
        ('kind = "pagerduty"\ntoken = "t"\nschedules = ["P1"]\nurl = "${UNSET}"', "url is empty"),
        ('schedules = ["P1"]', "schedules does not go with kind 'ical'"),
        ("", "ical is required"),
    ],
)
def test_a_rota_that_does_not_say_what_to_read_is_refused(tmp_path, keys, why):
    with pytest.raises(UsageError, match=why):
        job_of(tmp_path, f"[rota]\n{keys}")

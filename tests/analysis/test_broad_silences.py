import pytest

from tests.support.facts import at, findings, series, silence

FAR = at("12:00", 300)


@pytest.mark.parametrize(
    ("matchers", "days", "flags"),
    [
        ('alertname=~".+"', 0, [(True, False)]),
        ('job!="x"', 0, [(True, False)]),
        ("severity=critical", 20, [(True, True)]),
        ("alertname=Down", 20, [(False, True)]),
        ("alertname=Down", 3, []),
        ('instance=~"web-.*"', 0, []),
    ],
)
def test_a_broad_or_old_silence_over_a_paging_alert_is_named(matchers, days, flags):
    alert = series("Down", "10:00-", severity="critical", instance="web-1")
    found = findings(alert, silences=[silence(matchers, FAR, starts_at=at("09:00", -days))])
    assert [(silence.broad, silence.old) for silence in found.broad_silences] == flags
    assert all(silence.alerts == (found.alerts[0].id,) for silence in found.broad_silences)


def test_a_silence_over_many_kinds_of_alert_is_broad():
    alerts = [series(name, "10:00-", namespace="shop") for name in "ABCDE"]
    assert findings(*alerts, silences=[silence("namespace=shop", FAR)]).broad_silences[0].broad


def test_a_silence_that_hides_nothing_that_pages_is_not_named():
    alerts = series("Chatty", "10:00-", severity="info"), series("Gone", "10:00-11:00"), series("Watchdog", "08:00-")
    assert not findings(*alerts, silences=[silence('alertname=~".+"', FAR, starts_at=at("09:00", -90))]).broad_silences

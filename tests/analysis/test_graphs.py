from urllib.parse import parse_qs, urlencode, urlsplit

import pytest

from handoff import analysis
from handoff.document.escape import safe_url
from handoff.domain.evidence import Policy
from handoff.domain.matchers import Matcher
from handoff.domain.prometheus import Rule
from tests.support.facts import series
from tests.support.live import analysed, history, live, manager, stack

PAGE = "https://prometheus.example.com/eu/graph"
LONG = " + ".join(f'errors_total{{code="{code}"}}' for code in range(500, 520))


def sent(name, url, **labels):
    return live(name, status={"generator_url": url}, **labels)


def generator(expression, page=PAGE):
    return f"{page}?{urlencode({'g0.expr': expression, 'g0.tab': '1'})}"


def graph_of(url):
    return analysed(manager(sent("Down", url))).alerts[0].graph_url


def test_a_live_alert_links_the_graph_and_not_the_table():
    assert graph_of(generator("up == 0")) == f"{PAGE}?g0.expr=up+%3D%3D+0&g0.tab=0"


def test_a_senders_own_page_is_linked_as_it_is():
    url = "https://vmalert.example.com/vmalert/alert?group_id=1&alert_id=2"
    assert graph_of(url) == url


@pytest.mark.parametrize(
    "url",
    [
        "",
        "/graph?g0.expr=up",
        "javascript:alert(1)",
        generator("up", "https://ann:secret@prometheus.example.com/graph"),
        generator("up", "https://prometheus.example.com/[redacted]/graph"),
        f"https://grafana.example.com/{'x' * 500}",
    ],
)
def test_an_address_that_is_not_for_people_gives_no_graph(url):
    assert graph_of(url) is None


@pytest.mark.parametrize(
    ("expression", "shown"),
    [
        (f"(free / size < 0.1 and {LONG} > 0) unless readonly == 1", "free{} / size{} < 0.1"),
        (f"{LONG} > 0", 'ALERTS{alertname="Down"}'),
        (f"up == 0 or {LONG} > 0", 'ALERTS{alertname="Down"}'),
        (rf'up{{a=~"\\d"}} == 0 and {LONG}', 'ALERTS{alertname="Down"}'),
        (f"WITH (x = {LONG}) x", 'ALERTS{alertname="Down"}'),
    ],
)
def test_a_rule_too_long_for_a_link_gives_way_to_its_measure_and_then_to_when_it_fired(expression, shown):
    url = graph_of(generator(expression))
    assert safe_url(url) == url
    assert parse_qs(urlsplit(url).query)["g0.expr"] == [shown]


def resolved_beside_a_heartbeat(**fields):
    past = history(
        series("Watchdog", "08:00-", cluster="eu"),
        series("Down", "10:00-10:20", cluster="eu", team="db"),
        series("Down", "10:00-10:20", cluster="us", team="db"),
        rules=[Rule(name="Down", expression="up == 0")],
    )
    return stack(past, manager(sent("Watchdog", generator("vector(1)"), cluster="eu")), **fields)


def test_a_resolved_alert_is_graphed_over_the_shift_where_its_own_cluster_shows_graphs():
    assert [alert.graph_url for alert in analysis.analyse(resolved_beside_a_heartbeat()).alerts] == [
        f"{PAGE}?g0.expr=up+%3D%3D+0&g0.tab=0&g0.range_input=12h&g0.end_input=2026-03-02+20%3A00%3A00",
        None,
    ]


def test_another_servers_alert_does_not_say_where_graphs_are():
    ours = history(series("Down", "10:00-10:20"), rules=[Rule(name="Down", expression="up == 0")])
    other = history(series("Watchdog", "08:00-"))
    assert analysed(ours, other, manager(sent("Watchdog", generator("vector(1)")))).alerts[0].graph_url is None


def test_the_graph_is_replayed_without_the_other_teams_alert_that_gave_its_address():
    evidence = resolved_beside_a_heartbeat(policy=Policy(scope=(Matcher(name="team", op="=", value="db"),)))
    findings = analysis.analyse(evidence)
    kept = analysis.relevant(evidence, findings)
    assert kept.alertmanagers[0].alerts == ()
    assert findings.alerts[0].graph_url.startswith(PAGE)
    assert analysis.analyse(kept).alerts == findings.alerts

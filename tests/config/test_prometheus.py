from pathlib import Path

import pytest

from handoff.config import parse_config
from handoff.domain.errors import UsageError

WHOLE = {"name": "'api'", "objective": "99.9", "bad": "'errors_total'", "total": "'requests_total'"}


def load(**changes):
    lines = "\n".join(f"{key} = {value}" for key, value in {**WHOLE, **changes}.items() if value)
    return parse_config(f"[[prometheus]]\nurl = 'http://127.0.0.1:9'\n[[slos]]\n{lines}", Path("handoff.toml"), {})


@pytest.mark.parametrize(
    "selector",
    ["job:errors:total", 'x{code=~"5..",path!="/a}[b]\\"",}', '{__name__="x"}', '{"http.errors", "a.b"="c"}'],
)
def test_any_plain_selector_is_accepted(selector):
    assert load(bad=f"'{selector}'").slos[0].bad == selector


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"bad": "'sum(rate(errors_total[5m]))'"}, "bad: must only select counters"),
        ({"total": "'requests_total[5m]'"}, "total: must only select counters"),
        ({"bad": "'x{code=5}'"}, "bad: must only select counters"),
        ({"good": "'ok_total'"}, "needs either bad or good"),
        ({"bad": None}, "needs either bad or good"),
        ({"name": None, "total": None}, "needs name, total"),
        ({"objective": "0.999"}, "write 99.9, not 0.999"),
        ({"objective": "100"}, "less than 100"),
        ({"period": "'0d'"}, "period must lie between"),
        ({"kind": "'sloth'"}, "remove objective, bad, total"),
    ],
)
def test_an_slo_that_cannot_work_is_refused_with_the_reason(changes, message):
    with pytest.raises(UsageError, match=message):
        load(**changes)

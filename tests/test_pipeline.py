from pathlib import Path

from handoff import pipeline
from handoff.config import parse_config
from handoff.config.job import Job
from tests.support.facts import at, evidence, series


class UnreadablePast:
    def recall(self, findings):
        raise PermissionError("handoffs")


def test_history_that_cannot_be_read_is_a_gap_and_the_handoff_is_still_written():
    job = Job(parse_config("", Path("handoff.toml"), {}), {}, at("19:30"))

    gathered = pipeline.remember(job, evidence(series("Down", "19:00-")), UnreadablePast())

    handoff = pipeline.write(job, gathered.findings, use_model=False)
    assert handoff.faults == ("earlier handoffs: PermissionError: handoffs",)
    assert "`Down` has been firing since 19:00" in handoff.markdown

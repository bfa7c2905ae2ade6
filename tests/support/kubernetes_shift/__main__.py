"""Reads the shift through the real sources, and writes what a record would keep of it as the demo's fixture."""

import json
import tempfile
from pathlib import Path

from handoff import analysis, sources
from handoff.config import load_config
from handoff.config.job import Job
from handoff.record import FORMAT, codec, stored
from handoff.sources.context import add_context
from handoff.tools import samples
from tests.support.kubernetes_shift import DRAFTED, serving

FIXTURE = samples.DIRECTORY / "kubernetes/evidence.json"


def main():
    before = [each.window for each in samples.load().values() if each.window.now < DRAFTED][-1]
    previous = before.previous.model_copy(update={"id": before.shift.id, "as_of": before.as_of})
    with tempfile.TemporaryDirectory() as scratch, serving(Path(scratch)):
        job = Job(load_config(Path(scratch, "handoff.toml"), {}), {}, DRAFTED)
        rota = job.config.schedule
        evidence = sources.collect(job, rota.window(rota.due(DRAFTED), DRAFTED, previous))
        evidence = add_context(job, evidence, analysis.inquiries(analysis.Survey(evidence)))
    assert not evidence.gaps, evidence.gaps
    fields = {"format": FORMAT, **codec.write(stored.Evidence, analysis.relevant(evidence, analysis.analyse(evidence)))}
    lines = (
        f'"{key}": {json.dumps(value, ensure_ascii=False, separators=(",", ":"))}' for key, value in fields.items()
    )
    FIXTURE.parent.mkdir(exist_ok=True)
    FIXTURE.write_text("{\n" + ",\n".join(lines) + "\n}\n", "utf-8")


if __name__ == "__main__":
    main()

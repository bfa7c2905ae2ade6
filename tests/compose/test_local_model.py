"""A real model, through the real SDK. Opt in as docs/model.md describes."""

import json
import os
from pathlib import Path

import pytest

from handoff import analysis, compose, document
from handoff.tools.evaluation.scores import score
from tests.support.local_model import SHIFTS, answer_with
from tests.support.model_shift import job

pytestmark = pytest.mark.local_model


@pytest.mark.parametrize("run", range(int(os.environ.get("HANDOFF_TEST_LOCAL_MODEL_RUNS", "21"))))
def test_whatever_a_real_model_says_the_handoff_is_grounded_and_complete(api, run):
    if not (url := os.environ.get("HANDOFF_TEST_LOCAL_MODEL_URL")):
        pytest.skip("set HANDOFF_TEST_LOCAL_MODEL_URL to the address of a llama-server")
    name, shift = list(SHIFTS.items())[run % len(SHIFTS)]
    findings, answer, replies = analysis.analyse(shift()), answer_with(url), []

    def recorded(request):
        response = answer(request)
        replies.append(response.body["content"][-1]["text"])
        return response

    api.script(recorded)

    composition = compose.compose(findings, job(api.environ, '[model]\ntimeout = "20m"'), use_model=True)

    handoff = document.render(findings, composition)
    result = score(name, handoff)
    if log := os.environ.get("HANDOFF_TEST_LOCAL_MODEL_LOG"):
        entry = {"shift": name, "reply": result.reply, "replies": replies, "rejected": composition.model.rejected}
        with Path(log).open("a") as file:
            print(json.dumps({**entry, "markdown": handoff.markdown}), file=file)
    assert replies, composition.why_rules
    assert (result.grounding.failures, result.completeness.failures) == ((), ())
    assert composition.model_failed == (composition.composed_by == "rules")

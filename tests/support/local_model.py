"""Puts a llama.cpp server behind the fake Messages API. Its own /v1/messages ignores the schema."""

import copy

import httpx

from tests.support.facts import at, deploy, evidence, series, silence
from tests.support.fake_anthropic import says

_LONGEST_TEXT = 90
_MOST_TOKENS = 400

# Small, so that a model on one core gets through them.
SHIFTS = {
    "a critical alert after a deploy": lambda: evidence(
        series("CheckoutErrorRate", "19:12-", severity="critical", service="checkout"),
        deploys=(deploy("checkout", "2.14.0", at("19:03"), author="carol"),),
    ),
    "a silence that will page": lambda: evidence(
        series("NodeDiskFull", "10:41-", severity="warning", instance="node-7"),
        silences=(silence('alertname="NodeDiskFull"', at("23:00"), created_by="alice", comment="disk swap booked"),),
    ),
    "an alert that came and went": lambda: evidence(
        series("KafkaConsumerLag", "13:10-13:14", "15:00-15:04", "16:36-16:40", severity="warning")
    ),
}


def answer_with(llama_url):
    def answer(request):
        sent = request.body
        schema = _bounded(sent["output_config"]["format"]["schema"], len(request.facts["shift"].get("must_cover", ())))
        chat = {
            "messages": [{"role": "system", "content": sent["system"]}, *sent["messages"]],
            "max_tokens": min(sent["max_tokens"], _MOST_TOKENS),
            "response_format": {"type": "json_schema", "json_schema": {"schema": schema}},
        }
        done = httpx.post(f"{llama_url}/v1/chat/completions", json=chat, timeout=None, trust_env=False)
        completion = done.raise_for_status().json()
        (choice,), usage = completion["choices"], completion["usage"]
        return says(
            choice["message"]["content"],
            {"stop": "end_turn", "length": "max_tokens"}[choice["finish_reason"]],
            model=completion["model"],
            usage={"input_tokens": usage["prompt_tokens"], "output_tokens": usage["completion_tokens"]},
        )

    return answer


def _bounded(schema, items):
    """A small model repeats itself until it is cut off. Anthropic's API takes none of these bounds."""
    schema = copy.deepcopy(schema)
    watch_items = schema["properties"]["watch_items"]
    watch_items["maxItems"] = max(items, 1)
    fields = watch_items["items"]["properties"]
    fields["facts"]["maxItems"] = 2
    for text in (schema["properties"]["headline"], fields["what"], fields["why"], fields["action_if_it_pages"]):
        text["maxLength"] = _LONGEST_TEXT
    return schema

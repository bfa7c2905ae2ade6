"""Gives a real Prometheus or VictoriaMetrics a past, through remote write.

    write(
        server,
        gauge("up", start, end, job="api"),
        alert("DiskFull", (ten, ten_twenty), instance="db-1"),       # resolved at 10:20
        alert("Down", (noon, None), until=now, pending=300),         # pending from 11:55, still firing
        counter("requests_total", (start, noon, 100), (noon, end, 1), code="200"),  # events a second
    )

Times are aware datetimes or epoch seconds; `step` and `pending` are seconds. Write before any rule or scrape runs.
"""

import struct
from bisect import bisect_left
from datetime import datetime
from functools import lru_cache
from typing import NamedTuple

import cramjam

from tests.support.servers import VictoriaMetrics, wait_for

STALE = None  # as a value: the marker with which Prometheus ends a series

_STALE_BITS = struct.pack("<Q", 0x7FF0000000000002)
_BATCH_BYTES = 4 * 2**20
# Prometheus refuses samples that are much older than its newest, so a long past is sent a week at a time.
_WEEK = 7 * 86_400_000


class Series(NamedTuple):
    labels: dict  # with __name__
    samples: list  # (epoch milliseconds, value), oldest first


def series(metric, samples, /, **labels):
    """Exactly these (time, value) samples."""
    return [Series({"__name__": metric, **labels}, [(_ms(at), value) for at, value in samples])]


def gauge(metric, start, end, /, value=1, *, step=30, **labels):
    """A sample every `step`, from `start` to `end` inclusive. `value` may be a function of epoch seconds."""
    times = range(_ms(start), _ms(end) + 1, _ms(step))
    return [Series({"__name__": metric, **labels}, [(t, value(t / 1000) if callable(value) else value) for t in times])]


def counter(metric, /, *stretches, step=30, **labels):
    """Starts at zero, and grows through each (start, end, events a second)."""
    spans = [(_ms(start) / 1000, _ms(end) / 1000, rate) for start, end, rate in stretches]

    def count(now):
        return sum((min(now, end) - start) * rate for start, end, rate in spans if now > start)

    return gauge(metric, min(span[0] for span in spans), max(span[1] for span in spans), count, step=step, **labels)


def alert(name, /, *episodes, until=None, step=30, pending=0, stale=True, for_state=True, **labels):
    """What a rule leaves behind. Each episode is (began firing, resolved); resolved is None if it fires `until`."""
    labels = {"alertname": name, **labels}
    firing, waiting, state = [], [], []
    for start, end in episodes:
        begins, active = _ms(start), _ms(start) - _ms(pending)
        ends = _ms(until) + 1 if end is None else _ms(end)
        marker = [(ends, STALE)] if stale and end is not None else []
        firing += [(t, 1) for t in range(begins, ends, _ms(step))] + marker
        before = range(active, begins, _ms(step))
        waiting += [(t, 1) for t in before] + ([(begins, STALE)] if stale and pending else [])
        if for_state:
            state += [(t, active // 1000) for t in (*before, *range(begins, ends, _ms(step)))] + marker
    made = [
        Series({"__name__": "ALERTS", "alertstate": "firing", **labels}, firing),
        Series({"__name__": "ALERTS", "alertstate": "pending", **labels}, waiting),
        Series({"__name__": "ALERTS_FOR_STATE", **labels}, state),
    ]
    return [each for each in made if each.samples]


def write(server, *groups):
    """Stores what the functions above return, and leaves it ready to be queried.

    Prometheus 3 refuses a sample that lies more than ten minutes ahead of the clock.
    """
    everything = [each for group in groups for each in group if each.samples]
    if not everything:
        return
    first = min(each.samples[0][0] for each in everything)
    last = max(each.samples[-1][0] for each in everything)
    for since in range(first, last + 1, _WEEK):
        batch = bytearray()
        for labels, samples in everything:
            if part := samples[bisect_left(samples, (since,)) : bisect_left(samples, (since + _WEEK,))]:
                batch += _field(1, _labels(labels) + _samples(part))
            if len(batch) > _BATCH_BYTES:
                _send(server, batch)
                batch = bytearray()
        _send(server, batch)
    if isinstance(server, VictoriaMetrics):
        # It drops NaN, and with it a series that holds nothing else.
        kept = {_labels(labels) for labels, samples in everything if any(v is not STALE and v == v for _, v in samples)}
        _flush(server, len(kept), first, last)


def _flush(server, count, first, last):
    def indexed():
        server.client.get("/internal/force_flush")
        query = {"match[]": '{__name__!=""}', "start": first / 1000 - 1, "end": last / 1000 + 1}
        return len(server.client.get("/api/v1/series", params=query).json()["data"]) >= count

    wait_for(indexed, "VictoriaMetrics to index what was written")
    server.client.get("/internal/force_flush")


def write_histogram(server, counts):
    """A `counter` as a native histogram with one bucket. Prometheus needs --enable-feature=native-histograms."""
    ((labels, samples),) = counts

    def histogram(at, count):  # count_int, one positive span, its delta in zigzag, timestamp
        bucket = _field(11, b"\x10\x01") + _field(12, _varint(count * 2))
        return _field(4, b"\x08" + _varint(count) + bucket + b"\x78" + _varint(at))

    _send(server, _field(1, _labels(labels) + b"".join(histogram(at, round(count)) for at, count in samples)))


def _send(server, message):
    if message:
        reply = server.client.post(
            "/api/v1/write",
            content=bytes(cramjam.snappy.compress_raw(bytes(message))),
            headers={"Content-Encoding": "snappy", "Content-Type": "application/x-protobuf"},
        )
        assert reply.is_success, reply.text


def _ms(time):
    return round((time.timestamp() if isinstance(time, datetime) else time) * 1000)


# The rest is protobuf's wire format, for the four messages of prompb/types.proto that remote write 1.0 needs.


def _labels(labels):
    pairs = sorted(labels.items())
    return b"".join(_field(1, _field(1, name.encode()) + _field(2, str(value).encode())) for name, value in pairs)


def _samples(samples):
    pack = struct.Struct("<d").pack
    return b"".join([_up_to_value(at) + (_STALE_BITS if value is STALE else pack(value)) for at, value in samples])


@lru_cache(maxsize=2**16)
def _up_to_value(at):
    return _field(2, b"\x10" + _varint(at) + b"\x09" + bytes(8))[:-8]


def _field(number, content):
    return bytes([number << 3 | 2]) + _varint(len(content)) + content


def _varint(number):
    encoded = bytearray()
    while number > 0x7F:
        encoded.append(number & 0x7F | 0x80)
        number >>= 7
    return bytes([*encoded, number])

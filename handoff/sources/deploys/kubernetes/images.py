"""Which of a pod's containers is the app, and which version its image is."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from handoff.sources.deploys.sequence import short_revision

_SIDECAR = re.compile(
    r"(?:proxy|exporter|reloader|sidecar|agent|collector)$"
    r"|^(?:istio|linkerd|envoy|daprd|fluent|filebeat|promtail|vector|otel|otc-|cloud-?sql|vault-|consul-)"
)
_DIGEST = re.compile(r"(?:^|[@/])sha256:([0-9a-f]{64})$")


class Image(NamedTuple):
    container: str
    repository: str  # its last part
    tag: str  # empty: it is asked for by its digest alone
    digest: str  # empty: it has not been pulled

    @classmethod
    def of(cls, labels: Mapping[str, str], container: str) -> "Image":
        # `image_spec` is what was asked for. `image` is any name that the node knows the same build by.
        asked = labels.get("image_spec") or labels.get("image", "")
        pinned = _DIGEST.search(asked)
        digest = pinned or _DIGEST.search(labels.get("image_id", ""))
        repository, _, tag = asked[: pinned.start() if pinned else None].rpartition("/")[2].partition(":")
        tag = tag or ("latest" if repository and not pinned else "")
        return cls(container, repository, short_revision(tag), digest[1][:7] if digest else "")


class Build(NamedTuple):
    """What the main container of one template runs."""

    tag: str
    digests: frozenset[str]  # nodes of two architectures can report two for one build

    @classmethod
    def of(cls, images: Iterable[Image]) -> "Build | None":
        """The first image decides the tag."""
        found = [image for image in images if image.tag or image.digest]
        if not found:
            return None
        return cls(found[0].tag, frozenset(each.digest for each in found if each.tag == found[0].tag) - {""})

    def is_same(self, other: "Build") -> bool:
        unknown = not (self.digests and other.digests)
        return self.tag == other.tag and (unknown or not self.digests.isdisjoint(other.digests))

    def version(self, *, moved: bool) -> str:
        """A tag that has stood for several builds needs the digest beside it."""
        digest = min(self.digests, default="") if moved or self.tag in ("", "latest") else ""
        return "@".join(filter(None, (self.tag, digest)))


def main_container(workload: str, images: Iterable[Image]) -> str:
    """The one that is named like the workload; failing that, one that is no sidecar; of those, one that changed."""
    by_container = defaultdict(list)
    for image in images:
        by_container[image.container].append(image)

    def rank(container: str) -> tuple[bool, bool, bool, int, str]:
        names = {container, *(image.repository for image in by_container[container])} - {""}
        return (
            workload not in names,
            bool(_SIDECAR.search(container)),
            not any(f"-{name}-" in f"-{workload}-" for name in names),
            -len({image.tag for image in by_container[container]}),
            container,
        )

    return min(by_container, key=rank, default="")

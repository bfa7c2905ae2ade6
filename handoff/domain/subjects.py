"""What an alert is about."""

from typing import NamedTuple

from typing_extensions import TypedDict

# A service and the workload behind it are one thing to a person, and so are a node and its host.
_FAMILIES = {"workload": "service", "job": "service", "host": "node"}


class Subject(NamedTuple):
    """Empty parts are unknown. A tuple, because subjects are grouped by and a storm has thousands."""

    cluster: str = ""
    namespace: str = ""
    # volume, workload, job, service, queue, node, host, endpoint, resource, namespace, or one of `subject_labels`
    kind: str = ""
    name: str = ""

    @property
    def qualified(self) -> str:
        """`shop/checkout-api`, or the bare name outside a namespace."""
        return f"{self.namespace}/{self.name}" if self.namespace and self.kind != "namespace" else self.name

    @property
    def spellings(self) -> tuple[str, ...]:
        """What a person may call it: `checkout`, `shop/checkout`, and either behind its cluster and a slash."""
        names = dict.fromkeys(filter(None, (self.name, self.qualified)))
        return (*names, *(f"{self.cluster}/{name}" for name in names if self.cluster))

    @property
    def family(self) -> str:
        return _FAMILIES.get(self.kind, self.kind)

    @property
    def identity(self) -> "Subject":
        """Equal for the subjects that are one thing."""
        return (
            Subject(self.cluster, self.namespace, _FAMILIES[self.kind], self.name) if self.kind in _FAMILIES else self
        )


class SubjectOut(TypedDict):
    """A subject as all public JSON has it."""

    cluster: str | None
    namespace: str | None
    kind: str | None
    name: str | None


def subject_out(subject: Subject) -> SubjectOut:
    cluster, namespace, kind, name = (part or None for part in subject)
    return SubjectOut(cluster=cluster, namespace=namespace, kind=kind, name=name)


def subject_of(out: SubjectOut) -> Subject:
    return Subject(out["cluster"] or "", out["namespace"] or "", out["kind"] or "", out["name"] or "")

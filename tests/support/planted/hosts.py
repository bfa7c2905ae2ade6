"""Plain hosts under node-exporter, a few other exporters and services' own metrics, and the ways they fail."""

from tests.support.planted.site import APPS, HOUR, MINUTE, Site

_STORES = {"postgres": 9187, "redis": 9121, "rabbitmq": 15692}


class HostSite(Site):
    def __init__(self, chance, labels, *, shared):
        super().__init__(chance, labels, shared=shared)
        self._naming = chance.choice(("{role}-{n}", "{role}{n:02}.dc1.example.com", "10.1.{net}.{n}"))
        self._node_job = chance.choice(("node", "node_exporter"))
        self._by_instance = self.maybe(0.4)  # whether services' rules keep `instance`
        servers = [self._host("app", 0, n) for n in range(1, chance.randint(12, 24))]
        self.apps = list(APPS[::2])
        self.hosts = {app: chance.sample(servers, chance.randint(1, 3)) for app in self.apps}
        self.hosts |= {name: [self._host(name, net, n) for n in (1, 2)] for net, name in enumerate(_STORES, 1)}
        self.machines = sorted({host for hosts in self.hosts.values() for host in hosts})
        self.doomed = None
        if self.maybe(0.5):
            for name in map(str.title, _STORES):
                self.inhibit_rules.append((f'alertname="{name}Down"', f'alertname="{name}ReplicationLag"', ["job"]))

    def doom(self, start):
        """Chooses the host that will fail, before any other failure chooses what to hit."""
        self.doomed = self.chance.choice(self.machines)
        self.taken |= {self.doomed, *self._on(self.doomed)}

    def _host(self, role, net, n):
        return self._naming.format(role=role, net=net, n=n)

    def _on(self, host):
        return [name for name, hosts in self.hosts.items() if host in hosts]

    def _node(self, host, **labels):
        return {"job": self._node_job, "instance": f"{host}:9100", **labels}

    def _target(self, name, host):
        port = _STORES.get(name) or 8000 + self.apps.index(name)
        return {"job": name, "instance": f"{host}:{port}", self.service_label: name}

    def _suffers(self, cause, app, span, count, hosts=None):
        targets = [self._target(app, host) for host in hosts or self.hosts[app]]
        state = self.chance.getstate()
        for number, labels in enumerate(targets if self._by_instance else [{self.service_label: app}]):
            self.chance.setstate(state)  # the same symptoms on each
            self.suffers(cause, app, labels, (span[0] + 11 * number, span[1]), count)

    def _machine(self):
        """One that no other failure has hit, nor any service on it."""
        free = [host for host in self.machines if self.shared or self.taken.isdisjoint(self._on(host))]
        (host,) = self.take(free) or self.take(self.machines)
        self.taken.update(self._on(host))
        return host

    def node(self, start):
        host, span = self.doomed, (start, self.ending(start, 8))
        if self.maybe(0.3):
            gasping = start - self.minutes(12, 40), start
            self.holds("node", "HostOutOfMemory", 5, gasping, self._node(host))
            self.holds("node", "HostHighLoad", 5, (gasping[0] + self.minutes(1, 5), start), self._node(host))
        self.holds("node", "InstanceDown", 2, span, self._node(host), "critical")
        if self.maybe(0.5):
            self.holds("node", "PingFailed", 1, span, {"job": "blackbox-icmp", "instance": host}, "critical")
        for name in self._on(host):
            self.holds("node", "InstanceDown", 2, (start, span[1] + MINUTE), self._target(name, host), "critical")
            if len(self.hosts[name]) == 1:
                probe = {"job": "blackbox-http", "instance": f"https://{name}.example.com/health"}
                self.holds("node", "ProbeFailed", 2, span, probe, "critical")

    def rollout(self, start):
        (app,) = self.take(self.apps)
        spans = self.releases(app, start)
        span = start + self.minutes(0.5, 2), spans[-1][1] + MINUTE
        if self.maybe(0.6):
            self._suffers("rollout", app, span, self.chance.randint(1, 3))
            return
        for number, host in enumerate(self.hosts[app]):  # one after another
            down = span[0] + number * self.minutes(0.5, 2), span[1]
            self.holds("rollout", "InstanceDown", 2, down, self._target(app, host), "critical")
            unit = self._node(host, name=f"{app}.service", state="failed", type="simple")
            self.holds("rollout", "SystemdUnitFailed", 5, down, unit)

    def volume(self, start):
        host = self._machine()
        disk = self._node(host, device="/dev/sdb1", fstype="xfs", mountpoint=self.chance.choice(("/", "/var", "/srv")))
        low = start + self.minutes(10, 120)
        critical = low + self.minutes(20, 180)
        end = self.ending(max(low, start + HOUR), 15, 240)
        self.holds("volume", "DiskWillFillSoon", 30, (start, end), disk)
        self.holds("volume", "DiskSpaceLow", 5, (low, end), disk)
        self.holds("volume", "DiskSpaceLow", 2, (critical, end), disk, "critical")
        if self.maybe(0.25) and (full := critical + self.minutes(20, 90)) < end:
            for app in (name for name in self._on(host)[:1] if name in self.apps):
                self._suffers("volume", app, (full, end), 1, [host])

    def dependency(self, start):
        span = start, self.ending(start, 12, 120)
        stores = self.take(_STORES) if self.maybe(0.75) else []
        for store in stores:
            (primary, replica), title = self.hosts[store], store.title()
            self.holds("dependency", f"{title}Down", 1, span, self._target(store, primary), "critical")
            lagging = start + self.minutes(0.5, 3), span[1]
            self.holds("dependency", f"{title}ReplicationLag", 5, lagging, self._target(store, replica))
        if not stores:
            probe = {"job": "blackbox-http", "instance": "https://api.cards.example.com/health"}
            self.holds("dependency", "ProbeFailed", 2, span, probe, "critical")
        for app in self.take(self.apps, self.chance.randint(2, 7)):
            self._suffers("dependency", app, span, self.chance.randint(1, 3))

    def noise(self, start):
        if self.maybe(0.25):
            name, labels = "CertificateExpiresSoon", {"job": "blackbox-http", "instance": "https://old.example.com"}
        else:
            name = self.chance.choice(("HostClockSkew", "HostHighLoad", "HostSwapFillingUp", "HostDiskBusy"))
            labels = self._node(self._machine())
        for span in self.habit(start):
            self.holds("noise", name, 10, span, labels)

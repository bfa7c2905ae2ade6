"""The English that the checks know. Each list errs towards letting ordinary prose pass."""


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


NUMBERS = _words("""
    zero two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen seventeen
    eighteen nineteen twenty thirty forty fifty sixty seventy eighty ninety hundred hundreds thousand thousands million
    millions billion dozen dozens twice thrice half halved doubled doubling tripled quadrupled twofold threefold tenfold
    percent third fourth fifth sixth seventh eighth ninth tenth
""")

DATES = _words("""
    midnight noon midday o'clock yesterday monday tuesday wednesday thursday friday saturday sunday
    january february april june july august september october november december
""")

# Capitalised, and yet no claim about this shift.
COMMON_NAMES = _words("""
    i ok alertmanager prometheus slo slos sli sla api apis cpu http https tls ssl dns tcp io db oom sre ci ui url id
""")

# Systems that a model likes to blame. Each is allowed where a cited fact mentions it.
SYSTEMS = _words("""
    redis memcached postgres postgresql mysql mariadb mongodb mongo cassandra dynamodb elasticsearch opensearch kafka
    rabbitmq zookeeper etcd nginx haproxy istio cloudflare fastly akamai aws gcp azure stripe paypal adyen clickhouse
    kubernetes grafana datadog splunk jenkins okta twilio
""")

PROGRAMS = _words("""
    kubectl helm sudo systemctl journalctl rm curl wget ssh scp docker terraform ansible psql bash sh chmod chown pkill
    killall iptables amtool promtool argocd gcloud git npm pip mkfs dd fsck
""")

# Ends of hyphenated words that make them the name of a system, unlike "follow-up" or "customer-facing".
NAME_ENDINGS = _words("""
    api db svc service server worker gateway proxy cache queue primary replica prod production staging canary cluster
    node pod backend frontend east west north south central
""")
ORDINARY_BEGINNINGS = _words("per single same cross multi non pre in self")

# What may follow "ask" or "deployed by" without being somebody's name.
NOT_NAMES = _words("""
    the a an its their your our his her this that these those them it you whoever someone anyone for about whether if
    what why how when before after around now hand mistake then design default and or to is was in on at
    details information
""")

# Steps that change something, and the ways to spell each. Looking, checking and asking need no source.
STEPS = {
    "restart": r"restart\w*|reboot\w*|bounc(?:e|ing)|recycl(?:e|ing)|power.cycl\w+",
    "roll back": r"roll(?:ing)?[ -]?(?:(?:\S+ ){0,3}?)back|revert\w*|undo|downgrad\w+",
    "deploy": r"re-?deploy\w*|upgrad(?:e|ing)|roll(?:ing)? forward",
    "delete": r"delet(?:e|ing)|remov(?:e|ing)|purg(?:e|ing)|wip(?:e|ing)|truncat(?:e|ing)"
    r"|drop(?:ping)?(?= (?:the|all|old)\b)",
    "clear": r"prun(?:e|ing)|flush(?:ing)?|(?:clear(?:ing)?|clean(?:ing)?)(?= (?:the|all|old|out|up|logs)\b)",
    "drain": r"drain(?:ing)?|cordon(?:ing)?|evict(?:ing)?",
    "scale": r"scal(?:e|ing)|resiz(?:e|ing)|(?:increas|rais|reduc)(?:e|ing)(?= the\b)"
    r"|add(?:ing)?(?= (?:a|more|another)\b)",
    "fail over": r"fail(?:ing)?[ -]?over|promot(?:e|ing)|switch(?:ing)?(?= (?:to|over|the|traffic)\b)",
    "stop": r"kill(?:ing)?|terminat(?:e|ing)|shut(?:ting)? ?down|disabl(?:e|ing)|turn(?:ing)? off"
    r"|(?:stop(?:ping)?|paus(?:e|ing)|block(?:ing)?)(?= (?:the|all|it)\b)",
    "silence": r"(?:re-?)?(?:silenc|mut|snooz)(?:e|ing)(?= (?:it|the|this|them|all|Ⓐ)(?!\w))"
    r"|extend(?:ing)?|renew(?:ing)?",
    "ignore": r"ignor(?:e|ed|ing)|disregard\w*|dismiss\w*",
    "rotate": r"rotat(?:e|ing)|revok(?:e|ing)|reset(?:ting)?",
    "approve": r"approv(?:e|ing)|merg(?:e|ing)",
    "send": r"send(?:ing)?|past(?:e|ing)|upload(?:ing)?|download(?:ing)?|install(?:ing)?",
}

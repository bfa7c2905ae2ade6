import pytest

from handoff.domain.errors import UsageError
from tests.support.changes import job_of


@pytest.mark.parametrize(
    ("table", "keys", "message"),
    [
        ("deploys", 'kind="file"', "needs path or url"),
        ("deploys", 'kind="file", path="a.csv", url="https://example.com/a.csv"', "and not both"),
        ("deploys", 'kind="file", path="a.csv", repo="a/b"', "repo does not go with kind 'file', which takes path"),
        ("deploys", 'kind="file", path="a.csv", token="abc"', "token needs a url"),
        ("deploys", 'kind="file", url="${UNSET}"', "url is empty"),
        ("deploys", 'kind="file", path="a.csv", date_order="ydm"', "'dmy' or 'mdy'"),
        ("deploys", 'kind="file", pth="a.csv"', "the nearest valid one is 'path'"),
        ("deploys", 'kind="flux"', "'file', 'github', 'argocd', 'prometheus' or 'kubernetes'"),
        ("deploys", 'kind="kubernetes", prometheus=["eu"], url="http://127.0.0.1:9"', "prometheus or url, not both"),
        ("deploys", 'kind="github", repo="https://github.com/a/b"', "an owner and a name"),
        ("deploys", 'kind="github", repo="a/.."', "an owner and a name"),
        ("deploys", 'kind="github", api_url="${UNSET}", token="abc"', "api_url is empty"),
        ("deploys", 'kind="argocd"', "needs url"),
        ("deploys", 'kind="prometheus"', "needs metric"),
        ("deploys", 'kind="prometheus", metric="sum(build_info)"', "a plain selector"),
        ("deploys", 'kind="prometheus", metric="build_info", app_label="a) or (b"', "not a label name"),
        ("incidents", 'kind="pagerduty", token="${UNSET}"', "needs token"),
        ("incidents", 'kind="pagerduty", token="abc", label="sev1"', "label does not go with kind 'pagerduty'"),
        ("incidents", 'kind="github", services=["P1"]', "services does not go with kind 'github'"),
    ],
)
def test_a_source_that_cannot_work_is_refused_with_the_reason(tmp_path, table, keys, message):
    with pytest.raises(UsageError) as refusal:
        job_of(tmp_path, f"{table} = [{{{keys}}}]")
    assert f"{table}[1]" in str(refusal.value)
    assert message in str(refusal.value)


@pytest.mark.parametrize(
    ("toml", "message"),
    [
        ('deploys = [{kind="kubernetes"}]', "needs a url or a"),
        (
            'deploys = [{kind="kubernetes", prometheus="us"}]\nprometheus = [{name="eu", url="http://127.0.0.1:9"}]',
            "asks 'us'",
        ),
    ],
)
def test_rollouts_need_a_store_that_is_configured(tmp_path, toml, message):
    with pytest.raises(UsageError, match=message):
        job_of(tmp_path, toml)


def test_the_credentials_in_an_address_are_secrets(tmp_path):
    job = job_of(tmp_path, 'deploys = [{kind="file", url="https://ci:open-sesame@example.com/log?key=12345678"}]')
    assert job.redactor.text("open-sesame and key=12345678") == "[redacted] and [redacted]"

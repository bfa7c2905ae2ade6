"""Every key of the first release's JSON is still there, with its type. New keys are no change."""

from pathlib import Path

from handoff.config import parse_config
from handoff.config.job import Job
from handoff.tools.mcp_server import build_server
from tests.support import release
from tests.support.servers import free_port


def changed(before, now, fits):
    return {
        path: (types, now.get(path)) for path, types in before.items() if not fits(set(types), set(now.get(path, ())))
    }


def gives_no_new_type(before, now):
    return now <= before and (bool(now - {"null"}) or now == before)


def test_commands_still_print_every_key_with_its_type(cli, tmp_path):
    release.checkout(tmp_path)

    shapes = release.command_shapes(lambda *args, now: cli(*args, now=now).json, f"http://127.0.0.1:{free_port()}")

    for command, before in release.expected("commands").items():
        assert changed(before, shapes[command], gives_no_new_type) == {}, command


def test_mcp_tools_still_take_every_argument_and_give_every_key():
    job = Job(parse_config("", Path("handoff.toml"), {}), {}, release.NOW)

    tools = release.tool_shapes(build_server(job, lambda: release.NOW))

    for name, before in release.expected("tools").items():
        assert set(tools[name]["required"]) <= set(before["required"]), name
        assert changed(before["input"], tools[name]["input"], set.issubset) == {}, name
        assert changed(before["output"], tools[name]["output"], gives_no_new_type) == {}, name

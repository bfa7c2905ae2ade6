import pytest

from tests.support.oncall_repo import OncallRepo


@pytest.fixture
def repo(tmp_path):
    """In the directory from which the `cli` fixture runs."""
    return OncallRepo(tmp_path)


@pytest.fixture
def folder(tmp_path):
    """The same without git, which is quicker where authors from git do not matter."""
    return OncallRepo(tmp_path, git=False)

import pytest

from tests.deploy.plain import DEPLOY, output


@pytest.fixture(scope="session")
def secrets_file(tmp_path_factory):
    file = tmp_path_factory.mktemp("secrets") / "env"
    output("sh", DEPLOY / "make-secrets", file)
    return file

from tests.stream.conftest import db  # noqa: F401

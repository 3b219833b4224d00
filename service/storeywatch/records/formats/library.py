"""The boundary to the field's libraries, which are optional."""

from collections.abc import Iterator
from contextlib import contextmanager

from storeywatch.domain.errors import BadInputError, StoreywatchError


@contextmanager
def library_errors(kind: str, extra: str) -> Iterator[None]:
    """Turn a missing library, and whatever it raises on a bad file, into a message."""
    try:
        yield
    except ImportError as error:
        raise BadInputError(
            f"reading {kind} needs an extra: pip install 'storeywatch[{extra}]'"
        ) from error
    except StoreywatchError:
        raise
    except Exception as error:  # These libraries raise the bare class.
        raise BadInputError(
            f"truncated or damaged {kind}: {' '.join(str(error).split()):.300}"
        ) from error

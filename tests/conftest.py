import pytest

from aftermath.tools.town import draw_town


@pytest.fixture(scope="session")
def town(tmp_path_factory):
    """The drawn town. Every test shares its files, so none may change them."""
    return draw_town(tmp_path_factory.mktemp("town"))

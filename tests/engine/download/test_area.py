import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st

from aftermath.engine.download.area import cells_of, split_at_antimeridian
from aftermath.spec.errors import UserError

discs = st.builds(
    lambda x, y, radius: shapely.Point(x, y).buffer(radius, 3),
    *(st.floats(179, 181), st.floats(-1, 1), st.floats(0.01, 0.5)),
)


@settings(derandomize=True, max_examples=25, deadline=None)
@given(st.lists(discs, min_size=1, max_size=3))
def test_the_cells_are_small_and_make_up_the_area(parts):
    area = shapely.union_all(parts)
    cells = cells_of(split_at_antimeridian(area), 0.3)
    assert sum(shapely.area(cells)) == pytest.approx(area.area)
    bounds = shapely.bounds(cells)
    assert (bounds[:, 2:] - bounds[:, :2]).max() <= 0.3 + 1e-9
    assert abs(bounds).max() <= 180


def test_an_area_that_needs_too_many_queries_is_refused():
    with pytest.raises(UserError, match="over 1,000 queries"):
        cells_of(shapely.box(0, 0, 100, 1e-6), 0.03)

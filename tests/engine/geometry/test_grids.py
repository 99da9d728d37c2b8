import numpy as np
import pytest

from aftermath.engine.geometry.grids import TILE_M, TileIndex, compact_groups


@pytest.mark.parametrize("seed", range(5))
def test_each_point_is_in_one_tile_and_each_tile_in_one_group(seed):
    random = np.random.default_rng(seed)
    lon_lat = random.uniform((-170, -60), (170, 60)) + random.normal(0, 0.01, (300, 2))
    lon_lat[7] = np.nan
    tiles = TileIndex(lon_lat)
    assert tiles.of_point[7] == -1
    for tile, centre in enumerate(tiles.centres):
        assert tiles.members(tile).tolist() == np.flatnonzero(tiles.of_point == tile).tolist()
        apart = (lon_lat[tiles.members(tile)] - centre) * (np.cos(np.radians(centre[1])), 1)
        assert np.abs(apart).max() * 111_200 < 0.51 * TILE_M
    for count in (1, 9, 1000):
        groups = compact_groups(tiles.centres, tiles.counts, count)
        assert len(groups) == min(count, len(tiles.counts))
        assert sorted(np.concatenate(groups)) == list(range(len(tiles.counts)))

"""The contribution of each marching-cubes and marching-squares case to a region's size and boundary.

Bit 4z + 2y + x of a case says that corner (z, y, x) is inside. Vertices are midpoints of edges. Where a cube can be
triangulated in several ways (Lorensen and Cline, 1987), the choice is that of PyRadiomics 3.0.1.
"""

from itertools import product

import numpy as np

from harmon.core.arrays import FloatArray, IndexArray

_MIDPOINTS = np.array([point for point in product((0, 0.5, 1), repeat=3) if point.count(0.5) == 1])

# Cases 1 to 127, three midpoints a triangle. The complement of a case has the same triangles, reversed.
_TRIANGLES = """
041 250 241254 631 630046 250631 632256546 237 041237 537035 341374754 172671 720047467 501165675 547674 894 081891
250894 258289291 894631 689638308 250894631 896586635253 237894 189108237 537503894 375359391895 172671894
672286208896 894501165675 896865567 5a8 5a8041 0a802a 4a841a12a 5a8631 6300465a8 0a802a631 32a3a4634a84 2375a8
0412375a8 37aa83380 37a13a1a8418 1726715a8 a85720047467 a80a067a6601 a847a4674 945a95 105a151a9 94002992a 2a9291
a95945631 a95593305639 6310242942a9 3262962a9 945a95237 23710515a1a9 03443a4a937a 37a3a11a9 945a95172671
a90a05960720670 6700167a0094a90 67aa96 69b 490b096100b6 25069b b5449b5b21b6b12 1939b3 490b0930b 5b353259b501519
b324b254249b 2366922b79b2 79b972492420136 90393695079b975 13679b749754 79b972192 79b972492420 79b970750190 79b749754
8b464b 61bb1008b 6422402b658228b 8b55b15121b6 314834b38 830b38 5828328b3140 5828328b3 28b72b482236642 1367200b708b
03664058778b 13658778b 1424b28b472b 7200b708b 58778b140 58778b 5ab65b598569 49861bb10ab05a0 62ab6a602698680
49861b1ab12a 519598531b5a5b3 498ab5b05b30 180198ab2b32 498ab2b32 6986855363527ab 0521364987ab 9868368037ab 1364987ab
8529821927ab 0524987ab 1801987ab 4987ab 5ab65b456 61bb10ab05a0 640a602a0b6a 61b1ab12a 45a34ab3a314 ab5b05b30 ab2b32140
ab2b32 2366526457ab 0521367ab 0366407ab 1367ab 1424527ab 0527ab 1407ab 7ab
"""


def _build_cube_tables() -> tuple[IndexArray, FloatArray, FloatArray]:
    encoded_cases = _TRIANGLES.split()
    cases = np.repeat(np.arange(1, 128), [len(encoded) // 3 for encoded in encoded_cases])
    triangles = _MIDPOINTS[[int(digit, 16) for digit in "".join(encoded_cases)]].reshape(-1, 3, 3)
    first, second, third = triangles.transpose(1, 0, 2)
    areas = np.cross(second - first, third - first) / 2
    # A triangle and the origin span a signed volume that is linear in the cube's position.
    terms = np.zeros((256, 4))
    np.add.at(terms, cases, np.column_stack([areas, (areas * first).sum(axis=1)]) / 3)
    return np.concatenate([cases, 255 - cases]), np.tile(areas, (2, 1)), terms - terms[::-1]


def _compute_square_terms(case: int) -> tuple[float, int, int, int]:
    """Return the enclosed area, and the numbers of boundary segments along y, along x and diagonally."""
    if case in (0b0110, 0b1001):
        return 1 / 4, 0, 0, 2
    inside_count = case.bit_count()
    return (
        (0, 1 / 8, 1 / 2, 7 / 8, 1)[inside_count],
        case in (0b0101, 0b1010),
        case in (0b0011, 0b1100),
        inside_count % 2,
    )


TRIANGLE_CASES, TRIANGLE_AREAS, VOLUME_TERMS = _build_cube_tables()
SQUARE_TERMS = np.array([_compute_square_terms(case) for case in range(16)])

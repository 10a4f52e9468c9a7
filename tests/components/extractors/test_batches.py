from itertools import islice

import numpy as np

from imbtk.components.extractors._batches import augmented, balanced_batches


def test_batches_pair_the_minority_with_a_walk_through_the_majority():
    batches = np.array(list(islice(balanced_batches(np.arange(33) < 3, 6, np.random.default_rng(0)), 5)))
    assert np.sort(batches[:, :6]).tolist() == [[0, 0, 1, 1, 2, 2]] * 5
    assert sorted(batches[:, 6:].ravel()) == list(range(3, 33))


def test_augmenting_moves_a_dot_by_one_pixel_at_most_and_keeps_its_channel():
    images = np.zeros((200, 5, 7, 2), dtype=np.float32)
    images[:, 2, 3, 1] = 0.9
    noisy, clean = augmented(images, np.random.default_rng(0))
    places = {tuple(place) for place in np.argwhere(clean)[:, 1:].tolist()}
    assert places == {(row, column, 1) for row in (1, 2, 3) for column in (2, 3, 4)}
    assert clean.max() == 1
    assert 0.19 < (noisy - clean).std() < 0.21

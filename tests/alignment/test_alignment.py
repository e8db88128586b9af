import tracemalloc

import numpy as np
import pytest
from scipy.spatial.distance import pdist
from scipy.stats import special_ortho_group
from skada import SubspaceAlignmentAdapter
from sklearn.base import clone
from sklearn.decomposition import PCA
from sklearn.svm import SVC

import morrow
from morrow.alignment import ClassAlignment, ClusteredAlignment, SubspaceAlignment, join, subspace, tree

ESTIMATORS = [SubspaceAlignment(3), ClassAlignment(3), ClassAlignment(3, centre="labelled"), ClusteredAlignment(3)]


def drifting(steps, rows=120, width=6, seed=0):
    """Three classes that each wander. Returns rows, true labels, labels with few in the last step, and steps."""
    random = np.random.default_rng(seed)
    step, truth = np.repeat(np.arange(steps), rows), np.tile(np.arange(3), steps * rows // 3)
    centres = 5 * random.normal(size=(3, width)) + 2 * random.normal(size=(steps, 3, width)).cumsum(axis=0)
    X = centres[step, truth] + random.normal(size=(len(step), width)) * np.linspace(0.3, 1.2, width)
    return X, truth, np.where(np.arange(len(step)) < len(step) - rows + 9, truth, -1), step


def accuracy(aligned, truth, few):
    """Of an SVM on the labelled rows, scored on the others."""
    return SVC().fit(aligned[few >= 0], few[few >= 0]).score(aligned[few < 0], truth[few < 0])


@pytest.mark.parametrize(("rows", "width"), [(120, 6), (12, 30), (9000, 8)])
def test_unsupervised_alignment_agrees_with_skada(rows, width):
    X, _, _, steps = drifting(2, rows, width)
    theirs = SubspaceAlignmentAdapter(3).fit_transform(X, sample_domain=np.where(steps, -2, 1))
    ours = SubspaceAlignment(3).fit_transform(X, steps=steps)
    np.testing.assert_allclose(ours * np.sign((ours * theirs).sum(axis=0)), theirs, atol=1e-6)


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
def test_a_rotated_target_is_its_own_projection_and_only_the_source_moves(estimator):
    X, _, few, steps = drifting(2)
    X[steps == 1] = X[steps == 0] @ special_ortho_group.rvs(6, random_state=0)
    aligned = clone(estimator).fit_transform(X, few, steps=steps)
    np.testing.assert_allclose(aligned[steps == 1], PCA(3).fit_transform(X[steps == 1]), atol=1e-8)
    assert np.abs(np.abs(aligned[steps == 0]) - np.abs(PCA(3).fit_transform(X[steps == 0]))).max() > 1


def test_classes_that_shift_differently_need_labels():
    """The paper's Figure 2: the whole cloud matches after alignment, and the classes do not."""
    random, truth, steps = np.random.default_rng(0), np.tile([0, 1], 200), np.repeat([0, 1], 200)
    X = np.array([[[-3, 0], [3, 0]], [[6, 6], [2, 2]]])[steps, truth] + random.normal(size=(400, 2)) * [0.6, 0.3]
    few = np.where(np.arange(400) < 204, truth, -1)
    assert accuracy(SubspaceAlignment(2).fit_transform(X, steps=steps), truth, few) < 0.5
    assert accuracy(ClassAlignment(2).fit_transform(X, few, steps=steps), truth, few) > 0.98


@pytest.mark.parametrize("centre", ["class", "labelled"])
@pytest.mark.parametrize("count", [2, 4])
def test_source_classes_land_on_the_targets(count, centre):
    X, truth, few, steps = drifting(count)
    aligned = ClassAlignment(3, centre=centre).fit_transform(X, few, steps=steps)
    for label in range(3):
        anchors = (steps == count - 1) & ((truth if centre == "class" else few) == label)
        for step in range(count - 1):
            own = aligned[(steps == step) & (truth == label)]
            assert np.linalg.norm(own.mean(axis=0) - aligned[anchors].mean(axis=0)) < (1e-8 if count == 2 else 0.5)


@pytest.mark.parametrize("count", [2, 4])
@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
def test_the_signs_of_eigenvectors_change_nothing(estimator, count, monkeypatch):
    X, _, few, steps = drifting(count)
    before, random = clone(estimator).fit_transform(X, few, steps=steps), np.random.default_rng(0)

    def flipped(rows, size):
        found = subspace.principal(rows, size)
        return found._replace(matrix=found.matrix * random.choice([-1, 1], size))

    monkeypatch.setattr(join, "principal", flipped)
    np.testing.assert_allclose(pdist(clone(estimator).fit_transform(X, few, steps=steps)), pdist(before), atol=1e-7)


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
def test_rows_transform_alike_later_and_a_target_rows_label_is_never_used(estimator):
    X, truth, few, steps = drifting(4)
    fitted = clone(estimator)
    aligned, some = fitted.fit_transform(X, few, steps=steps), np.random.default_rng(0).permutation(len(X))[:90]
    np.testing.assert_allclose(fitted.transform(X[some], truth[some], steps=steps[some]), aligned[some], atol=1e-9)
    for labels in (None, (truth[steps == 3] + 1) % 3):
        np.testing.assert_allclose(fitted.transform(X[steps == 3], labels), aligned[steps == 3], atol=1e-9)


def test_the_tree_counts_each_row_once_and_merges_long_histories(monkeypatch):
    X, truth, few, steps = drifting(20, rows=30)
    sizes, fit_join = [], tree.fit_join
    monkeypatch.setattr(tree, "fit_join", lambda *given: sizes.append(len(given[1].groups)) or fit_join(*given))
    aligned = ClassAlignment(3).fit_transform(X, few, steps=steps)
    assert len(sizes) == 8 * 7 // 2
    assert (sizes[6], sizes[-1]) == (30, 600 - 90)  # the last step alone; all but the oldest merged step
    assert accuracy(aligned, truth, few) > 0.95


def test_clusters_align_the_parts_of_a_class_apart():
    random, part, steps = np.random.default_rng(0), np.tile([0, 1], 100), np.repeat([0, 1], 100)
    X = np.array([[[-20, 3], [20, -3]], [[-20, -3], [20, 3]]])[steps, part] + random.normal(size=(200, 2))

    def gap(estimator):
        aligned = estimator.fit_transform(X, ["a"] * 101 + [None] * 99, steps=steps)
        return np.linalg.norm(aligned[:100:2].mean(axis=0) - aligned[100::2].mean(axis=0))

    assert gap(ClusteredAlignment(2, n_clusters=2)) < 1e-6 < 3 < gap(ClassAlignment(2))


@pytest.mark.parametrize("kind", [SubspaceAlignment, ClassAlignment, ClusteredAlignment])
def test_two_target_rows_and_a_class_without_any(kind):
    X, truth, _, steps = (each[:122] for each in drifting(2, width=12))
    aligned = kind(10).fit_transform(X, truth, steps=steps)
    assert aligned.shape == (122, 1) and np.isfinite(aligned).all()


def test_memory_is_linear_in_rows():
    X, _, few, steps = drifting(2, rows=25_002, width=16)
    tracemalloc.start()
    ClusteredAlignment(8).fit_transform(X, few, steps=steps)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 5 * X.nbytes


def test_bad_input_is_explained():
    X, _, few, steps = drifting(2)
    with pytest.raises(morrow.InputError, match="two steps"):
        SubspaceAlignment().fit(X, steps=0 * steps)
    with pytest.raises(morrow.InputError, match="no labelled row"):
        ClassAlignment().fit(X, np.where(steps, -1, few), steps=steps)
    with pytest.raises(morrow.InputError, match="one value for each"):
        ClassAlignment().fit(X, steps=steps)

"""On the first run, a second process compiles for the first."""

import gc
import os
import runpy

import psutil
import pytest

import imbtk
from imbtk.components.compiling import compiling_ahead, wait_for_boosting
from imbtk.components.ensemblers._boosting import _run_rounds
from imbtk.components.trees._shapley import _node_counts, _shapley_values
from imbtk.ensemblers import BaggingRUSBoostClassifier
from imbtk.runtime.kernels._walk import _add_blocks


def children():
    return set(psutil.Process().children())


def test_the_kernels_program_compiles_for_the_types_of_real_use(capsys):
    runpy.run_module("imbtk.kernels", run_name="__main__")
    gc.enable()
    assert capsys.readouterr().out == "Boosting is compiled.\n"
    kernels = _run_rounds, _add_blocks, _node_counts, _shapley_values
    before = [len(kernel.signatures) for kernel in kernels]
    rows = imbtk.demo_table(200)
    classifier = imbtk.ImbalancedClassifier(n_trials=0, pinned={"ensembler.n_estimators": 2}, random_state=0)
    classifier.fit(rows.drop(columns="fraud"), rows["fraud"]).explain(rows)
    assert [len(kernel.signatures) for kernel in kernels] == before and before[0] == 1


def test_a_filled_cache_starts_no_process(signal):
    BaggingRUSBoostClassifier(1, n_rounds=1).fit(*signal)
    before = children()
    with compiling_ahead():
        assert children() <= before


@pytest.mark.skipif(os.cpu_count() == 1, reason="one core gets no second process")
def test_nobody_waits_for_a_process_that_died_and_none_outlives_a_failed_command(monkeypatch, tmp_path):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    before = children()
    with compiling_ahead():
        (child,) = children() - before
        child.kill()
        wait_for_boosting()
    with pytest.raises(KeyError), compiling_ahead():
        assert children() - before
        raise KeyError
    assert children() <= before

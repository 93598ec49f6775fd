"""The interpreter lock, Ctrl-C, progress, forks and the GPU. Each runs in a process that is given up on if it hangs."""

import os
import subprocess
import sys
import textwrap

import pytest

PRELUDE = """
import os, signal, threading, time, warnings
import networkx as nx, numpy as np, susan_kernel as sk
warnings.simplefilter("ignore")
# A background job inherits an ignored SIGINT.
signal.signal(signal.SIGINT, signal.default_int_handler)
small = [nx.gnp_random_graph(9, 0.4, seed=seed) for seed in range(20)]
def endless(**options):
    rng = np.random.default_rng(0)
    graphs = [sk.Graph(60, rng.integers(60, size=(200, 2))) for _ in range(10_000)]
    sk.gram(graphs, attribute="degree", lam=0.003, **options)
def in_child(check):
    if (child := os.fork()) == 0:
        signal.alarm(60)
        check()
        os._exit(0)
    assert os.waitpid(child, 0)[1] == 0
"""


def run(script, **environment):
    words = [sys.executable, "-c", PRELUDE + textwrap.dedent(script)]
    done = subprocess.run(words, capture_output=True, text=True, timeout=120, env=os.environ | environment)
    assert done.returncode == 0, done.stderr
    return done


def test_other_threads_run_and_ctrl_c_ends_the_work():
    script = """
        started = threading.Event()
        threading.Thread(target=lambda: (started.wait(), os.kill(os.getpid(), signal.SIGINT))).start()
        try:
            endless(threads=1, progress=lambda done, total: started.set())
        except KeyboardInterrupt:
            # The pool's one thread is free again.
            print(sk.gram(small, threads=1).shape)
    """
    assert run(script).stdout == "(20, 20)\n"


def test_ctrl_c_ends_the_work_inside_one_large_pair():
    script = """
        # This one pair would take hours.
        path = sk.Graph(3000, [(v, v + 1) for v in range(2999)])
        threading.Timer(1, os.kill, (os.getpid(), signal.SIGINT)).start()
        try:
            sk.gram([path], lam=0.1, min_length=100_000, max_length=100_000, normalize=True, threads=1)
        except KeyboardInterrupt:
            print(sk.gram(small, threads=1).shape)
    """
    assert run(script).stdout == "(20, 20)\n"


def test_progress_is_reported_and_its_exception_cancels():
    script = """
        seen = []
        sk.gram(small, progress=lambda *at: seen.append(at))
        assert seen[-1] == (210, 210)
        sk.Susan(progress=True).fit_transform(small)
        try:
            endless(progress=lambda done, total: 1 / 0)
        except ZeroDivisionError:
            print("cancelled")
    """
    done = run(script)
    assert "100%" in done.stderr and done.stdout == "cancelled\n"


def test_a_forked_child_can_load_fit_and_use_what_its_parent_fitted(root):
    script = f"""
        path = {str(root / "samples/solvents")!r}
        kernel, features = sk.Susan().fit(small), sk.SusanFeatures().fit(small)
        expected = kernel.transform(small), features.transform(small), sk.gram(sk.load(path))
        def check():
            found = kernel.transform(small), features.transform(small), sk.gram(sk.load(path))
            assert all(np.allclose(a, b) for a, b in zip(found, expected))
        in_child(lambda: (check(), in_child(check)))
        check()
        print("done")
    """
    assert run(script).stdout == "done\n"


@pytest.mark.skipif("SUSAN_REQUIRE_GPU" not in os.environ, reason="SUSAN_REQUIRE_GPU is not set")
def test_the_gpu_agrees_and_is_refused_where_it_would_hang_or_is_absent():
    refused = """
        def refused(work, words):
            try:
                work()
            except sk.DeviceError as error:
                return print(words in str(error), flush=True)
    """
    script = """
        kernel = sk.Susan(device="gpu")
        assert np.allclose(kernel.fit_transform(small), sk.gram(small, device="cpu"), rtol=2e-6)
        assert kernel.report_["routes"][0]["route"].startswith("gpu")
        in_child(lambda: (refused(lambda: kernel.transform(small), "forked"), vars(kernel).clear(), sk.gram(small)))
    """
    assert run(refused + script, SUSAN_GPU="0").stdout == "True\n"
    assert (
        run(refused + '    refused(lambda: sk.gram(small, device="gpu"), "SUSAN_GPU")', SUSAN_GPU="99").stdout
        == "True\n"
    )


@pytest.mark.skipif("SUSAN_REQUIRE_GPU" not in os.environ, reason="SUSAN_REQUIRE_GPU is not set")
def test_the_driver_is_kept_quiet_only_where_it_would_complain(monkeypatch, tmp_path):
    for name in ("XDG_RUNTIME_DIR", "NODEVICE_SELECT", "VK_DRIVER_FILES"):
        monkeypatch.delenv(name, raising=False)
    assert run('sk.gram(small, device="gpu")').stderr == ""
    for environment in ({"XDG_RUNTIME_DIR": str(tmp_path)}, {"DRI_PRIME": "1"}):
        assert run('print("NODEVICE_SELECT" in os.environ)', **environment).stdout == "False\n"

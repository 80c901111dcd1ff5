"""The pool: how many threads it starts, that they rest, and that it survives its host."""

import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from calls import every_call

import ukern
from ukern.core import threads
from ukern.core.choices import Chooser

CORES = len(os.sched_getaffinity(0))
needs_two_cores = pytest.mark.skipif(min(CORES, threads.cgroup_cpus()) < 2, reason="one core")

LARGE_JOB = """
    import os, threading, time
    import numpy as np, ukern

    def tasks():
        return set(os.listdir("/proc/self/task"))

    x = np.arange(1 << 20, dtype="i4").reshape(1024, 1024)
    before = tasks()

    def job(**options):
        '''Runs, and returns how many threads the pool has by now, with the caller.'''
        assert (ukern.transpose(x, **options) == x.T).all()
        return len(tasks() - before) + 1
"""


@pytest.fixture
def after_large_job(python):
    def run(script, **environment):
        return python(LARGE_JOB + script, **{"UKERN_NUM_THREADS": ""} | environment)

    return run


@pytest.fixture
def threads_with(tmp_path, monkeypatch):
    """The default count on 64 CPUs, where these files stand for /proc's and /sys's."""
    monkeypatch.setattr(threads, "CGROUP_ROOT", str(tmp_path))
    monkeypatch.setattr(threads, "OWN_CGROUPS", str(tmp_path / "own"))
    monkeypatch.setattr(threads, "OWN_MOUNTS", str(tmp_path / "mounts"))
    monkeypatch.setattr(threads, "cgroup_cpus", threads.cgroup_cpus.__wrapped__)
    monkeypatch.setattr(threads, "_from_environment", lambda: None)
    monkeypatch.setattr(os, "sched_getaffinity", lambda pid: set(range(64)))

    def count(files):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text and f"{text}\n")
            (tmp_path / name).with_name("cpu.cfs_period_us").write_text("100000\n")
        return threads.default_threads()

    return count


@pytest.mark.parametrize(
    "own, files, expected",
    [
        ("0::/", {"cpu.max": "200000 100000"}, 2),
        ("0::/", {"cpu.max": "250000 100000"}, 2),
        ("0::/", {"cpu.max": "50000 100000"}, 1),
        ("0::/", {"cpu.max": "max 100000"}, 64),
        ("0::/a/b", {"a/cpu.max": "300000 100000", "a/b/cpu.max": "max 100000"}, 3),
        ("0::/seen/from/the/host", {"cpu.max": "400000 100000"}, 4),
        ("3:cpu,cpuacct:/docker/f00", {"cpu,cpuacct/cpu.cfs_quota_us": "200000"}, 2),
        ("3:cpu:/job\n2:cpuset:/", {"cpu/job/cpu.cfs_quota_us": "500000"}, 5),
        ("3:cpu:/", {"cpu/cpu.cfs_quota_us": "-1"}, 64),
        ("", {}, 64),
    ],
)
def test_a_cgroup_quota_caps_64_cpus(threads_with, own, files, expected):
    assert threads_with({"own": own, **files}) == expected


@pytest.mark.parametrize(
    "own, top, folder, kind, quota",
    [
        ("4:cpuacct,cpu:/job", "/", "cpu,cpuacct", "cgroup x rw,cpuacct,cpu", "cpu,cpuacct/job"),
        ("4:cpu,cpuacct:/a/b", "/", "cpuacct,cpu", "cgroup x rw,cpu,cpuacct", "cpuacct,cpu/a"),
        ("4:cpuacct,cpu:/docker/f00", "/docker/f00", "c", "cgroup x ro,cpuacct,cpu", "c"),
        ("4:cpu:/docker/f00/job", "/docker/f00", "c", "cgroup x ro,cpu", "c/job"),
        ("4:cpu:/", "/..", "c", "cgroup x ro,cpu", "c"),
        ("4:cpu:/a b/c:d", r"/a\040b", r"x\040-\040y", "cgroup x rw,cpu", "x - y/c:d"),
        ("1:name=systemd:/\n0::/job", "/", "unified", "cgroup2 none rw", "unified/job"),
    ],
)
def test_a_quota_is_found_wherever_it_is_mounted(
    threads_with, tmp_path, own, top, folder, kind, quota
):
    mounts = [
        f"30 25 0:26 / {tmp_path}/set rw - cgroup cgroup rw,cpuset",
        f"31 25 0:27 /another/job {tmp_path}/other rw - {kind}",
        f"32 25 0:27 {top} {tmp_path}/{folder} rw,nosuid shared:9 - {kind}",
    ]
    quotas = {quota: "300000", "set": "100000", "other": "100000" * (top != "/..")}
    files = {f"{name}/cpu.cfs_quota_us": text for name, text in quotas.items()}
    assert threads_with({"own": own, "mounts": "\n".join(mounts), **files}) == 3


@pytest.mark.parametrize("text", ["0", "-1", "two", "1.5"])
def test_a_bad_thread_count_in_the_environment_is_named(monkeypatch, text):
    monkeypatch.setenv("UKERN_NUM_THREADS", text)
    with pytest.raises(ValueError, match=f"UKERN_NUM_THREADS is '{text}'"):
        threads._from_environment.__wrapped__()


@needs_two_cores
def test_threads_start_only_for_a_large_job_and_within_the_affinity(after_large_job):
    script = """
    ukern.transpose(np.ones((10, 10), "f4"))
    small = len(tasks() - before) + 1
    plan, cpus = ukern.plan(ukern.transpose, x), os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(cpus)})
    plan()
    confined = len(tasks() - before) + 1
    os.sched_setaffinity(0, sorted(cpus)[:2])
    print(small, confined, job(), job(threads=3))
    """
    assert after_large_job(script) == "1 1 2 3"


@needs_two_cores
@pytest.mark.host
@pytest.mark.parametrize("options", ["", "threads=2"])
@pytest.mark.parametrize("pinned", ["another thread", "the main thread"])
def test_a_first_call_while_pinned_leaves_no_trace(after_large_job, pinned, options):
    script = f"""
    cpus = os.sched_getaffinity(0)

    def first_call():
        os.sched_setaffinity(0, {{min(cpus)}})
        job({options})

    if {pinned!r} == "the main thread":
        first_call()
        os.sched_setaffinity(0, cpus)
    else:
        thread = threading.Thread(target=first_call)
        thread.start()
        thread.join()
        while str(thread.native_id) in tasks():
            time.sleep(0.001)
    count = job({options})
    print(count > 1, all(os.sched_getaffinity(int(task)) == cpus for task in tasks()))
    os.sched_setaffinity(0, {{max(cpus)}})
    job({options})
    print(all(os.sched_getaffinity(int(task)) == {{max(cpus)}} for task in tasks() - before))
    """
    assert after_large_job(script).split() == ["True"] * 3


def test_the_environment_sets_the_default_even_above_the_cores(after_large_job):
    script = """
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    print(job(threads=1), job())
    """
    assert after_large_job(script, UKERN_NUM_THREADS="3") == "1 3"


def test_threadpoolctl_sees_and_limits_the_pool(after_large_job):
    pytest.importorskip("threadpoolctl")
    script = """
    from threadpoolctl import threadpool_info, threadpool_limits

    def seen():
        [own] = [pool for pool in threadpool_info() if pool["user_api"] == "ukern"]
        return own["num_threads"]

    plan = ukern.plan(ukern.transpose, x)
    with threadpool_limits(1):
        plan()
        print(seen(), job())
    with threadpool_limits(2, user_api="ukern"):
        print(seen(), job())
    print(seen(), job())
    """
    assert after_large_job(script, UKERN_NUM_THREADS="3").splitlines() == ["1 1", "2 2", "3 3"]


@pytest.mark.host
def test_idle_workers_sleep_and_are_not_pinned(after_large_job):
    script = """
    assert job(threads=3) == 3
    assert all(os.sched_getaffinity(int(t)) == os.sched_getaffinity(0) for t in tasks())
    start = time.process_time()
    time.sleep(1)
    print(time.process_time() - start)
    assert job(threads=3) == 3
    """
    assert float(after_large_job(script, OPENBLAS_NUM_THREADS="1")) < 0.010


@pytest.mark.host
def test_work_runs_on_fewer_threads_if_none_can_be_started(after_large_job):
    script = """
    import resource
    out = ukern.transpose(x, threads=1)
    plan = ukern.plan(ukern.transpose, x, out=out, threads=4)
    out[...] = 0
    soft, hard = resource.getrlimit(resource.RLIMIT_AS)
    size = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (size + (1 << 20), hard))  # no room for a stack
    plan()
    resource.setrlimit(resource.RLIMIT_AS, (soft, hard))
    assert (out == x.T).all()
    print(len(tasks() - before) + 1, job(threads=4))
    """
    assert after_large_job(script) == "1 4"


@pytest.mark.host
def test_a_child_of_fork_finishes_even_if_another_thread_was_inside_a_call(after_large_job):
    script = """
    import signal
    ones = np.ones((400, 400), "f4")
    plan, busy = ukern.plan(ukern.matmul, ones, ones, threads=2), True

    def keep_calling():
        while busy:
            plan()

    def child_status():
        if pid := os.fork():
            return os.waitpid(pid, 0)[1]
        signal.alarm(60)
        global before
        before = tasks()
        os._exit(0 if (plan() == 400).all() and job(threads=2) == 2 else 1)

    job(threads=2)
    statuses = [child_status()]
    thread = threading.Thread(target=keep_calling)
    thread.start()
    statuses += [child_status() for _ in range(10)]
    busy = False
    thread.join()
    assert (plan() == 400).all()
    print(set(statuses))
    """
    assert after_large_job(script) == "{0}"


def test_signals_go_to_the_programs_own_threads(after_large_job):
    script = """
    import signal
    job(threads=2)
    signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGUSR1})
    os.kill(os.getpid(), signal.SIGUSR1)  # a worker that took it would end the process
    print(signal.Signals(signal.sigwait({signal.SIGUSR1})).name)
    """
    assert after_large_job(script, OPENBLAS_NUM_THREADS="1") == "SIGUSR1"


def test_eight_python_threads_on_one_shape_each_get_their_own_answer():
    q = ukern.Quant(1.0)

    def right(seed):
        # A strided operand and an overlapping `out` both go through the workspace.
        a, b = np.random.default_rng(seed).integers(0, 128, (2, 300, 600), np.uint8)
        total, square = a[:, ::2] + b[:, ::2], a[:, :300].copy()
        for turn in range(20):
            if not (ukern.qadd(a[:, ::2], b[:, ::2], q, q, q, threads=2) == total).all():
                return False
            ukern.transpose(square, out=square, threads=2)
            if not (square == (a[:, :300] if turn % 2 else a[:, :300].T)).all():
                return False
        return True

    with ThreadPoolExecutor(8) as pool:
        assert all(pool.map(right, range(8)))


@pytest.mark.host
@every_call
def test_the_threads_of_a_large_job_keep_out_of_each_others_way(call):
    # In Fortran order and the other byte order, the operands are staged in each thread's scratch.
    x = call.matrix(2000, 200)
    expected = call.expected(x)
    plan = call.plan(x.astype(x.dtype.newbyteorder(), order="F"), threads=4)
    assert plan.program.threads > 1
    for _ in range(20):
        assert (plan() == expected).all()


def test_calls_on_one_plan_take_turns():
    q, total = ukern.Quant(1.0), np.zeros(1 << 20, np.uint8)
    plan = ukern.plan(ukern.qadd, total, np.ones_like(total), q, q, q, out=total, threads=1)
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda _: plan(), range(200)))
    assert (total == 200).all()


def test_no_tuning_of_one_size_of_tile_changes_a_convolutions_bits():
    random = np.random.default_rng(0)
    layer = ukern.Conv2d(random.standard_normal((8, 3, 3, 3), "f4"), padding=1, layout="NHWC")
    plan = ukern.plan(layer, random.standard_normal((1, 40, 40, 3), "f4"), threads=1)
    bits = plan().tobytes()
    choices = [d for d in plan.program.decisions if d.knob == "kernel" and "product" in d.key]
    assert choices
    for decision in choices:
        for value in decision.values:
            tuned = ukern.Plan(plan.request, Chooser({decision.key: {"kernel": value}}))
            assert tuned().tobytes() == bits, value

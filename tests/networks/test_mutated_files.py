from pathlib import Path

FILES = 600


def test_mutated_files_run_or_are_refused_in_bounded_time_and_memory(python):
    script = f"""
        import sys
        sys.path.insert(0, {str(Path(__file__).parent)!r})
        import mutate, resource
        mutate.main(0, 20)
        before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        ran = mutate.main(20, {FILES})
        print(ran, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before)
    """
    ran, grown_kib = map(int, python(script).split())
    assert FILES / 10 < ran < FILES * 9 / 10, "both outcomes must be common"
    assert grown_kib < 500_000

"""The same jobs under pytest-benchmark. asv imports this file too, where pytest is absent."""

import toy


def pytest_generate_tests(metafunc):
    metafunc.parametrize("job", list(toy.JOBS))


def test_run(benchmark, job):
    benchmark(toy.run, job)

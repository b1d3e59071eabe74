"""The estimators, paths and cross-validation under pytest-benchmark."""

from .checkout import cases, verified


def pytest_generate_tests(metafunc):
    metafunc.parametrize("name", [case.name for case in cases.MODELS])


def test_fit(benchmark, name):
    case = next(case for case in cases.MODELS if case.name == name)
    benchmark.group = "estimators"
    result = benchmark(verified(case))
    benchmark.extra_info["epsilon"] = case.verify(result)

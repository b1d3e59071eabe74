"""The same cases under pytest-benchmark: `pytest benchmarks`.

asv imports every module of this folder where pytest is absent, so this one does not import it.
"""

from .checkout import cases, iterations, verified


def pytest_generate_tests(metafunc):
    rows = [(case.solver, case.n, case.d, case.beta) for case in cases.CASES]
    metafunc.parametrize("solver, n, d, beta", rows, ids=[case.name for case in cases.CASES])


def test_solve(benchmark, solver, n, d, beta):
    case = cases.Case(solver, n, d, beta)
    call = verified(case)  # also the warm-up: the plugin would calibrate on the compiling call
    benchmark.group = f"{case.model}, {n} x {d}"
    solution = benchmark(call)
    benchmark.extra_info["epsilon"] = case.verify(solution)
    benchmark.extra_info["n_iter"] = int(solution.n_iter)
    if case.iterative:
        benchmark.extra_info["iterations"] = iterations(case)

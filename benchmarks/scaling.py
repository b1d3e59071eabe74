"""Time and iterations over N, D and β. `fastreg complexity --from` reads the results."""

from .checkout import cases, iterations, verified


def _axes(chosen, names):
    return [list(dict.fromkeys(getattr(case, name) for case in chosen)) for name in names]


class NormalEquations:
    param_names = ("n", "d")
    params = _axes(cases.GRID, param_names)

    def setup(self, n, d):
        self.call = verified(cases.Case("NormalEquations", n, d))

    def time_solve(self, n, d):
        self.call()


class Solvers:
    param_names = ("solver", "n", "d")
    params = _axes(cases.OVER_SHAPES, param_names)

    def setup(self, solver, n, d):
        self.call = verified(cases.Case(solver, n, d))

    def time_solve(self, solver, n, d):
        self.call()


class Momentum:
    param_names = ("n", "d", "beta")
    params = _axes(cases.OVER_BETA, param_names)

    def setup(self, n, d, beta):
        self.case = cases.Case("Momentum", n, d, beta)
        self.call = verified(self.case)

    def time_solve(self, n, d, beta):
        self.call()

    def track_iterations(self, n, d, beta):
        return iterations(self.case)

    track_iterations.unit = "iterations"

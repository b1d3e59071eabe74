"""What the first-order methods do between two passes over X: O(D) work on the state of a run.

A run is a record of scalars, `RUN`, and a matrix whose rows are the vectors named below. After each
pass, `advance` takes in the result, logs the iterate, and leaves the next pass's input in `PROBE`.
"""

import math
from typing import Any

import numpy as np

from fastreg.kernels.gradient import BLOCK, Rows, by_tiles, sweep
from fastreg.kernels.jit import kernel, reassociating_kernel
from fastreg.kernels.pack import scratch
from fastreg.kernels.precision import SINGLE
from fastreg.kernels.simd import LANES

HEAVY_BALL, ADAPTIVE, NESTEROV, CONJUGATE = range(4)

# METRIC is 1 / diag(H), in which errors are measured. SCALE, the preconditioner, is that or ones.
COEF, VELOCITY, GRADIENT, PROBE, METRIC, SCALE = range(6)

# A row of the log is an iterate's coefficients and then these.
LOSS, ERROR, ITERATION, PASSES = range(-4, 0)

_COUNTS = "method max_iter by_loss_change logged iteration passes age recheck"
_GIVEN = "tol weight l2 null_loss least_curvature rounding step beta"
_MEASURED = "loss first_loss peak error noise margin highest lowest slope gained"
RUN = np.dtype(
    [(name, np.int64) for name in _COUNTS.split()]
    + [(name, np.float64) for name in f"{_GIVEN} {_MEASURED}".split()]
)

_EPS, _SINGLE_EPS = 2.0**-52, 2.0**-23
_FLAT = 1e-8  # a direction of less curvature, with the columns standardised, may be a null one
_MAX_MARGIN = 128.0  # how far a gradient's true rounding error may exceed the estimate, `noise`


@kernel
def in_range(variance: np.ndarray) -> bool:
    """Whether every variance is finite, and none has underflowed."""
    valid = True
    for value in variance:
        valid &= value == 0 or 1e-280 <= value < math.inf
    return valid


@kernel
def gradient_rounding(
    mean: np.ndarray, variance: np.ndarray, precision: np.ndarray, n: int, l2: float, reach: float
) -> float:
    """A few units in the last place of each entry, and what X's own rounding adds over the rows.

    The rounding of float32 columns counts only if their diagonal entry is beyond the `reach` of the
    ridge.
    """
    d, offsets, exposed = len(mean) - 1, 0.0, 0.0
    for j in range(d):
        diagonal = variance[j] + l2
        offset = mean[j] ** 2 / diagonal if diagonal > 0 else 0.0
        offsets += offset
        if precision[j] == SINGLE and reach < diagonal:
            exposed = max(exposed, 1 + offset)
    return 4 * math.sqrt(_EPS**2 * (d + offsets / n) + _SINGLE_EPS**2 * exposed / n)


@kernel
def begin(variance: np.ndarray, l2: float, precondition: bool, vectors: np.ndarray) -> None:
    """Fill in the vectors, which are zeros, for a run from zero."""
    d = len(variance) - 1
    for j in range(d):
        diagonal = variance[j] + l2
        vectors[METRIC, j] = 1 / diagonal if diagonal > 0 else 0.0
        vectors[SCALE, j] = vectors[METRIC, j] if precondition and diagonal > 0 else 1.0
    vectors[PROBE, d] = 1.0


@kernel
def iterate(
    rows: Rows,
    tiles: np.ndarray,
    runs: np.ndarray,
    vectors: np.ndarray,
    log: np.ndarray,
    passes: int,
) -> int:
    """Up to `passes` passes on one thread, or fewer if `advance` says to stop.

    They read `tiles` in place of `rows` unless that is empty. Returns the rows of the log in use.
    """
    span, probe = (0, len(rows[1])), vectors[PROBE]
    out, spare = scratch(len(probe) + LANES), scratch(len(probe) * LANES if len(tiles) else BLOCK)
    runs[0].logged = 0
    for _ in range(passes):
        for j in range(len(out)):
            out[j] = 0.0
        if len(tiles):
            squares = by_tiles(tiles, probe, out, spare)
        else:
            squares = sweep(rows, span, probe, out, spare)
        if advance(runs, vectors, log, out, squares):
            break
    return runs[0].logged


@reassociating_kernel
def advance(
    runs: np.ndarray, vectors: np.ndarray, log: np.ndarray, out: np.ndarray, squares: float
) -> bool:
    """Take in a pass's `out` and `squares`. True if the run may be over, or the log is full."""
    run, d = runs[0], vectors.shape[1] - 1
    run.passes += 1
    weight, l2, penalty = run.weight, run.l2, 0.0  # as locals, they let the loop vectorise
    for j in range(d):
        probe = vectors[PROBE, j]
        value = out[j] / weight + l2 * probe
        out[j] = value if vectors[METRIC, j] else 0.0
        penalty += l2 * probe * probe
    form, before = squares / run.weight + penalty, run.loss
    fresh = vectors[PROBE, d] != 0
    stable = True
    if fresh:
        stable = _take_gradient(run, vectors, out, form / 2)
    else:
        _line_search(run, vectors, out, form)
    bound = _error_bound(run, vectors)
    if run.method == CONJUGATE:
        # Its gradient comes from a recurrence, which drifts: a claim of success is checked by a
        # fresh one. If the run from the last fresh gradient gained nothing, that one was good.
        settled = max(run.tol, _EPS) * (run.null_loss - run.loss)
        claimed = bound <= (0.0 if run.by_loss_change else run.tol)
        run.recheck = claimed and not fresh and run.gained > settled
    if not run.recheck:
        run.error = abs(run.loss - before) if run.by_loss_change else bound
        if not stable:
            run.error = math.nan
        _log(run, vectors, log)
    last = not run.recheck and (run.iteration >= run.max_iter or not stable)
    reached = not run.recheck and run.tol > 0 and run.error <= run.tol
    if run.method == CONJUGATE:
        _next_direction(run, vectors, fresh, bound == 0)
    else:
        _next_point(run, vectors)
    return last or reached or run.logged == len(log) > 1


@reassociating_kernel
def _take_gradient(run: Any, vectors: np.ndarray, gradient: np.ndarray, loss: float) -> bool:
    """Store a fresh gradient and loss. False if they prove that the run diverges."""
    # The gradient changed by H v, so v'Hv / v'v and |Hv|^2 / v'Hv lie within the spectrum.
    length = curvature = change = size = 0.0
    for j in range(len(vectors[0]) - 1):
        v, h = vectors[VELOCITY, j], gradient[j] - vectors[GRADIENT, j]
        length += v * v / vectors[SCALE, j]
        curvature += v * h
        change += h * h * vectors[SCALE, j]
        size += h * h * vectors[METRIC, j]
        vectors[GRADIENT, j] = gradient[j]
    run.noise = run.rounding * math.sqrt(max(loss, run.null_loss))
    informative = curvature > 0 and math.sqrt(size) > 1e3 * run.noise
    if run.method == ADAPTIVE and informative:
        first = run.lowest == math.inf
        run.highest = max(0.0 if first else run.highest, change / curvature)
        run.lowest = min(run.lowest, curvature / length)
        # The margins allow for the part of the spectrum that the run has not met yet.
        run.step, run.beta = polyak(0.75 * run.lowest, 1.1 * run.highest)
    unstable = run.method == NESTEROV and loss > 4 * run.peak
    if run.method == HEAVY_BALL:
        unstable = loss > run.peak and run.step * curvature > 2 * (1 + run.beta) * length
    if run.iteration == 0:
        run.first_loss, run.peak = loss, max(loss, run.null_loss)
    elif run.method == HEAVY_BALL:
        run.peak = max(loss, run.peak)
    run.loss, run.gained = loss, 0.0
    return loss < math.inf and not (run.iteration and unstable)


@kernel
def polyak(lowest: float, highest: float) -> tuple[float, float]:
    """The step and β with the best rate on a spectrum between these two."""
    low, high = math.sqrt(lowest), math.sqrt(highest)
    return 4 / (high + low) ** 2, ((high - low) / (high + low)) ** 2


@reassociating_kernel
def _next_point(run: Any, vectors: np.ndarray) -> None:
    """v = β v - step g, then w += v; Nesterov's w is the look-ahead point, w += β' v - step g."""
    d = len(vectors[0]) - 1
    uphill = 0.0
    for j in range(d):
        push = run.step * vectors[SCALE, j] * vectors[GRADIENT, j]
        vectors[VELOCITY, j] = run.beta * vectors[VELOCITY, j] - push
        uphill += vectors[GRADIENT, j] * vectors[VELOCITY, j]
    carried, pushed = 1.0, 0.0
    if run.method == NESTEROV:
        run.age = 0 if uphill > 0 else run.age + 1
        run.beta = run.age / (run.age + 3)
        carried, pushed = run.beta, run.step
    for j in range(d):
        push = pushed * vectors[SCALE, j] * vectors[GRADIENT, j]
        vectors[COEF, j] += carried * vectors[VELOCITY, j] - push
        vectors[PROBE, j] = vectors[COEF, j]
    run.iteration += 1


@reassociating_kernel
def _line_search(run: Any, vectors: np.ndarray, product: np.ndarray, curvature: float) -> None:
    """Move to the minimum along the direction p in `PROBE`, given H p and p'Hp.

    Rounding leaves a trace of the null space in a gradient, which no step can reduce, and along
    which steps would grow without end. So a flat direction whose slope could be rounding is not
    taken: the run restarts, and allows for more rounding.
    """
    square = 0.0
    for j in range(len(vectors[0]) - 1):
        term = vectors[PROBE, j] ** 2 / vectors[METRIC, j]
        square += term if vectors[METRIC, j] else 0.0
    if curvature < _FLAT * square and run.slope < _MAX_MARGIN * run.noise * math.sqrt(square):
        run.slope, run.margin = 0.0, min(2 * run.margin, _MAX_MARGIN)
    step = run.slope / curvature if curvature > 0 else 0.0
    for j in range(len(vectors[0]) - 1):
        vectors[COEF, j] += step * vectors[PROBE, j]
        vectors[GRADIENT, j] += step * product[j]
    run.gained += step * run.slope / 2
    run.loss = max(run.loss - step * run.slope / 2, 0.0)


@reassociating_kernel
def _next_direction(run: Any, vectors: np.ndarray, restart: bool, finished: bool) -> None:
    """The next conjugate direction; or the coefficients, to check the gradient there."""
    d = len(vectors[0]) - 1
    slope = 0.0
    if not finished:  # past that point, steps would follow rounding errors into the null space
        for j in range(d):
            slope += run.step * vectors[SCALE, j] * vectors[GRADIENT, j] ** 2
    beta = 0.0 if restart or run.slope == 0 else slope / run.slope
    # Any fixed step gives the same iterates; one near 1 / L keeps p'Hp within float64's range.
    probe, step = vectors[PROBE], run.step
    if run.recheck:
        for j in range(d):
            probe[j] = vectors[COEF, j]
    else:
        for j in range(d):
            probe[j] = beta * probe[j] - step * vectors[SCALE, j] * vectors[GRADIENT, j]
    vectors[PROBE, d], run.slope = run.recheck, slope
    run.iteration += not run.recheck


@reassociating_kernel
def _error_bound(run: Any, vectors: np.ndarray) -> float:
    """A bound on ε, from f - f* <= min(|g|^2 / 2μ, f) and f(0) - f* >= f(0) - f."""
    size = 0.0
    for j in range(len(vectors[0]) - 1):
        size += vectors[GRADIENT, j] * vectors[METRIC, j] * vectors[GRADIENT, j]
    beyond_rounding = math.sqrt(size) - run.margin * run.noise
    if beyond_rounding <= 0:
        return 0.0
    excess = min(beyond_rounding**2 / (2 * run.least_curvature), run.loss)
    return excess / (run.null_loss - run.loss) if run.loss < run.null_loss else math.inf


@kernel
def _log(run: Any, vectors: np.ndarray, log: np.ndarray) -> None:
    run.logged = min(run.logged + 1, len(log))  # a log of one row keeps the latest iterate
    row, coef, is_finite = log[run.logged - 1], vectors[COEF], run.loss < math.inf
    for j in range(len(coef) - 1):
        row[j] = coef[j] if is_finite else 0.0
    row[LOSS], row[ERROR] = run.loss, run.error
    row[ITERATION], row[PASSES] = run.iteration, run.passes

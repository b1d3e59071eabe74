"""The gate's decisions on synthetic timings with a known answer."""

import numpy as np
import pytest

from fastreg.gate.evidence import INTERIM_ANALYSES, Evidence, tail_probability
from fastreg.gate.verdicts import Comparison, Outcome, Policy, Verdict
from fastreg.stats.intervals import Interval

# The log of one process's time, less the log of its true time.
NOISE = {
    "normal": lambda rng: rng.normal(0, 0.03),
    "heavy tails": lambda rng: 0.02 * rng.standard_t(2),
    "neighbour": lambda rng: rng.normal(0, 0.01) + (rng.random() < 0.1) * rng.exponential(0.5),
    "fast or slow by lot": lambda rng: rng.normal(0, 0.001) + 0.2 * rng.integers(2),
}


def decide(draw, *, suite=20, noisy=True):
    evidence = Evidence(Policy(), tail_probability(suite), noisy)
    while not evidence.suffices:
        evidence.rounds.append(draw())
    return evidence.comparison("benchmark", "seconds")


def timings(noise, ratio, rng):
    return lambda: (np.exp(NOISE[noise](rng)), ratio * np.exp(NOISE[noise](rng)))


@pytest.mark.parametrize("noise", NOISE)
def test_identical_code_passes(noise, rng):
    verdicts = [decide(timings(noise, 1, rng)).verdict for _ in range(1000)]
    assert verdicts.count(Verdict.SLOWER) <= 1  # 50 suites of 20


@pytest.mark.parametrize("noise", ["normal", "heavy tails", "neighbour"])
def test_a_slowdown_of_ten_percent_is_flagged(noise, rng):
    verdicts = [decide(timings(noise, 1.1, rng)).verdict for _ in range(300)]
    assert verdicts.count(Verdict.SLOWER) >= 0.95 * 300


def test_a_run_of_unlucky_processes_does_not_end_the_measuring(rng):
    ratios = iter([1.2] * 9 + [1.0, 1 / 1.2] * 40)
    assert decide(lambda: (1.0, next(ratios) + rng.normal(0, 1e-4))).verdict is not Verdict.SLOWER


def test_rounds_go_only_to_the_undecided(rng):
    quiet = decide(lambda: (1.0, 1 + rng.normal(0, 0.002)))
    wild = decide(lambda: (1.0, np.exp(rng.normal(0, 0.5))))
    assert (quiet.verdict, len(quiet.rounds)) == (Verdict.SAME, INTERIM_ANALYSES[0])
    assert (wild.verdict, len(wild.rounds)) == (Verdict.UNDECIDED, INTERIM_ANALYSES[-1])


@pytest.mark.parametrize(
    ("base", "head", "verdict"),
    [
        (20, 20, "same"),
        (20, 21, "same"),
        (20, 22, "slower"),
        (20, 15, "faster"),
        (0, 0, "same"),
        (0, 1, "slower"),
        (3, 0, "faster"),
        (-10, -5, "slower"),
    ],
)
def test_counts_are_compared_exactly(base, head, verdict):
    comparison = decide(lambda: (base, head), noisy=False)
    assert comparison.verdict == verdict
    assert comparison.interval[0] == comparison.interval[1]


def test_a_tracked_value_that_varies_gets_the_noise_model(rng):
    comparison = decide(lambda: tuple(rng.uniform(1, 2, 2)), noisy=False)
    assert comparison.verdict is Verdict.UNDECIDED


@pytest.mark.parametrize(
    ("ratios", "verdict"),
    [
        ((1.06, 1.01, 1.11), "slower"),
        ((1.04, 1.03, 1.045), "same"),
        ((1.04, 1.01, 1.08), "undecided"),
        ((1.2, 0.99, 1.4), "undecided"),
        ((0.9, 0.8, 0.99), "faster"),
    ],
)
def test_verdict_of_an_estimate_and_its_interval(ratios, verdict):
    assert Policy().judge(Interval(*np.log(ratios))) == verdict


@pytest.mark.parametrize(
    ("verdict", "policy", "code"),
    [
        ("slower", Policy(), 1),
        ("slower", Policy(accept=["b(1)"]), 0),
        ("slower", Policy(accept=["^a"]), 1),
        ("failed", Policy(accept=["b"]), 1),
        ("undecided", Policy(), 0),
        ("undecided", Policy(strict=True), 1),
        ("removed", Policy(strict=True), 0),
    ],
)
def test_exit_code(verdict, policy, code):
    found = [Comparison("a", Verdict.SAME, interval=(1, 1)), Comparison("b(1)", Verdict(verdict))]
    assert Outcome("", "", policy, policy.review(found)).exit_code == code


@pytest.mark.parametrize("strict", [False, True])
def test_nothing_measured_is_neither_a_pass_nor_a_regression(strict):
    found = [Comparison("a", Verdict.NEW), Comparison("b", Verdict.UNDECIDED)]
    assert Outcome("", "", Policy(strict=strict), found).exit_code == 2


@pytest.mark.parametrize(("other", "code"), [("same", 0), ("undecided", 2), ("new", 2)])
def test_an_undecided_benchmark_makes_the_run_inconclusive(other, code):
    found = [
        Comparison("a", Verdict.UNDECIDED, ratio=1.19, interval=(0.9, 1.6)),
        Comparison("b", Verdict(other)),
    ]
    outcome = Outcome("", "", Policy(), found, machine={"cores": 2}, load=6.04)
    assert outcome.exit_code == code
    assert outcome.headline.startswith("Inconclusive: ")
    assert outcome.headline.endswith("was 6.0 on 2 cores.")

"""Count the correct digits of least squares: fastreg's beside its peers'."""

from dataclasses import dataclass

from fastreg.measure.settings import MAX_REPEATS, Settings, option
from fastreg.studies.runner import Study, Tracked

PEERS = ("numpy", "scipy", "sklearn", "statsmodels", "sklearnex")


@dataclass(frozen=True)
class AccuracySettings(Settings):
    """The synthetic problems, which are measured beside NIST's sets."""

    kappas: tuple[float, ...] = option(
        tuple(10.0**power for power in range(0, 29, 2)),
        "Condition numbers of the Hessian.",
        low=1,
        high=1e32,
    )
    n: tuple[int, ...] = option((200, 5000), "Rows.", low=3, high=1_000_000)
    d: int = option(8, "Columns; exact arithmetic bounds them.", low=2, high=50)
    draws: int = option(3, "Problems drawn at each condition number.", low=1, high=MAX_REPEATS)
    peers: tuple[str, ...] = option(PEERS, "Libraries to measure.", choices=PEERS)

    def __post_init__(self) -> None:
        super().__post_init__()
        self.limit_grid("n", "kappas", "draws")
        if any(n <= self.d for n in self.n):
            raise ValueError(f"each --n must be above --d, which is {self.d}")


run = Study(
    "accuracy",
    default=AccuracySettings(),
    quick=AccuracySettings(
        kappas=tuple(10.0**power for power in range(0, 29, 4)), n=(200,), draws=2, peers=PEERS[:-1]
    ),
    full=AccuracySettings(draws=5),
    tracked=Tracked(
        keys=("problem", "n", "d", "kappa"),
        measures={"digits": "negated digits"},
        only={"solver": ["fastreg"]},
    ),
)

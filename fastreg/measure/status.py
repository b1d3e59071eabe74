"""The values of the `status` column in the studies' tables."""

from enum import StrEnum


class RunStatus(StrEnum):
    """How a measured run ended, as the harness judges it and whatever the solver says of itself."""

    CONVERGED = "converged"  # the harness verified the answer of every timed run
    WRONG = "wrong"  # a solver with nothing to tune missed the target
    NOT_CONVERGED = "not converged"  # no setting, or no iterate, reached the target
    OUTPACED = "outpaced"  # cut off: far behind the fastest solver, and still short of the target
    UNSUPPORTED = "unsupported"  # the solver does not take this penalty or this data
    ERROR = "error"  # it raised an exception
    CRASHED = "crashed"  # its process died
    TIMEOUT = "timeout"
    TRIAL = "trial"  # not a result: a step of the tuning, a first call, or a probe of the machine
    ABSENT = "absent"  # a peer library is not installed
    LEFT_OUT = "left out"  # a peer library is installed, but was not chosen

    # The momentum study, which counts iterations
    CENSORED = "censored"  # the iteration limit came before the target
    DIVERGED = "diverged"
    STOPPED = "stopped"  # the solver's own stopping rule ended the run

    # The accuracy study, which asks whether a solver tells its user of trouble
    SILENT = "silent"
    WARNED = "warned"
    FAILED = "failed"

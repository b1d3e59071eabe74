"""Jobs with different kinds of noise. Each is done REPEATS times, so 11 is 10% more work."""

import json

import numpy as np

REPEATS = 10

_rng = np.random.default_rng(0)
_matrix = _rng.standard_normal((200, 200))
_vector = _rng.standard_normal(300_000)
_records = [{"row": i, "name": str(i)} for i in range(100)]

JOBS = {
    "interpreter": lambda: sum(i * i for i in range(3000)),
    "objects": lambda: json.loads(json.dumps(_records)),
    "tiny": lambda: _vector[:10].sum(),
    "sort": lambda: np.sort(_vector[:20_000]),
    "memory": lambda: _vector + 1,
    "threads": lambda: _matrix @ _matrix,
}


def run(job):
    for _ in range(REPEATS):
        JOBS[job]()

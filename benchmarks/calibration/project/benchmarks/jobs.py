import toy


class Jobs:
    params = (tuple(toy.JOBS),)
    param_names = ("job",)

    def time_run(self, job):
        toy.run(job)

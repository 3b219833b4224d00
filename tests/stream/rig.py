"""A `Watch` with a list for its store and a number for its wall clock."""

import numpy as np

from storeywatch.domain.frames import Frame, join_frames
from storeywatch.domain.jobs import EventJob, WindowJob
from storeywatch.store import partitions, processes
from storeywatch.workers.checkpoint import restore
from storeywatch.workers.predict import PredictWorker
from storeywatch.workers.watch import Watch

START = 1_700_000_010.0
"""A multiple of 30."""


def calm(start, end, names=("ground", "f1", "f2", "f3"), amplitude=1e-3):
    """Frames of a second at 20 Hz; times count from START."""
    frames = []
    for second in range(start, end):
        time = START + second + np.arange(20) / 20
        frames.append(Frame(time, names, np.tile(amplitude * np.sin(12 * time), (len(names), 1))))
    return frames


def predict(db):
    """A new predictor, on a real store, reads all that waits."""
    worker = PredictWorker(db, "predict/test")
    while True:
        processes.beat(db, "predict/test")
        worker.turn()
        if partitions.oldest_unread(db) is None:
            return


class Rig:
    def __init__(self, structure, predictors=()):
        self.structure, self.baseline = structure, ("baseline", predictors)
        self.blocks, self.jobs, self.alerts, self.residuals = [], [], {}, {}
        self.notified, self.absorbed = [], []
        self.now = 1e9
        self.checkpoint = None, None
        self.restart()

    def restart(self):
        firing = [alert for alert in self.alerts.values() if alert.state == "firing"]
        state = restore(*self.checkpoint)
        self.watch = Watch(self.structure, self.baseline, state, firing, self.read, self.now)

    def read(self, start, end, through):
        return join_frames(self.blocks[:through]).between(start, end)

    def send(self, frames, pace=0.01):
        for frame in frames:
            self.now += pace
            self.blocks.append(frame)
            self.watch.take([(len(self.blocks), frame, self.now)], self.now)
            self.step()

    def wait(self, seconds):
        for _ in range(seconds):
            self.now += 1
            self.step()

    def step(self):
        output = self.watch.step(self.now, caught_up=True)
        self.jobs += output.jobs
        self.absorbed += output.absorbed_events
        self.alerts |= {change.alert.id: change.alert for change in output.alerts}
        self.notified += [change.alert for change in output.alerts if change.notify]
        for _, frame in output.residuals:
            for name, row in zip(frame.names, frame.values, strict=True):
                self.residuals.setdefault(name, {}).update(zip(frame.time, row, strict=True))
        self.watch.keep_snapshots()
        self.checkpoint = self.watch.state.encode(), self.watch.live.encode()

    @property
    def windows(self):
        jobs = [job for job in self.jobs if isinstance(job, WindowJob)]
        return [(round(job.start - START), round(job.end - START)) for job in jobs]

    @property
    def events(self):
        """The last job of each event."""
        jobs = {job.id: job for job in self.jobs if isinstance(job, EventJob)}
        return [job for id, job in jobs.items() if id not in self.absorbed]

"""Stand-ins for a sweep's `examine`, which its child processes import."""

import os
import signal
import time

from lanewise.dispatcher.sweep.verification import Outcome


def misbehave(job):
    if "_64x64x64" in job.name:
        if "mem_cshuffle_intrawave" in job.name:
            os.kill(os.getpid(), signal.SIGKILL)
        if "interwave" in job.name:
            raise RuntimeError("no good")
    return Outcome("wrong", message="=1+1")


def hang():
    time.sleep(1000)

"""A stand-in for a sweep's `examine`, which its child processes import."""

import os
import signal

from lanewise.dispatcher.sweep.verification import Outcome


def misbehave(job):
    """Of the example's six kernels, one crashes and one raises."""
    if "mem_cshuffle_intrawave" in job.name and "_64x64x64" in job.name:
        os.kill(os.getpid(), signal.SIGKILL)
    if "compv4" in job.name and "_128x64x64" in job.name:
        raise RuntimeError("no good")
    return Outcome("wrong", message="=1+1")

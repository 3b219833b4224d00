"""The running service and webhook receiver, which the tests share with the benchmarks."""

from benchmarks.harness import SECRET, TOKEN, Receiver, Service, frames_of, free_port, wait_for

__all__ = ["SECRET", "TOKEN", "Receiver", "Service", "frames_of", "free_port", "wait_for"]

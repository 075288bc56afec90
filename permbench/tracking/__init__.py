"""The tracking family: keeping identities on tracks that meet and are sometimes recognised."""

from permbench.tracking.method import TrackingMethod
from permbench.tracking.task import TrackingTask

__all__ = ["TrackingMethod", "TrackingTask"]

"""Runs jobs and Python functions on a cluster, through besd. The manual's page is docs/python.md."""
from .client import Client
from .clusters.asking import Answers
from .errors import (
    Error,
    FetchError,
    InputError,
    JobFailed,
    NoCluster,
    PythonMismatch,
    RemoteError,
    ServiceError,
    SettingsError,
    Unreachable,
)
from .executor.executor import Executor
from .executor.future import JobFuture
from .fields import Record
from .job import Job

__all__ = [
    "Answers",
    "Client",
    "Error",
    "Executor",
    "FetchError",
    "InputError",
    "Job",
    "JobFailed",
    "JobFuture",
    "NoCluster",
    "PythonMismatch",
    "Record",
    "RemoteError",
    "ServiceError",
    "SettingsError",
    "Unreachable",
]

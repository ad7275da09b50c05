"""What the tuner asks of its workers, and what they answer."""

from __future__ import annotations

from typing import Any, NamedTuple

from clblas.dispatch.family import Family
from clblas.workloads.case import Case


class Candidate(NamedTuple):
    """A family with values for all its parameters."""

    operation: str
    family: Family[Any]
    parameters: tuple[tuple[str, int], ...]

    def __str__(self) -> str:
        return " ".join([self.family.name, *(f"{name}={value}" for name, value in self.parameters)])


def candidate(operation: str, family: Family[Any], parameters: dict[str, int]) -> Candidate:
    return Candidate(operation, family, tuple((name, parameters[name]) for name in family.space))


class Job(NamedTuple):
    candidate: Candidate
    case: Case


class Probe(NamedTuple):
    """What serves a case."""

    operation: str
    family: str
    shape_class: str
    # These families leave the case to another, whatever their parameters.
    declining: tuple[str, ...] = ()


class Failure(NamedTuple):
    """Why a job gave no answer. It costs that candidate only."""

    cause: str
    # Whether a kernel ran and gave wrong values.
    is_wrong_result: bool = False


OUT_OF_TIME = Failure("the budget ran out")

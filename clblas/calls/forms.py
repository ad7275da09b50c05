"""Makes a routine's public forms, such as `sgemm`, `dgemm` and `gemm`, from one definition."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Hashable, Sequence
from typing import Any, Concatenate, ParamSpec, TypeAlias

import pyopencl as cl

from clblas.calls.call import Call
from clblas.calls.replay import PLANS_KEPT_PER_QUEUE, Replay, describe_call
from clblas.calls.results import Result
from clblas.core.elements import BY_PREFIX, ELEMENTS, Element
from clblas.core.errors import ArgumentTypeError, DeviceError, Error, OutOfMemoryError
from clblas.dispatch.operation import active_overrides
from clblas.runtime.workspaces import workspace_of

P = ParamSpec("P")
Outcome: TypeAlias = Result | tuple[Result, ...]
Definition: TypeAlias = Callable[Concatenate[Call, P], Outcome]

# Every routine, by its path under `clblas`, such as "sgemm" or "nn.conv2d".
ROUTINES: dict[str, Callable[..., Any]] = {}

_NO_MEMORY = (
    cl.status_code.MEM_OBJECT_ALLOCATION_FAILURE,
    cl.status_code.OUT_OF_HOST_MEMORY,
    cl.status_code.INVALID_BUFFER_SIZE,
)


def forms(
    definition: Definition[P],
    stem: str,
    prefixes: str = "sdczh",
    elements: Sequence[Element] = ELEMENTS,
) -> tuple[Callable[P, Any], ...]:
    """A form for each prefix, in their order, and then the unprefixed one for all `elements`."""
    prefixed = [form(definition, prefix + stem, BY_PREFIX[prefix]) for prefix in prefixes]
    return *prefixed, form(definition, stem, *elements)


def form(
    definition: Definition[P], name: str, *elements: Element, module: str = "clblas"
) -> Callable[P, Any]:
    """The routine `name`: for one element, or for whichever of several its operands have."""
    _, *parameters = inspect.signature(definition).parameters.values()
    signature = inspect.Signature(parameters)
    positional = [p.name for p in parameters if p.kind is not p.KEYWORD_ONLY]
    scalar_names = frozenset(p.name for p in parameters if p.annotation.startswith("Number"))

    def routine(*args: P.args, **kwargs: P.kwargs) -> Any:
        given = (*args, *kwargs.values())
        description: list[Hashable] = [routine, active_overrides.get(), tuple(kwargs)]
        try:
            queue = describe_call(given, description)
            if queue is not None:
                key, replays = tuple(description), workspace_of(queue).replays
                if (replay := replays.get(key)) is not None:
                    return replay.run(queue, given)
            try:
                signature.bind(*args, **kwargs)
            except TypeError as error:
                raise ArgumentTypeError(f"{error}; it takes {_spelled(parameters)}") from None
            call = Call(elements)
            outcome = definition(call, *args, **kwargs)
            returned = call.finish(outcome)
            by_name = dict(zip(positional, args, strict=False), **kwargs)
            if queue is not None and Replay.is_possible(call, by_name, scalar_names):
                if len(replays) >= PLANS_KEPT_PER_QUEUE:
                    replays.clear()
                replays[key] = Replay(call, outcome, by_name)
        except Error as error:
            raise type(error)(f"{name}: {error}") from None
        except cl.Error as error:
            raise _explained(name, error) from error
        return returned

    return published(routine, definition, name, elements, module)


def published(
    routine: Callable[P, Any],
    definition: Callable[..., Any],
    name: str,
    elements: Sequence[Element],
    module: str = "clblas",
) -> Callable[P, Any]:
    """Name `routine`, and give it the help and the public arguments of `definition`."""
    _, *parameters = inspect.signature(definition).parameters.values()
    routine.__name__ = routine.__qualname__ = name
    routine.__module__ = module
    routine.__doc__ = f"{inspect.getdoc(definition)}\n\n{_about_elements(elements)}"
    vars(routine)["__signature__"] = inspect.Signature(parameters, return_annotation="Any")
    if len(elements) == 1:
        # What SciPy's get_blas_funcs tells about a routine.
        prefix = elements[0].prefix
        vars(routine).update(typecode=prefix, prefix=prefix, dtype=elements[0].dtype)
    ROUTINES[f"{module}.{name}".removeprefix("clblas.")] = routine
    return routine


def _explained(name: str, error: cl.Error) -> DeviceError:
    if error.code in _NO_MEMORY:
        return OutOfMemoryError(
            f"{name}: the device is out of memory ({error}); free some arrays, call "
            "clblas.clear_cache(), or split the problem into blocks"
        )
    if error.code == cl.status_code.INVALID_CONTEXT:
        return DeviceError(
            f"{name}: the driver refused a context ({error}); keep a reference to the queue's "
            "context, and wait only for events of that context"
        )
    return DeviceError(f"{name}: the OpenCL driver failed ({error}); try `clblas devices`")


def _spelled(parameters: list[inspect.Parameter]) -> str:
    return str(inspect.Signature([p.replace(annotation=p.empty) for p in parameters]))


def _about_elements(elements: Sequence[Element]) -> str:
    if len(elements) == 1:
        return f"Operands are {elements[0]}. Those on the host are cast to it."
    return f"The operands' dtype decides the type: {', '.join(map(str, elements))}."

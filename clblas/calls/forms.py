"""Makes a routine's public forms, such as `sgemm`, `dgemm` and `gemm`, from one definition."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Hashable, Sequence
from typing import Any, Concatenate, Generic, ParamSpec, Self, TypeAlias

from clblas.calls.call import Call
from clblas.calls.keys import describe_call
from clblas.calls.operands import is_plain_array
from clblas.calls.prepared import Prepared
from clblas.calls.registry import ROUTINES as ROUTINES
from clblas.calls.results import Outcome as Outcome
from clblas.calls.shortcuts import Shortcuts, signature_of
from clblas.core.elements import BY_PREFIX, ELEMENTS, Element
from clblas.core.errors import ArgumentTypeError, Error, OutOfMemoryError
from clblas.dispatch.operation import active_overrides
from clblas.runtime.driver_errors import DRIVER_ERRORS, explained
from clblas.runtime.workspaces import workspace_of

P = ParamSpec("P")
Definition: TypeAlias = Callable[Concatenate[Call, P], Outcome]

# Making a shortcut takes as long as a hundred calls save by it. A plan that goes on being repeated
# the general way has had other numbers since, or another plan has taken its shortcut's place.
_SHORTCUT_AFTER = frozenset((2**6, 2**11, 2**16))


class Routine(Generic[P]):
    """A public function, with the help and the arguments of its definition but for the first.

    Like SciPy's routines, and unlike a Python function, it is not bound when a class holds it.
    """

    def __init__(
        self,
        definition: Callable[Concatenate[Any, P], Any],
        name: str,
        elements: Sequence[Element],
        module: str = "clblas",
    ) -> None:
        self._definition, self._elements = definition, elements
        self._shortcuts = Shortcuts()
        self.__name__ = self.__qualname__ = name
        self.__module__ = module
        self.__doc__ = f"{inspect.getdoc(definition)}\n\n{_about_elements(elements)}"
        self.__signature__ = _public_signature(definition)
        if len(elements) == 1:
            # What SciPy's get_blas_funcs tells about a routine.
            self.typecode = self.prefix = elements[0].prefix
            self.dtype = elements[0].dtype
        ROUTINES[f"{module}.{name}".removeprefix("clblas.")] = self

    def __get__(self, instance: object, owner: type | None = None) -> Self:
        # Having this method is also what makes `inspect` and `help` take it for a routine.
        return self

    def __reduce__(self) -> str:
        return self.__name__

    def __repr__(self) -> str:
        return f"<routine {self.__module__}.{self.__name__}>"

    def _check_arguments(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        try:
            self.__signature__.bind(*args, **kwargs)
        except TypeError as error:
            bare = [p.replace(annotation=p.empty) for p in self.__signature__.parameters.values()]
            raise ArgumentTypeError(f"{error}; it takes {inspect.Signature(bare)}") from None


class DeviceRoutine(Routine[P]):
    _describe_call = staticmethod(describe_call)

    def __call__(self, /, *args: P.args, **kwargs: P.kwargs) -> Any:
        given = (*args, *kwargs.values()) if kwargs else args
        if self._shortcuts and (found := self._shortcuts.get(signature_of(kwargs, given))):
            try:
                if (shortcut := found()) and (returned := shortcut(*given)) is not None:
                    return returned
            except OutOfMemoryError:
                # Nothing has been written, and the general way says what to do about it.
                pass
            except DRIVER_ERRORS as error:
                raise explained(self.__name__, error) from error
        return self._call(args, kwargs, given)

    def _call(self, args: Any, kwargs: dict[str, Any], given: Sequence[Any]) -> Any:
        description: list[Any] = [self, active_overrides.get(), *kwargs, len(args)]
        try:
            queue, key = self._describe_call(given, description), None
            if queue is not None:
                key = tuple(description)
                if (prepared := workspace_of(queue).plans.get(key)) is not None:
                    prepared.repeats += 1
                    if prepared.repeats in _SHORTCUT_AFTER and not active_overrides.get():
                        self._add_shortcut(prepared, kwargs, given)
                    try:
                        return prepared.run(queue, given)
                    except OutOfMemoryError:
                        # Nothing has been written, and the definition may know another way.
                        pass
            call = Call(self._elements)
            try:
                return self._plan_and_run(call, args, kwargs, given, key)
            except OutOfMemoryError:
                if not (call.in_tiles and call.is_on_host):
                    raise
            return call.in_tiles(call)
        except Error as error:
            raise type(error)(f"{self.__name__}: {error}") from None
        except DRIVER_ERRORS as error:
            raise explained(self.__name__, error) from error

    def _add_shortcut(self, prepared: Prepared, kwargs: Any, given: Sequence[Any]) -> None:
        if shortcut := prepared.make_shortcut(given):
            self._shortcuts.add(signature_of(kwargs, given), shortcut)

    def _plan_and_run(
        self, call: Call, args: Any, kwargs: dict[str, Any], given: Sequence[Any], key: Hashable
    ) -> Any:
        try:
            outcome = self._definition(call, *args, **kwargs)
        except TypeError:
            self._check_arguments(args, kwargs)
            raise
        call.finish()
        names = [*self._names[: len(args)], *kwargs]
        prepared = Prepared(call, outcome, names, given, has_key=key is not None)
        if call.host_arrays or call.wait_for:
            # Lists have become arrays, and an iterator of events has been used up.
            converted = {**call.host_arrays, "wait_for": call.wait_for}
            given = [
                value if is_plain_array(value) else converted.get(name, value)
                for name, value in zip(names, given, strict=True)
            ]
        returned = prepared.run(call.queue, given)
        if prepared.can_be_kept:
            call.plan.workspace.plans.keep(key, prepared)
        return returned

    @functools.cached_property
    def _names(self) -> list[str]:
        return list(self.__signature__.parameters)


def forms(
    definition: Definition[P],
    stem: str,
    prefixes: str = "sdczh",
    elements: Sequence[Element] = ELEMENTS,
) -> tuple[DeviceRoutine[P], ...]:
    """A form for each prefix, in their order, and then the unprefixed one for all `elements`."""
    prefixed = [form(definition, prefix + stem, BY_PREFIX[prefix]) for prefix in prefixes]
    return *prefixed, form(definition, stem, *elements)


def form(
    definition: Definition[P], name: str, *elements: Element, module: str = "clblas"
) -> DeviceRoutine[P]:
    """The routine `name`: for one element, or for whichever of several its operands have."""
    return DeviceRoutine(definition, name, elements, module)


@functools.cache
def _public_signature(definition: Callable[..., Any]) -> inspect.Signature:
    _, *parameters = inspect.signature(definition).parameters.values()
    return inspect.Signature(parameters, return_annotation="Any")


def _about_elements(elements: Sequence[Element]) -> str:
    if len(elements) == 1:
        return f"Operands are {elements[0]}. Those on the host are cast to it."
    return f"The operands' dtype decides the type: {', '.join(map(str, elements))}."

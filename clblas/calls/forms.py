"""Makes a routine's public forms, such as `sgemm`, `dgemm` and `gemm`, from one definition."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Any, Concatenate, Generic, ParamSpec, Self, TypeAlias

from clblas.calls import arguments
from clblas.calls.call import Call
from clblas.calls.keeping import for_new_sizes, is_cacheable, keep
from clblas.calls.keys import FLAG_TYPES, describe_argument, describe_call
from clblas.calls.operands import is_number_array
from clblas.calls.plain_arrays import adopt_all
from clblas.calls.prepared import Prepared
from clblas.calls.registry import ROUTINES
from clblas.calls.results import Outcome as Outcome
from clblas.core.elements import BY_PREFIX, ELEMENTS, Element
from clblas.core.errors import ArgumentTypeError, OutOfMemoryError
from clblas.dispatch.operation import active_overrides
from clblas.runtime.driver_errors import FAILURES, explained
from clblas.runtime.workspaces import workspace_of

P = ParamSpec("P")
Definition: TypeAlias = Callable[Concatenate[Call, P], Outcome]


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
    _flags, _describe = FLAG_TYPES, staticmethod(describe_argument)

    def __call__(self, /, *args: P.args, **kwargs: P.kwargs) -> Any:
        given = (*args, *kwargs.values()) if kwargs else args
        entries: list[Any] = []
        key: Any = None
        try:
            if (queue := describe_call(given, entries, self._flags, self._describe)) is not None:
                entries += self, active_overrides.get()
                key = (*entries, *kwargs) if kwargs else tuple(entries)
                plans = workspace_of(queue).plans
                if bound := plans.get(key) or for_new_sizes(plans, key, len(given)):
                    bound.was_used = True
                    return bound.prepared.run(queue, given, bound.values)
        except OutOfMemoryError:
            # Nothing has been written, and the definition may know another way.
            pass
        except FAILURES as error:
            raise explained(self.__name__, error) from None
        return self._call(args, kwargs, key)

    def _call(self, args: Any, kwargs: dict[str, Any], key: Any) -> Any:
        """A call that has no kept plan."""
        given, names = [*args, *kwargs.values()], [*self._names[: len(args)], *kwargs]
        try:
            if len(names) != len(given):
                self._check_arguments(args, kwargs)
            if not (originals := adopt_all(names, given)):
                return self._plan_and_run(names, given, len(args), key)
        except FAILURES as error:
            raise explained(self.__name__, error) from None
        named: Any = dict(zip(kwargs, given[len(args) :], strict=True))
        returned = self(*given[: len(args)], **named)
        if type(returned) is tuple:
            return tuple([originals.get(id(each), each) for each in returned])
        return originals.get(id(returned), returned)

    def _plan_and_run(self, names: list[str], given: list[Any], count: int, key: Any) -> Any:
        """The first `count` arguments were given by position."""
        if "wait_for" in names:
            # The definition may run twice, which would use up an iterator.
            at = names.index("wait_for")
            given[at] = None if given[at] is None else arguments.events(given[at])

        def prepare(given: Sequence[Any], call: Call | None = None) -> Prepared:
            call = call or Call(self._elements)
            args, kwargs = given[:count], dict(zip(names[count:], given[count:], strict=True))
            try:
                outcome = self._definition(call, *args, **kwargs)
            except TypeError:
                self._check_arguments(tuple(args), kwargs)
                raise
            call.finish()
            is_kept = key is not None and is_cacheable(call, names, given)
            return Prepared(call, outcome, names, given, is_kept)

        call = Call(self._elements, defers_builds=True)
        try:
            prepared = prepare(given, call)
            if call.plan.unbuilt:
                call.plan.workspace.programs.build(call.plan.unbuilt)
                prepared = prepare(given, call := Call(self._elements))
            # Lists and numbers have become arrays.
            converted = [
                value if is_number_array(value) else call.host_arrays.get(name, value)
                for name, value in zip(names, given, strict=True)
            ]
            returned = prepared.run(call.queue, converted, call.plan.values)
        except OutOfMemoryError:
            if not (call.in_tiles and call.is_on_host):
                raise
        else:
            if call.plan.tally:
                call.plan.tally.note_call(self, names, converted, count, call.plan)
            if prepared.is_cacheable:
                keep(prepared, key, given, None if call.host_arrays else prepare)
            return returned
        return call.in_tiles(call)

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

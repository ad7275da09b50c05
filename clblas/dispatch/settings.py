"""The parameters that a family runs with, and smaller ones for when the driver refuses those."""

from __future__ import annotations

import dataclasses
import logging
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

from clblas.core.elements import Element
from clblas.core.errors import ArgumentValueError, BuildError
from clblas.database.entries import shape_class_of
from clblas.database.lookup import Catalogue
from clblas.dispatch.family import Family, Parameters, Size
from clblas.runtime.devices import Device
from clblas.runtime.programs import RefusedKernelError

logger = logging.getLogger("clblas")

# The values that an override gives, which may be none at all; or None, if there is no override.
Forced = tuple[tuple[str, int], ...] | None

# A kernel that is refused with so little local memory is refused for some other reason.
_LEAST_LOCAL_BYTES = 2**12


class Setting(NamedTuple):
    parameters: Parameters
    origin: str
    # The device as the family sees it. After a refusal its limits are lower than the real ones, so
    # that the family's defaults, its own fitting and its second kernels all keep within them.
    device: Device

    def overridden(self, forced: Forced) -> Setting:
        if forced is None:
            return self
        return Setting(Parameters(self.parameters, **dict(forced)), "override", self.device)


class Settings:
    """The settings of one family, for one element on one device."""

    def __init__(
        self,
        family: Family[Any],
        element: Element,
        device: Device,
        catalogue: Catalogue,
        weights: Sequence[float],
    ) -> None:
        self._family, self._element, self._device = family, element, device
        self._catalogue, self._weights = catalogue, weights
        self._by_shape_class: dict[Size, Setting] = {}
        self._substitutes: dict[Hashable, Setting] = {}
        self._levels_logged: set[int] = set()

    def wanted(self, classes: Size, forced: Forced = None) -> Setting:
        """The nearest valid entry, or else the family's own choice, with an override on top."""
        if (stored := self._by_shape_class.get(classes)) is None:
            stored = self._by_shape_class[classes] = self._stored(classes, self._device)
        if forced is None:
            return stored
        setting = stored.overridden(forced)
        if fault := self._fault(setting):
            raise ArgumentValueError(f"{self._about_override(setting)}: {fault}")
        return setting

    def substitute(self, wanted: Setting, forced: Forced) -> Setting:
        """What ran when the driver last refused this setting; or else the setting itself."""
        if not self._substitutes:
            return wanted
        return self._substitutes.get((forced, *wanted.parameters.items()), wanted)

    def remember(self, wanted: Setting, forced: Forced, substitute: Setting) -> None:
        self._substitutes[forced, *wanted.parameters.items()] = substitute

    def after(
        self, refusal: RefusedKernelError, refused: Setting, classes: Size, forced: Forced
    ) -> Setting:
        """The next setting to try. With none left this raises, for good if there is an override."""
        limit = refusal.group_limit
        if limit and limit < refused.device.max_group_size:
            lower = dataclasses.replace(refused.device, max_group_size=limit)
            setting: Setting | None = self._stored(classes, lower)
        else:
            setting = None if forced else self._more_modest(refused)
        setting = setting and setting.overridden(forced)
        if setting and not self._fault(setting):
            self._log(refusal)
            return setting
        if forced is not None:
            raise BuildError(f"{self._about_override(refused)}, but {refusal}") from None
        self._log(refusal)
        raise refusal

    def _stored(self, classes: Size, device: Device) -> Setting:
        family, element, shape_class = self._family, self._element, shape_class_of(classes)
        defaults = family.defaults(device, element)
        for found in self._catalogue.ranked(family.name, element.name, shape_class, self._weights):
            merged = {**defaults, **found.entry.parameters}
            if fault := family.fault(merged, device, element):
                self._catalogue.reject(found, fault)
            else:
                return Setting(Parameters(merged), found.origin, device)  # type: ignore[arg-type]
        return Setting(family.modelled(device, element, classes), "default", device)

    def _more_modest(self, refused: Setting) -> Setting | None:
        """The defaults, and after them the defaults for ever smaller devices.

        A compiler does not say what it lacked, but mostly it is local memory or registers.
        """
        device = refused.device
        if refused.parameters == self._family.defaults(device, self._element):
            if device.local_bytes <= _LEAST_LOCAL_BYTES:
                return None
            device = dataclasses.replace(
                device,
                local_bytes=device.local_bytes // 2,
                max_group_size=max(1, device.max_group_size // 2),
            )
        return Setting(self._family.defaults(device, self._element), "default", device)

    def _fault(self, setting: Setting) -> str | None:
        return self._family.fault(setting.parameters, setting.device, self._element)

    def _about_override(self, setting: Setting) -> str:
        return f"the override of {self._family.name} gives {setting.parameters} for {self._element}"

    def _log(self, refusal: RefusedKernelError) -> None:
        # A kernel's own limit on work-groups is normal on many GPUs.
        level = logging.INFO if refusal.group_limit else logging.WARNING
        if level not in self._levels_logged:
            self._levels_logged.add(level)
            message = "a kernel of %s in %s was refused, so others are tried: %s"
            logger.log(level, message, self._family.name, self._element, refusal)

"""What scikit-learn and River ask of a step in their pipelines. Neither needs to be installed."""

import contextlib
import copy
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, Self


class Estimator(ABC):
    @abstractmethod
    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The settings, as the constructor's keywords."""

    @abstractmethod
    def set_params(self, **settings: Any) -> Self:
        """Change some settings, from the next point on."""

    @abstractmethod
    def reset(self) -> Self:
        """Forget all that was learned."""

    @property
    @abstractmethod
    def features(self) -> list[str]: ...

    def clone(self, new_params: Mapping[str, Any] | None = None, include_attributes: bool = False) -> Self:
        """A model with the same settings but for `new_params`. It has learned nothing, unless asked."""
        twin = copy.deepcopy(self)
        return (twin if include_attributes else twin.reset()).set_params(**(new_params or {}))

    # For scikit-learn.

    def __sklearn_clone__(self) -> Self:
        return self.clone()

    def __sklearn_is_fitted__(self) -> bool:
        return bool(self.features)

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import InputTags, Tags, TargetTags

        return Tags("clusterer", TargetTags(required=False), input_tags=InputTags(allow_nan=True))

    # For River.

    _supervised = False

    def _get_params(self) -> dict[str, Any]:
        return self.get_params()

    def mutate(self, new_attrs: Mapping[str, Any]) -> None:
        self.set_params(**new_attrs)


with contextlib.suppress(ImportError):
    from river.base import Clusterer

    Clusterer.register(Estimator)  # A River pipeline takes only instances of River's own classes.

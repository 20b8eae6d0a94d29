"""Great Expectations works the same things out hundreds of times for one expectation. Once will do."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any
from unittest import mock

from great_expectations.core import id_dict
from great_expectations.expectations.expectation import Expectation
from great_expectations.expectations.expectation_configuration import ExpectationConfiguration
from great_expectations.validator.validation_graph import ValidationGraph

PLAIN = frozenset((str, int, bool, type(None)))


@contextmanager
def without_repeats() -> Iterator[None]:
    configuration = _once(vars(Expectation)["configuration"].fget, lambda self: vars(self).values())
    expectation = _once(
        ExpectationConfiguration.to_domain_obj,
        lambda self: (self.type, self.meta, *self.kwargs, *self.kwargs.values()),
        is_own=False,
    )
    convert, extend = id_dict.convert_to_json_serializable, ValidationGraph.build_metric_dependency_graph

    def own_configuration(self: Expectation) -> Any:
        """Callers add to its arguments."""
        shared = configuration(self)
        own = object.__new__(type(shared))
        vars(own).update(vars(shared))
        own.kwargs = dict(own.kwargs)
        return own

    def as_json(data: dict[str, Any]) -> Any:
        return data if PLAIN.issuperset(map(type, data.values())) else convert(data)

    def extend_once(self: ValidationGraph, metric_configuration: Any, **options: Any) -> None:
        added = vars(self).setdefault("_added_metrics", set())
        if metric_configuration.id not in added:
            added.add(metric_configuration.id)
            extend(self, metric_configuration, **options)

    with (
        mock.patch.object(Expectation, "configuration", property(own_configuration)),
        mock.patch.object(ExpectationConfiguration, "to_domain_obj", expectation),
        mock.patch.object(id_dict, "convert_to_json_serializable", as_json),
        mock.patch.object(ValidationGraph, "build_metric_dependency_graph", extend_once),
    ):
        yield


def _once(
    build: Callable[[Any], Any], fields: Callable[[Any], Any], is_own: bool = True
) -> Callable[[Any], Any]:
    # An entry holds on to the fields that it was built from, so that their ids cannot be used again.
    built: dict[tuple[int, ...], tuple[Any, ...]] = {}

    def remembered(self: Any) -> Any:
        held = (self if is_own else None, *fields(self))
        if (key := tuple(map(id, held))) not in built:
            built[key] = (build(self), held)
        return built[key][0]

    return remembered

"""Check a tuned setting against a reference, on a model or an input shape that it has not been checked on."""

import contextlib
import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import torch

from . import backend, compare, execution, fallbacks, settings
from .arithmetic import WEIGHTED_OPERATIONS, cast_floats
from .attempts import Attempt, attempt_computation
from .hooks import Call
from .identity import Identity
from .rules import Rule
from .settings import Setting
from .stress import check_on_noise

_NO_REFERENCE = "there was no reference to check it against"


class CheckResult(NamedTuple):
    output: Any  # Always the reference's.
    setting: Setting | None  # What later calls of this shape use. None: the check was inconclusive.
    failure: str | None = None
    is_transient: bool = False  # Whatever held the memory may be gone at the next start.


def list_references(rule: Rule, identity: Identity) -> list[Setting]:
    """The settings to check against, in order: the default, then the plain path, then that in fp32."""
    plain = rule.fallback | settings.PLAIN_SETTING
    plain_fp32 = plain | {"dtype": "fp32"}
    if rule.safe != rule.fallback and rule.architecture == identity.architecture:
        return [plain_fp32]  # The tuner found the default broken on this architecture.
    references = [rule.fallback, plain, plain_fp32]
    return [setting for index, setting in enumerate(references) if setting not in references[:index]]


def check_setting(call: Call, candidate: Setting, references: Sequence[Setting]) -> CheckResult:
    """Compare `candidate` with the first of `references` that works."""
    with execution.suspend_compilation():
        if call.hook.stage == "sampling":
            return _OperationCheck(call, candidate, references).run()
        return _check_whole_call(call, candidate, references)


def _check_whole_call(call: Call, candidate: Setting, references: Sequence[Setting]) -> CheckResult:
    def attempt_call(setting: Setting) -> tuple[Attempt, set[int]]:
        with execution.trace_network(call.hook.network(call.owner)) as executed:
            attempt = attempt_computation(lambda: settings.run(call, setting))
        if attempt.output is None:
            backend.recover()
        return attempt, executed

    tiling_references = []
    for setting in references:
        reference, expected_layers = attempt_call(_avoid_kernel_search(setting, candidate))
        if reference.failure == fallbacks.TILED:  # ComfyUI's own answer to a lack of memory.
            tiling_references.append(setting)
            if "tile" in setting or call.tensor.ndim != 4:  # No later reference needs less.
                return CheckResult(reference.output, tiling_references[0], _NO_REFERENCE, is_transient=True)
        if reference.failure is None:
            break
    else:  # The error is ComfyUI's to report, or to handle with smaller upscale tiles.
        return CheckResult(settings.run(call, references[0]), None)
    if compare.is_blank(call.comparable(reference.output)):
        return CheckResult(reference.output, None)
    attempt, executed_layers = attempt_call(candidate)
    if not attempt.failure:
        if not executed_layers or executed_layers != expected_layers:
            return CheckResult(reference.output, None)
        attempt = Attempt(failure=settings.fault(call, candidate, attempt.output, reference.output))
    if not attempt.failure:
        attempt = check_on_noise(call, candidate, reference.output)
    chosen = setting if attempt.failure else candidate
    return CheckResult(reference.output, chosen, attempt.failure, attempt.is_out_of_memory)


class _OperationCheck(torch.overrides.TorchFunctionMode):  # type: ignore[misc]
    """Runs the model once, and each distinct operation in it under both settings.

    A second call of the model would advance the state of its patches, or be answered from their cache.
    """

    def __init__(self, call: Call, candidate: Setting, references: Sequence[Setting]) -> None:
        super().__init__()
        self._call, self._candidate, self._references = call, candidate, references
        self._reference_indexes: dict[str, int] = {}  # By signature: the first reference that works.
        self._failed: Attempt | None = None
        self._is_inside_operation = False
        # An overflow depends on a layer's weights, and some models clip it instead of giving NaN.
        self._can_overflow = candidate.get("dtype") == "fp16" and call.dtype != torch.float16

    def run(self) -> CheckResult:
        call, network = self._call, self._call.hook.network(self._call.owner)
        if any("attention" in setting for setting in (self._candidate, *self._references)):
            call = settings.override_attention(call, self._run_attention)
        with execution.trace_network(network) as executed, self._intercept_convolutions(network), self:
            output = call.run()
        if not compare.is_finite(output):
            return CheckResult(output, None)
        if self._failed:
            reference = self._references[max(self._reference_indexes.values(), default=0)]
            return CheckResult(output, reference, self._failed.failure, self._failed.is_out_of_memory)
        is_proven = self._reference_indexes and execution.covers_network(executed)
        return CheckResult(output, self._candidate if is_proven else None)

    def __torch_function__(
        self, function: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        name, kwargs = getattr(function, "__name__", ""), kwargs or {}
        if name not in WEIGHTED_OPERATIONS or "out" in kwargs:
            return function(*args, **kwargs)
        return self._run_operation(lambda _: function(*args, **kwargs), name, *args, *kwargs.values())

    @contextlib.contextmanager
    def _intercept_convolutions(self, network: Any) -> Iterator[None]:
        """ComfyUI and its forks choose kernels in _conv_forward, above the function that a mode sees."""

        def convolve(layer: Any, original: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
            return self._run_operation(
                lambda _: original(*args, **kwargs), layer.extra_repr(), *args, *kwargs.values()
            )

        with contextlib.ExitStack() as scope:
            for layer in network.modules():
                if original := getattr(layer, "_conv_forward", None):
                    if "_conv_forward" in vars(layer):
                        scope.callback(setattr, layer, "_conv_forward", original)
                    else:
                        scope.callback(delattr, layer, "_conv_forward")
                    layer._conv_forward = functools.partial(convolve, layer, original)
            yield

    def _run_attention(self, default: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        def attend(setting: Setting) -> Any:
            dtype = settings.DTYPES.get(setting.get("dtype", ""))
            function = settings.select_attention(default, setting.get("attention"))
            return function(*(cast_floats(arg, dtype) if dtype else arg for arg in args), **kwargs)

        return self._run_operation(attend, "attention", *args, kwargs.get("mask"))

    def _run_operation(self, operation: Callable[[Setting], Any], *arguments: Any) -> Any:
        def compute(setting: Setting) -> Any:
            with settings.apply_setting(setting):
                return operation(setting)

        if self._is_inside_operation:
            return operation({})
        signature = repr([(a.shape, a.stride(), a.dtype) if torch.is_tensor(a) else a for a in arguments])
        self._is_inside_operation = True
        try:
            is_checked = signature in self._reference_indexes and not self._can_overflow
            if is_checked or backend.is_capturing_graph():
                output = compute(self._get_reference(self._reference_indexes.get(signature, 0)))
            else:
                output = self._check_operation(compute, signature)
        finally:
            self._is_inside_operation = False
        reference = self._references[self._reference_indexes.get(signature, 0)]
        # The next layer runs under the first reference, and expects its type.
        is_widened = reference.get("dtype") != self._references[0].get("dtype")
        return cast_floats(output, self._call.dtype) if is_widened else output

    def _check_operation(self, compute: Callable[[Setting], Any], signature: str) -> Any:
        for index in range(len(self._references)):
            reference = attempt_computation(functools.partial(compute, self._get_reference(index)))
            if reference.failure is None:
                break
        else:  # Either it raises, or the input was not finite, as an attention mask may be.
            return compute(self._references[0])
        self._reference_indexes[signature] = index

        def measure_error() -> Any:
            with fallbacks.noticed() as fell_back:
                output = compute(self._candidate)
            if "attention" in fell_back and "attention" in self._candidate:
                raise RuntimeError(fallbacks.OTHER_ATTENTION)
            return compare.measure_operation_error(output, reference.output)

        if not self._failed:
            attempt = attempt_computation(measure_error)
            dtype = settings.get_coarsest_dtype(self._call, self._candidate)
            errors = attempt.output
            if failure := attempt.failure or compare.describe_excess(
                float(errors[0]), float(errors[1]), dtype
            ):
                self._failed = attempt._replace(failure=failure)
        return reference.output

    def _get_reference(self, index: int) -> Setting:
        return _avoid_kernel_search(self._references[index], self._candidate)


def _avoid_kernel_search(reference: Setting, candidate: Setting) -> Setting:
    """MIOpen's search at each new shape is often the very reason that `candidate` switches it off."""
    avoids_miopen = torch.version.hip and candidate.get("library") == "off"
    return reference | {"immediate": "on"} if avoids_miopen else reference

"""Has mypy check a job's calls against its ``perform``. In mypy's configuration::

    plugins = django_activejob.mypy_plugin
"""
from typing import Any, Callable

from mypy.checkmember import analyze_member_access
from mypy.erasetype import erase_typevars
from mypy.nodes import TypeInfo
from mypy.plugin import FunctionSigContext, MethodSigContext, Plugin
from mypy.types import CallableType, FunctionLike, Instance, Type, TypeType, get_proper_type

_JOB = "django_activejob.core.job.ApplicationJob"
_CONFIGURED_JOB = "django_activejob.core.configured.ConfiguredJob"


class JobPlugin(Plugin):
    def get_method_signature_hook(
        self, fullname: str
    ) -> Callable[[MethodSigContext], FunctionLike] | None:
        if fullname.endswith((".perform_later", ".aperform_later")):
            return _for_enqueueing
        return _for_perform_now if fullname.endswith(".perform_now") else None

    def get_function_signature_hook(
        self, fullname: str
    ) -> Callable[[FunctionSigContext], FunctionLike] | None:
        symbol = self.lookup_fully_qualified(fullname)
        is_a_job = symbol and isinstance(symbol.node, TypeInfo) and symbol.node.has_base(_JOB)
        return _for_building if is_a_job else None


def plugin(version: str) -> type[Plugin]:
    return JobPlugin


def _for_enqueueing(context: MethodSigContext) -> FunctionLike:
    return _like_perform(context.type, context, lambda perform: context.default_signature.ret_type)


def _for_perform_now(context: MethodSigContext) -> FunctionLike:
    return _like_perform(context.type, context, lambda perform: _awaited(perform.ret_type))


def _for_building(context: FunctionSigContext) -> FunctionLike:
    """``SendReceipt(order)``, for ``perform_all_later``. A test may write ``Job().perform(x)``."""
    constructor = context.default_signature
    if not any(context.args):
        return constructor
    return _like_perform(constructor, context, lambda perform: erase_typevars(constructor.ret_type))


def _like_perform(callee: Type, context: Any, returning: Callable[[CallableType], Type]) -> Any:
    if (job := _job_made_by(callee)) is None:
        return context.default_signature
    checker = context.api
    perform = get_proper_type(
        analyze_member_access(
            "perform",
            job,
            context.context,
            is_lvalue=False,
            is_super=False,
            is_operator=False,
            msg=checker.msg,
            original_type=job,
            chk=checker,
        )
    )
    if not isinstance(perform, CallableType):  # It is overloaded.
        return context.default_signature
    return perform.copy_modified(ret_type=returning(perform))


def _job_made_by(callee: Type) -> Instance | None:
    """For a job's class, or what its ``set()`` returns. An instance has its arguments already."""
    callee, job = get_proper_type(callee), None
    if isinstance(callee, CallableType) and callee.is_type_obj():
        job = get_proper_type(erase_typevars(callee.ret_type))
    elif isinstance(callee, TypeType):
        job = callee.item
    elif isinstance(callee, Instance) and callee.type.has_base(_CONFIGURED_JOB):
        job = get_proper_type(erase_typevars(callee.args[0]))
    return job if isinstance(job, Instance) and job.type.has_base(_JOB) else None


def _awaited(result: Type) -> Type:
    proper = get_proper_type(result)
    is_async = isinstance(proper, Instance) and proper.type.fullname == "typing.Coroutine"
    return proper.args[-1] if is_async else result  # type: ignore[attr-defined]

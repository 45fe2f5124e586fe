"""Writes a plan as C. A function takes one line, so that a reported line number can be checked."""

from .plan import Frame, Function, Op, Plan

PROLOGUES = {Frame.LARGE: "char buffer[5000]; KEEP(buffer); ",
             Frame.ALLOCA: "KEEP(alloca(200 + 16 * oracle_stack.depth)); "}


def line_of(function: Function) -> int:
    return function.index + 3


def emit_function(function: Function) -> str:
    if function.op is not Op.CALLS:
        body = f"oracle_begin(); {function.code} oracle_end({function.value});"
    else:
        body = " ".join(f"{callee.name}();" for callee in function.callees)
        if function.repeats > 1:
            body = f"for (volatile int i = 0; i < {function.repeats}; i++) {{ {body} }}"
    attributes = ("inline __attribute__((always_inline))" if function.frame is Frame.INLINED
                  else "__attribute__((noinline))")
    return (f"static {attributes} void {function.name}(void) {{ "
            f"{PROLOGUES.get(function.frame, '')}ENTER({function.index}); {body} LEAVE(); }}")


def emit(plan: Plan) -> str:
    declarations = [resource.declaration for resource in plan.resources]
    declarations += [f"static struct oracle_task {task};" for task in plan.tasks]
    creations = [f"\tif (is_first_image) {resource.creation}" if resource.is_shared
                 else f"\t{resource.creation}" for resource in plan.resources]
    images = ", ".join(image.name for image in plan.images)
    return "\n".join([
        '#include "runtime.h"', " ".join(declarations), *map(emit_function, plan.functions),
        f'_Static_assert({len(plan.resources)} <= ORACLE_MAX_RESOURCES, "too many resources");',
        "void oracle_create_resources(bool is_first_image)", "{", *creations, "}",
        f"void (*const oracle_images[])(void) = {{ {images} }};", ""])

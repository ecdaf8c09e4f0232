"""Cuts a failing program down to what its failure needs."""

import dataclasses
import re


def without_dead_steps(program):
    """A write may matter through a view, so it stays while its operands do."""
    needed, kept = set(program.outputs), []
    for step in reversed(program.steps):
        if step.kind == "write" or step.name in needed:
            needed.update(step.reads)
            kept.append(step)
    inputs = tuple(each for each in program.inputs if each.name in needed)
    return dataclasses.replace(program, inputs=inputs, steps=tuple(kept[::-1]))


def bypassing(program, step, other):
    """The program in which the readers of `step` read `other`."""

    def renamed(text):
        return re.sub(rf"\b{step.name}\b", other, text)

    steps = [
        dataclasses.replace(each, name=renamed(each.name), text=renamed(each.text))
        for each in program.steps
        if each is not step
    ]
    return dataclasses.replace(program, steps=steps, outputs=tuple(map(renamed, program.outputs)))


def simpler_programs(program):
    replace = dataclasses.replace
    dtypes = {each.name: each.dtype for each in (*program.inputs, *program.steps)}
    for name in dtypes:
        yield replace(program, outputs=(name,))
    for number in range(len(program.sizes)):
        yield replace(program, sizes=program.sizes[:number] + program.sizes[number + 1 :])
    for step in program.steps:
        if step.kind == "write":
            yield replace(program, steps=[each for each in program.steps if each is not step])
        elif step.kind == "value":
            for other in step.reads:
                if dtypes[other] == step.dtype:
                    yield bypassing(program, step, other)


def shrink(program, fails):
    def cost(program):
        return len(program.steps), len(program.outputs), len(program.sizes)

    while True:
        candidates = sorted(map(without_dead_steps, simpler_programs(program)), key=cost)
        simpler = (each for each in candidates if each.sizes and cost(each) < cost(program))
        failing = next(filter(fails, simpler), None)
        if failing is None:
            return program
        program = failing

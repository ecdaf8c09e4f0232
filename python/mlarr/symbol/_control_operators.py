"""The operators whose nodes hold subgraphs, with the attributes that MXNet gives them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from mlarr import error
from mlarr import numpy_extension as npx
from mlarr._classic import Operator
from mlarr._classic.attributes import Ints
from mlarr.numpy import ndarray
from mlarr.symbol._run import run
from mlarr.symbol._subgraphs import Body, bodies


def _run_body(body: Body, inputs: Sequence[ndarray]) -> list[ndarray]:
    return run(body.heads, {name: inputs[position] for name, position in body.positions.items()})


def _foreach(
    *inputs: ndarray,
    num_outputs: int,
    num_out_data: int,
    in_state_locs: Ints,
    in_data_locs: Ints,
    remain_locs: Ints,
    subgraphs: Any = (),
) -> list[ndarray]:
    (body,) = bodies(locals(), len(inputs))
    varying = body.rows + len(in_state_locs)

    def step(rows: list[ndarray], states: list[ndarray]) -> Any:
        # As in `nd`, a row of a vector is a vector.
        rows = [row if row.ndim else row.reshape(1) for row in rows]
        results = _run_body(body, [*rows, *states, *inputs[varying:]])
        return results[:num_out_data], results[num_out_data:]

    stacks, finals = npx.foreach(step, [*inputs[: body.rows]], [*inputs[body.rows : varying]])
    return [*stacks, *finals]


def _while_loop(
    *inputs: ndarray,
    num_outputs: int,
    num_out_data: int,
    max_iterations: int,
    cond_input_locs: Ints,
    func_input_locs: Ints,
    func_var_locs: Ints,
    subgraphs: Any = (),
) -> list[ndarray]:
    condition, body = bodies(locals(), len(inputs))
    if not all(place in range(len(func_input_locs)) for place in func_var_locs):
        raise error.ValueError(f"while_loop: func_var_locs {func_var_locs} is out of range")
    positions = [func_input_locs[place] for place in func_var_locs]

    def run_with(subgraph: Body, states: Sequence[ndarray]) -> list[ndarray]:
        current = dict(zip(positions, states, strict=True))
        return _run_body(subgraph, [current.get(i, each) for i, each in enumerate(inputs)])

    def step(*states: ndarray) -> Any:
        results = run_with(body, states)
        return results[:num_out_data], results[num_out_data:]

    initial = [inputs[position] for position in positions]
    stacks, finals = npx.while_loop(
        lambda *states: run_with(condition, states)[0], step, initial, max_iterations
    )
    return [*stacks, *finals]


def _cond(
    *inputs: ndarray,
    num_outputs: int,
    cond_input_locs: Ints,
    then_input_locs: Ints,
    else_input_locs: Ints,
    subgraphs: Any = (),
) -> Any:
    condition, on_true, on_false = bodies(locals(), len(inputs))
    return npx.cond(
        _run_body(condition, inputs)[0],
        lambda: _run_body(on_true, inputs),
        lambda: _run_body(on_false, inputs),
    )


# They stay out of the table, since only a symbol has subgraphs to give them.
CONTROL_OPERATORS = {
    name: Operator(function, (name,), hints=("num_args",), outputs=lambda given: given.num_outputs)
    for function in (_foreach, _while_loop, _cond)
    for name in (function.__name__, f"_npx{function.__name__}")
}

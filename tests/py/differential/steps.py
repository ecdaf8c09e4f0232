"""The kinds of step. Each draws its operands from a `Draft`, and adds one line to it."""

import numpy

from .programs import Nature, is_float

MOVES, ROUNDS, APPROXIMATES, JUMPS = Nature
KINDS = []


def kind(weight, needs=None):
    def register(function):
        KINDS.append((function, weight, needs))
        return function

    return register


def promoted(a, b):
    if is_float(a) != is_float(b):
        return a if is_float(a) else b
    if "bfloat16" in (a, b) and a != b:
        return "float64" if "float64" in (a, b) else "float32"
    return numpy.result_type(a, b).name


def floats(x):
    return is_float(x.dtype)


def numbers(x):
    return x.dtype != "bool"


def integers(x):
    return "int" in x.dtype


def has_axes(x):
    return x.ndim > 0


@kind(4)
def unary(draft):
    x = draft.pick(numbers)
    text = draft.choose("-{x}", "abs({x})", "np.square({x})", "np.clip({x}, 0, 2)", "{x} * 3")
    draft.add(text.format(x=x), ROUNDS, x.dtype)


@kind(4)
def smooth(draft):
    x = draft.pick(floats)
    text = draft.choose(
        *("np.tanh({x})", "np.sin({x})", "np.cos({x})", "np.arctan({x})", "npx.sigmoid({x})"),
        *("np.exp(-abs({x}))", "np.log1p(abs({x}))", "np.sqrt(abs({x}) + 1)", "{x} / 3"),
    )
    draft.add(text.format(x=x), APPROXIMATES, x.dtype)


@kind(1)
def relu(draft):
    x = draft.pick(floats)
    draft.add(f"npx.relu({x})", MOVES, x.dtype)


@kind(1)
def rounding(draft):
    x = draft.pick(floats)
    draft.add(f"np.{draft.choose('floor', 'ceil', 'rint', 'trunc', 'sign')}({x})", JUMPS, x.dtype)


@kind(8)
def binary(draft):
    x = draft.pick(numbers)
    y = draft.partner(x)
    text = draft.choose(*(f"{{}} {sign} {{}}" for sign in "+-*"), "np.maximum({}, {})")
    draft.add(text.format(*draft.shuffled(x, y)), ROUNDS, promoted(x.dtype, y.dtype))


@kind(1)
def division(draft):
    x = draft.pick(floats)
    y = draft.partner(x, floats)
    dtype = promoted(x.dtype, y.dtype)
    draft.add(f"{x} / (abs({y}).astype('{dtype}') + 1)", APPROXIMATES, dtype)


@kind(2)
def integer_binary(draft):
    x = draft.pick(integers)
    y = draft.partner(x, integers)
    text = draft.choose(*(f"{x} {sign} {y}" for sign in ("//", "%", "&", "|", "^")))
    draft.add(text, ROUNDS, promoted(x.dtype, y.dtype))


@kind(3)
def comparison(draft):
    x = draft.pick()
    y = draft.partner(x) if draft.chance(0.6) else draft.choose(0, 1)
    draft.add(f"{x} {draft.choose('<', '<=', '==', '!=', '>')} {y}", JUMPS, "bool")


@kind(2)
def where(draft):
    x = draft.pick()
    y, mask = draft.partner(x), draft.partner(x, lambda each: each.trust.is_exact)
    text = f"np.where({mask} > 0, {x}, {y})"
    draft.add(text, ROUNDS if mask.dtype == "bool" else JUMPS, promoted(x.dtype, y.dtype))


@kind(3)
def cast(draft):
    x, dtype = draft.pick(), draft.dtype()
    draft.add(f"{x}.astype('{dtype}')", ROUNDS if is_float(dtype) else JUMPS, dtype)


@kind(6)
def reduction(draft):
    x = draft.pick()
    options = [("max", MOVES, x.dtype), ("min", MOVES, x.dtype), ("any", JUMPS, "bool")]
    options += [("sum", ROUNDS, x.dtype)] * 3 * numbers(x)
    options += [("mean", APPROXIMATES, x.dtype), ("var", APPROXIMATES, x.dtype)] * floats(x)
    name, nature, dtype = draft.choose(*options)
    axes = tuple(axis for axis in range(x.ndim) if draft.chance(0.5)) or None
    draft.add(f"np.{name}({x}, axis={axes}, keepdims={draft.chance(0.5)})", nature, dtype)


@kind(4)
def normalization(draft):
    """The forms that become tiles of rows, whose statistics may be outputs too."""
    x = draft.pick(lambda x: has_axes(x) and floats(x))
    over = f"axis={tuple(range(draft.axis(x), x.ndim))}, keepdims=True"
    options = [(f"{x}.sum({over})", ROUNDS), (f"{x}.max({over})", MOVES)]
    options.append((f"np.square({x}).mean({over})", APPROXIMATES))
    name = x.name
    for text, nature in draft.shuffled(*options)[: draft.choose(1, 2)]:
        statistic = draft.add(text, nature, x.dtype)
        name = draft.add(f"{name} {draft.choose('-', '*')} {statistic}", ROUNDS, x.dtype)


@kind(3)
def layer(draft):
    x = draft.pick(lambda x: x.ndim in (3, 4) and floats(x))
    images = x if x.ndim == 4 else f"{x}[None]"
    kernel = (draft.choose(1, 2, 3), draft.choose(1, 3))
    window = f"kernel={kernel}, stride={draft.choose(1, 1, 2)}, pad={(0, kernel[1] // 2)}"
    shape = f"({draft.choose(2, 8, 9)}, {x}.shape[-3], *{kernel})"
    weight = f"(np.arange(math.prod({shape})) % 5 - 2).reshape({shape}).astype('{x.dtype}')"
    text, nature = draft.choose(
        *[(f"npx.convolution({images}, {weight}, {window})", ROUNDS)] * 2,
        (f"npx.pooling({images}, pool_type='max', {window})", MOVES),
        (f"npx.pooling({images}, pool_type='sum', {window})", ROUNDS),
    )
    draft.add(text, nature, x.dtype)


@kind(4)
def along_an_axis(draft):
    x = draft.pick(lambda x: has_axes(x) and numbers(x))
    options = [
        ("np.cumsum({x}, axis={axis})", ROUNDS, x.dtype),
        ("np.diff({x}, axis={axis})", ROUNDS, x.dtype),
        ("np.sort({x}, axis={axis})", MOVES, x.dtype),
        ("np.argsort({x}, axis={axis})", JUMPS, "int64"),
        ("np.argmax({x}, axis={axis})", JUMPS, "int64"),
        ("np.argmin({x}, axis={axis})", JUMPS, "int64"),
        ("npx.topk({x}, axis={axis}, k=2, ret_typ='value')", MOVES, x.dtype),
        ("np.take_along_axis({x}, np.argsort(abs({x}), axis={axis}), {axis})", JUMPS, x.dtype),
    ]
    for name in ("softmax", "log_softmax") * floats(x):
        options.append((f"npx.{name}({{x}}, axis={{axis}})", APPROXIMATES, x.dtype))
    text, nature, dtype = draft.choose(*options)
    draft.add(text.format(x=x, axis=draft.axis(x)), nature, dtype)


@kind(8)
def rearrangement(draft):
    x = draft.pick(has_axes)
    axis, count = draft.axis(x), draft.choose(1, 2, 3)
    widths = [(draft.choose(0, 1, 2), draft.choose(0, 1)) for _ in range(x.ndim)]
    places = [draft.choose(*range(-9, 10)) for _ in range(count + 1)]
    text = draft.choose(
        *[f"np.transpose({x}, {tuple(draft.shuffled(*range(x.ndim)))})"] * 3,
        f"{x}.reshape(-1)",
        f"{x}.reshape({x}.shape[::-1])",
        f"np.expand_dims({x}, {axis})",
        f"np.broadcast_to({x}, ({count}, *{x}.shape))",
        f"np.flip({x}, {axis})",
        f"np.roll({x}, {places[0]}, {axis})",
        f"np.repeat({x}, {count}, {axis})",
        f"np.tile({x}, {count})",
        f"np.pad({x}, {widths}, '{draft.choose('constant', 'edge')}')",
        f"np.take({x}, np.array({places}, 'int64'), {axis}, mode='wrap')",
        *([f"np.tril({x}, {count - 2})", f"np.diagonal({x}, {count - 2})"] * (x.ndim > 1)),
    )
    draft.add(text, MOVES, x.dtype)


def draw_key(draft, x):
    parts = (":", ":", "1:", ":-1", "::2", "::-1", "1:3", "-2::-3", "0", "-1")
    return ", ".join(draft.choose(*parts) for _ in range(draft.axis(x) + 1))


@kind(4)
def slicing(draft):
    x = draft.pick(has_axes)
    draft.add(f"{x}[{draw_key(draft, x)}].copy()", MOVES, x.dtype)


@kind(3)
def joining(draft):
    x = draft.pick(has_axes)
    y = draft.pick(lambda y: y.dtype == x.dtype and y.shape == x.shape)
    parts = ", ".join(str(draft.choose(x, y)) for _ in range(draft.choose(2, 2, 3, 5)))
    name = draft.choose("concatenate", "stack")
    draft.add(f"np.{name}([{parts}], {draft.axis(x)})", MOVES, x.dtype)


@kind(4)
def product(draft):
    x = draft.pick(lambda x: has_axes(x) and numbers(x))
    y = draft.pick(lambda y: y.dtype == x.dtype and x.shape[-1] in y.shape[-2:])
    turned = y.ndim > 1 and y.shape[-2] != x.shape[-1]
    draft.add(f"{x} @ {f'np.swapaxes({y}, -1, -2)' if turned else y}", ROUNDS, x.dtype)


@kind(1)
def sized_by_data(draft):
    x = draft.pick(lambda x: has_axes(x) and numbers(x))
    draft.add(draft.choose(f"{x}[{x} > 0].sum()", f"np.unique({x}).sum()"), JUMPS, x.dtype)


@kind(2)
def control_flow(draft):
    x = draft.pick(lambda x: has_axes(x) and x.dtype in ("float32", "float64", "int32", "int64"))
    y = draft.pick(lambda y: y.dtype == x.dtype and y.shape == x.shape)
    body = draft.choose("row + state", "np.maximum(row, -state)", f"row - state + {y}.max()")
    text, nature = draft.choose(
        (
            f"npx.foreach(lambda row, state: (state * 2, {body}), {x}, {y}.sum(0))"
            f"[{draft.choose(0, 1)}]",
            ROUNDS,
        ),
        (
            f"npx.while_loop(lambda x: x.max() < 9, lambda x: ([], [x + abs({y})]), [{x}], 4)"
            "[1][0]",
            JUMPS,
        ),
        (f"npx.cond(lambda x: x.sum() > 0, lambda x: x * {y}, lambda x: -x, [{x}])", JUMPS),
    )
    draft.add(text, nature, x.dtype)


@kind(4, needs="sparse")
def sparse(draft):
    x = draft.pick(lambda x: has_axes(x) and numbers(x))
    stypes = ["row_sparse"] + ["csr", "csr", "csr", "csc", "coo", "dcsr"] * (x.ndim == 2)
    draft.add(f"stored({x}, '{draft.choose(*stypes)}')", MOVES, x.dtype)


@kind(3, needs="writes")
def view(draft):
    x = draft.pick(lambda x: has_axes(x) and draft.is_writable(x))
    key = draft.choose("1:", ":-1", *["0", "-1"] * (x.ndim > 1))
    draft.add(f"{x}[{key}]", MOVES, x.dtype, "view")


@kind(5, needs="writes")
def write(draft):
    x = draft.pick(lambda x: has_axes(x) and numbers(x) and draft.is_writable(x))
    y = draft.pick(lambda y: y.dtype == x.dtype and y.shape == x.shape)
    key = draw_key(draft, x)
    text, nature = draft.choose(
        (f"{x}[{key}] = 2", MOVES),
        (f"{x}[{key}] = np.flip({y})[{key}]", MOVES),
        (f"{x}[{key}] += {y}[{key}]", ROUNDS),
        (f"{x} *= {y}", ROUNDS),
        (f"{x}[1:] = {y}[:-1]", MOVES),
        (f"{x}[[-1, 0]] = {y}[:2].copy()", MOVES),
        (f"{x}[{y} > 0] = 1", JUMPS),
    )
    draft.add(text, nature, x.dtype, "write", x.name)

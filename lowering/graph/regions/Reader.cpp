#include "lowering/graph/regions/Reader.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"

using namespace mlir;

namespace mlarr::regions {

Reader::Reader(Location location, Block &block)
    : builder(location, location.getContext()) {
  builder.setInsertionPointToEnd(&block);
}

Field Reader::read(Value tensor, PositionsRef positions) {
  Positions at = beforeBroadcast(positions, shapeOf(tensor));
  Counters counters = countersOf(at);
  at = renumbered(at);
  Pending &entry = pending[tensor];
  Value &elements = entry.known[at];
  if (!elements) {
    Type type = llvm::cast<ShapedType>(tensor.getType())
                    .clone(ArrayRef<int64_t>(extentsOf(counters)));
    Read read{at, builder.create<Placeholder>(type, ValueRange())};
    placeholders.push_back(read.placeholder);
    elements = read.placeholder.getResult(0);
    if (at == everywhere(shapeOf(tensor)))
      answer(read, readWhole(tensor, at));
    else
      entry.reads.push_back(read);
  }
  return {elements, counters};
}

std::optional<Field> Reader::trySlicing(Value tensor, PositionsRef at) {
  Counters counters;
  for (const Position &position : at) {
    size_t before = counters.size();
    for (const Term &term : position.terms) {
      if (!term.isCounter() && term.field.tensor.getType().isIndex())
        continue;
      if (!term.isCounter() || counters.size() > before ||
          llvm::is_contained(counters, term.field.counters[0]))
        return std::nullopt;
      counters.push_back(term.field.counters[0]);
    }
  }

  StridedWindow window;
  for (const Position &position : at) {
    Size offset = builder.getIndexAttr(position.constant);
    int64_t size = 1, stride = 1;
    for (const Term &term : position.terms)
      if (term.isCounter())
        std::tie(size, stride) =
            std::pair(term.field.counters[0].extent, term.scale);
      else
        offset = addSizes(builder, offset,
                          multiplySizes(builder, term.field.tensor,
                                        builder.getIndexAttr(term.scale)));
    window.offsets.push_back(offset);
    window.sizes.push_back(builder.getIndexAttr(size));
    window.strides.push_back(stride);
  }
  return Field{reshaped(slice({builder, tensor}, window), extentsOf(counters)),
               counters};
}

Field Reader::readWhole(Value tensor, PositionsRef at) {
  if (std::optional<Field> sliced = trySlicing(tensor, at))
    return *sliced;
  SmallVector<Field, 2> indices;
  for (const Position &position : at)
    indices.push_back(valueOf(position));
  return combine(indices, [&](const Exprs &in) {
    return gather({builder, tensor}, in, 0);
  });
}

std::vector<Read> Reader::takeReadsOf(Value tensor) {
  auto found = pending.find(tensor);
  if (found == pending.end())
    return {};
  return std::exchange(found->second, {}).reads;
}

void Reader::answer(const Read &read, const Field &elements) {
  read.placeholder->setOperands(spread(elements, countersOf(read.at)).value());
}

void Reader::finish() {
  for (auto &[tensor, entry] : pending)
    for (const Read &read : entry.reads)
      answer(read, readWhole(tensor, read.at));
  for (Placeholder placeholder : placeholders) {
    placeholder->replaceAllUsesWith(placeholder.getInputs());
    placeholder.erase();
  }
}

Positions Reader::across(ArrayRef<int64_t> shape) {
  Positions at;
  for (int64_t size : shape)
    at.push_back(countedPosition(nextId++, size));
  return at;
}

Position Reader::derive(Memo &memo, const Position &position, int64_t parameter,
                        Bounds bounds, function_ref<Expr(Expr)> emit) {
  if (bounds.low == bounds.high)
    return bounds.low;
  Counters counters = countersOf(position);
  Value &result = memo[renumbered({position, parameter})];
  if (!result)
    result = emit(spread(valueOf(position), counters));
  return Position(Term{{result, counters}, bounds});
}

Position Reader::clamp(const Position &position, int64_t size) {
  auto [low, high] = position.bounds;
  if (low >= 0 && high < size)
    return position;
  Bounds bounds{std::clamp<int64_t>(low, 0, size - 1),
                std::clamp<int64_t>(high, 0, size - 1)};
  return derive(clamped, position, size, bounds, [&](Expr x) {
    x = position.bounds.low < 0 ? maximum(x, 0) : x;
    return position.bounds.high >= size ? minimum(x, exactly(size - 1)) : x;
  });
}

Position Reader::clamp(const Field &index, int64_t size) {
  if (size == 1)
    return 0;
  Value &result = clampedIndices[{index.tensor, size}];
  if (!result) {
    Expr positive = maximum(Expr(builder, index.tensor), 0);
    result = minimum(positive, exactly(size - 1));
  }
  return Position(Term{{result, index.counters}, {0, size - 1}});
}

Position Reader::divide(const Position &position, int64_t divisor) {
  if (divisor < 0)
    return divide(position, -divisor) * -1;
  auto divideBounds = [&](Bounds bounds) {
    return Bounds{llvm::divideFloorSigned(bounds.low, divisor),
                  llvm::divideFloorSigned(bounds.high, divisor)};
  };
  Position quotient = llvm::divideFloorSigned(position.constant, divisor);
  for (const Term &term : position.terms)
    if (term.scale % divisor == 0)
      quotient = quotient +
                 Position(Term{term.field, term.bounds, term.scale / divisor});
  Position rest = position - quotient * divisor;
  Position carry =
      derive(divided, rest, divisor, divideBounds(rest.bounds), [&](Expr x) {
        return llvm::isPowerOf2_64(divisor)
                   ? x >> llvm::Log2_64(divisor)
                   : apply<FloorDivideOp>(x, exactly(divisor));
      });
  return (quotient + carry).within(divideBounds(position.bounds));
}

Positions Reader::unravel(Position offset, ArrayRef<int64_t> shape) {
  Positions at(shape.size());
  for (size_t axis = shape.size(); axis-- > 0;) {
    Position outer = axis ? divide(offset, shape[axis]) : 0;
    at[axis] = (offset - outer * shape[axis]).within({0, shape[axis] - 1});
    offset = outer;
  }
  return at;
}

Expr Reader::exactly(int64_t number) {
  return fromSize(builder, builder.getIndexAttr(number));
}

Field Reader::valueOf(const Position &position) {
  // The terms that vary least are added first, so that they stay scalars.
  SmallVector<Term, 1> terms = position.terms;
  llvm::stable_sort(terms, [](const Term &a, const Term &b) {
    return a.field.counters.size() < b.field.counters.size();
  });
  Field sum{exactly(position.constant)};
  for (Term &term : terms) {
    Value &tensor = term.field.tensor;
    if (term.isCounter())
      tensor =
          iota(builder,
               Size(builder.getIndexAttr(term.field.counters[0].extent)), 0);
    else if (tensor.getType().isIndex())
      tensor = fromSize(builder, tensor);
    tensor = Expr(builder, tensor) * exactly(term.scale);
    sum = combine<AddOp>(term.field, sum);
  }
  return sum;
}

Field Reader::constant(DType dtype, double number) {
  return {scalar(builder, dtype, number)};
}

Field Reader::cast(const Field &field, DType dtype) {
  return {castTo({builder, field.tensor}, dtype), field.counters};
}

Expr Reader::reshaped(Value tensor, ArrayRef<int64_t> shape) {
  return reshape({builder, tensor},
                 getAsIndexOpFoldResult(builder.getContext(), shape));
}

Expr Reader::aligned(const Field &field, ArrayRef<Counter> counters) {
  Expr tensor(builder, field.tensor);
  if (field.counters.empty())
    return tensor;
  SmallVector<int64_t> order, shape;
  for (Counter counter : counters) {
    const Counter *own = llvm::find(field.counters, counter);
    if (own != field.counters.end())
      order.push_back(own - field.counters.begin());
    if (!order.empty())
      shape.push_back(own != field.counters.end() ? counter.extent : 1);
  }
  return reshaped(apply<TransposeOp>(tensor, order), shape);
}

Expr Reader::spread(const Field &field, ArrayRef<Counter> counters) {
  return broadcastTo(
      aligned(field, counters),
      getAsIndexOpFoldResult(builder.getContext(), extentsOf(counters)));
}

Field Reader::combine(ArrayRef<Field> fields,
                      function_ref<Expr(const Exprs &)> emit) {
  Counters counters = llvm::max_element(fields, [](auto &a, auto &b) {
                        return a.counters.size() < b.counters.size();
                      })->counters;
  for (const Field &field : fields)
    addCounters(counters, field.counters);
  Exprs operands;
  for (const Field &field : fields)
    operands.push_back(aligned(field, counters));
  return {emit(operands), counters};
}

void Reader::require(Mask &mask, const Field &condition) {
  mask.field = mask.field.tensor ? combine<BitwiseAndOp>(mask.field, condition)
                                 : condition;
}

void Reader::requireEqual(Mask &mask, const Position &a, const Position &b) {
  Position difference = a - b;
  mask.isNever |= difference.bounds.low > 0 || difference.bounds.high < 0;
  if (!mask.isNever && !difference.isConstant())
    require(mask, combine<EqualOp>(valueOf(a), valueOf(b)));
}

void Reader::requireAtMost(Mask &mask, const Position &a, const Position &b) {
  Bounds difference = (a - b).bounds;
  mask.isNever |= difference.low > 0;
  if (!mask.isNever && difference.high > 0)
    require(mask, combine<LessEqualOp>(valueOf(a), valueOf(b)));
}

Field Reader::choose(const Mask &mask, function_ref<Field()> inside,
                     function_ref<Field()> outside) {
  if (mask.isNever || !mask.field.tensor)
    return mask.isNever ? outside() : inside();
  return combine({mask.field, inside(), outside()},
                 [](const Exprs &in) { return where(in[0], in[1], in[2]); });
}

} // namespace mlarr::regions

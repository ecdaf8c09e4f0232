#include "runtime/python/Eager.h"

#include "runtime/dispatch/Collapse.h"
#include "runtime/python/Kernel.h"
#include "runtime/python/Profiling.h"

#include <cstring>
#include <forward_list>
#include <memory_resource>
#include <unordered_map>

namespace mlarr::python {
namespace {

/// Below this many elements a kernel ends before another thread could start.
constexpr int64_t kKeepGilBelow = 4096;
/// Each kernel takes a few of the mappings that a process may have.
constexpr size_t kMostLoadedKernels = 8192;

struct Compiled {
  nb::object program;
  Code code;
};

struct KeyHash : std::hash<std::string_view> {
  using is_transparent = void;
};
using KernelTable = std::unordered_map<std::string, std::shared_ptr<Compiled>,
                                       KeyHash, std::equal_to<>>;

KernelTable &kernelTable() {
  // Never destroyed: it holds Python objects.
  static auto *table = new KernelTable;
  return *table;
}

template <typename... Cases>
struct Overloaded : Cases... {
  using Cases::operator()...;
};

class EagerCall {
public:
  EagerCall(const OpInfo &op, nb::handle opObject,
            std::span<PyObject *const> objects)
      : op(op), opObject(opObject), objects(objects) {}

  /// Whether every operand is an array with values or a number.
  bool readOperands() {
    types.reserve(objects.size());
    tensors.reserve(objects.size());
    for (PyObject *object : objects) {
      Array *array = asArray(object);
      if (array && array->tensor) {
        types.push_back({array->dtype});
        tensors.push_back(&array->tensor);
        taped |=
            threadMode.recording && array->source && array->source != Py_None;
      } else if (std::optional<Scalar> scalar = readScalar(object)) {
        types.push_back({.scalar = scalar});
        tensors.push_back(nullptr);
      } else {
        return false;
      }
    }
    computed.resize(objects.size());
    promoteOperands(op, types, computed);
    storeScalars();
    return true;
  }

  nb::object run(std::span<PyObject *const> attributeObjects,
                 CallOptions options) {
    if (!attributeObjects.empty() || !planUniform())
      planByRule(attributeObjects);
    int64_t work = elementCount(resultShapes[0]);
    for (const Tensor *tensor : tensors)
      work = std::max(work, tensor->count());
    if (work >= deferFrom && !options.now && !options.inPlace)
      return {};
    if (gpusInUse)
      device = chooseDevice(tensors);
    std::shared_ptr<Compiled> compiled = findKernel();
    if (gpusInUse)
      gatherOperands();
    void *target = options.inPlace && !taped ? claimFirstOperand() : nullptr;

    std::pmr::vector<MlarrArgument> arguments(&arena);
    arguments.reserve(tensors.size());
    for (size_t i = 0; i < tensors.size(); ++i)
      arguments.push_back({tensors[i]->data(), operands[i].shape.data()});
    std::vector<Result> results;
    int64_t start = isProfiling ? finishedAt(device) : 0;
    try {
      if (work < kKeepGilBelow)
        compiled->code.launch(device, arguments.data(), sizes.data(), results,
                              target);
      else
        compiled->code.launchUnlocked(device, tensors, arguments.data(),
                                      sizes.data(), results, target);
    } catch (const Error &error) {
      throw Error(error.kind, std::string(op.name) + ": " + error.what());
    }
    int64_t end = start ? finishedAt(device) : 0;
    nb::object answer =
        target ? nb::borrow(objects[0]) : wrap(results, *compiled);
    if (start) [[unlikely]]
      hooks.timedOp(opObject, start, end);
    return answer;
  }

private:
  const Tensor *keep(Tensor tensor) {
    temporaries.reserve(objects.size());
    return &temporaries.emplace_back(std::move(tensor));
  }

  void gatherOperands() {
    for (const Tensor *&tensor : tensors)
      if (tensor->device() != device)
        tensor = &copies.emplace_front(tensor->copyTo(device));
  }

  void storeScalars() {
    for (size_t i = 0; i < types.size(); ++i) {
      if (!types[i].scalar)
        continue;
      types[i].dtype = computed[i];
      Tensor tensor = Tensor::uninitialized(computed[i], {});
      uint64_t bits = scalarBits(*types[i].scalar, computed[i]);
      std::memcpy(tensor.mutableData(), &bits, itemSize(computed[i]));
      tensors[i] = keep(std::move(tensor));
    }
  }

  /// The commonest call, an elementwise op on arrays of one shape and numbers,
  /// is one loop and cannot break a shape rule.
  bool planUniform() {
    if (!op.broadcasts || objects.size() != op.operands.size())
      return false;
    const Tensor *first = nullptr;
    for (size_t i = 0; i < tensors.size(); ++i) {
      if (types[i].scalar)
        continue;
      if (first && first->shape() != tensors[i]->shape())
        return false;
      first = tensors[i];
    }
    if (!first || !contains(op.domain, computed.back()))
      return false;
    operands.reserve(types.size());
    for (const OperandType &type : types)
      operands.push_back(type.scalar ? CollapsedOperand{{1}, 1}
                                     : CollapsedOperand{{first->count()}});
    resultShapes.reserve(1);
    resultShapes.push_back(first->shape());
    resultDType = op.ruleName == "predicate" ? DType::Bool : computed.back();
    return true;
  }

  void planByRule(std::span<PyObject *const> attributeObjects) {
    OpCall call(op);
    for (size_t i = 0; i < tensors.size(); ++i) {
      const Shape &shape = tensors[i]->shape();
      call.operands.push_back({computed[i], Dims(shape.begin(), shape.end())});
    }
    for (size_t i = 0; i < attributeObjects.size(); ++i)
      call.attributes.push_back(
          readAttribute(op.attributes[i].kind, attributeObjects[i]));
    TensorTypes results = call.infer();
    for (const TensorType &result : results)
      resultShapes.push_back(toShape(result.shape));
    resultDType = results[0].dtype;

    CollapsedCall collapsed = collapse(call, results[0]);
    operands.assign(collapsed.operands.begin(), collapsed.operands.end());
    attributes = std::move(collapsed.attributes);
    for (const AttributeValue &attribute : attributes)
      if (const Dims *list = std::get_if<Dims>(&attribute))
        for (const Dim &size : *list)
          sizes.push_back(size.constantTerm());
  }

  /// Everything that the kernel depends on; sizes and scalars are arguments.
  std::pmr::string key() {
    std::pmr::string text(&arena);
    text.reserve(63);
    auto add = [&](auto value) {
      text.append(reinterpret_cast<const char *>(&value), sizeof value);
    };
    auto addList = [&](const auto &list) {
      add(list.size());
      for (auto item : list)
        add(item);
    };
    add(uint64_t(&op - allOps().data()) << 32 | operands.size());
    for (size_t i = 0; i < operands.size(); ++i)
      add(uint64_t(operands[i].unitAxes) << 32 |
          operands[i].shape.size() << 16 | uint64_t(types[i].dtype) << 8 |
          uint64_t(computed[i]));
    for (const AttributeValue &attribute : attributes)
      std::visit(Overloaded{[&](const Dims &list) { add(list.size()); },
                            [&](const Ints &list) { addList(list); },
                            [&](const std::string &name) { addList(name); },
                            [&](auto value) { add(value); }},
                 attribute);
    if (device != kHost)
      add(char(targetNumber(device)));
    return text;
  }

  /// What `key` holds, for Python. None stands for a size that is an argument.
  nb::object buildProgram() const {
    nb::list described;
    for (size_t i = 0; i < operands.size(); ++i) {
      nb::list shape;
      for (size_t axis = 0; axis < operands[i].shape.size(); ++axis)
        shape.append(operands[i].unitAxes >> axis & 1 ? nb::object(nb::int_(1))
                                                      : nb::none());
      described.append(nb::make_tuple(toPython(types[i].dtype),
                                      toPython(computed[i]), shape));
    }
    auto describe = Overloaded{
        [](const Dims &list) -> nb::object {
          return mapToTuple(list, [](const Dim &) { return nb::none(); });
        },
        [](const Ints &list) -> nb::object {
          return toPython(Shape(list.begin(), list.end()));
        },
        [](const std::string &text) -> nb::object {
          return nb::str(text.data(), text.size());
        },
        [](DType dtype) -> nb::object { return toPython(dtype); },
        [](auto value) -> nb::object { return nb::cast(value); }};
    return hooks.program(
        opObject, described,
        mapToTuple(attributes, [&](const AttributeValue &each) {
          return std::visit(describe, each);
        }));
  }

  std::shared_ptr<Compiled> findKernel() {
    KernelTable &table = kernelTable();
    std::pmr::string text = key();
    if (auto found = table.find(std::string_view(text)); found != table.end())
      return found->second;
    nb::object program = buildProgram();
    auto compiled = std::make_shared<Compiled>(
        program, nb::cast<Kernel &>(program.attr("kernel")).codeFor(device));
    // Dropping programs runs Python code, so it waits until the table is sound.
    KernelTable evicted;
    if (table.size() >= kMostLoadedKernels)
      evicted.swap(table);
    table.emplace(text, compiled);
    return compiled;
  }

  /// The first operand's memory if the result may overwrite it, or null.
  void *claimFirstOperand() {
    if (objects.empty() || types[0].scalar)
      return nullptr;
    Tensor &target = tensorOf(objects[0]);
    // These touch only part of the array, so it pays to unshare it.
    bool isPartial = op.ruleName == "update" || op.ruleName == "scatter";
    if (target.dtype() != resultDType || target.device() != device ||
        target.shape() != resultShapes[0] ||
        !(isPartial || (op.broadcasts && target.ownsMemory())))
      return nullptr;
    for (size_t i = 1; i < tensors.size(); ++i)
      if (tensors[i]->overlaps(target) && (isPartial || tensors[i] != &target))
        tensors[i] = keep(tensors[i]->copy());
    return target.mutableData();
  }

  nb::object wrap(std::vector<Result> &results, const Compiled &compiled) {
    auto reshaped = [&](size_t i) {
      return newArray(
          Tensor(results[i].buffer, results[i].dtype, resultShapes[i]));
    };
    if (!taped && results.size() == 1)
      return reshaped(0);

    nb::list arrays;
    for (size_t i = 0; i < results.size(); ++i)
      arrays.append(reshaped(i));
    if (taped)
      record(compiled, results, arrays);
    return results.size() == 1 ? nb::object(arrays[0]) : nb::tuple(arrays);
  }

  void record(const Compiled &compiled, const std::vector<Result> &results,
              nb::handle arrays) const {
    nb::list arguments, sources;
    for (size_t i = 0; i < tensors.size(); ++i) {
      if (op.differentiable)
        arguments.append(newArray(tensors[i]->snapshot(operands[i].shape)));
      Array *array = asArray(objects[i]);
      sources.append(
          nb::handle(array && array->source ? array->source : Py_None));
    }
    nb::tuple outputs = mapToTuple(results, [](const Result &result) {
      return newArray(Tensor(result.buffer, result.dtype, result.shape));
    });
    hooks.record(op.differentiable ? compiled.program : nb::none(), arguments,
                 sources, toPython(sizes), outputs, arrays);
  }

  const OpInfo &op;
  nb::handle opObject;
  std::span<PyObject *const> objects;
  bool taped = false;
  DeviceId device = kHost;
  /// Of the operands that are on another device.
  std::forward_list<Tensor> copies;

  // The lists below come from the stack, unless there are many operands.
  alignas(16) std::byte stack[1536];
  std::pmr::monotonic_buffer_resource arena{stack, sizeof stack};
  std::pmr::vector<OperandType> types{&arena};
  std::pmr::vector<DType> computed{&arena};
  std::pmr::vector<const Tensor *> tensors{&arena};
  std::pmr::vector<Tensor> temporaries{&arena};
  std::pmr::vector<CollapsedOperand> operands{&arena};
  std::pmr::vector<Shape> resultShapes{&arena};
  DType resultDType = DType::Bool;
  std::vector<AttributeValue> attributes;
  Shape sizes;
};

} // namespace

nb::object runEagerly(const OpInfo &op, nb::handle opObject,
                      std::span<PyObject *const> operands,
                      std::span<PyObject *const> attributes,
                      CallOptions options) {
  EagerCall call(op, opObject, operands);
  return call.readOperands() ? call.run(attributes, options) : nb::object();
}

} // namespace mlarr::python

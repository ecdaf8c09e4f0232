#include "tests/device/ptx/Parser.h"

#include "tests/device/ptx/Statement.h"
#include "tests/device/ptx/Tokens.h"

#include <algorithm>
#include <cstring>
#include <unordered_map>

namespace device {
namespace {

struct Symbol {
  /// Generic for a register, whose `value` is its slot. Others have addresses.
  Space space;
  uint64_t value;
  uint32_t bytes = 0;
};

struct Declaration {
  std::string name;
  Type type;
  uint32_t alignment = 0, bytes = 0;
};

class Parser {
public:
  Parser(Program &program, const PlaceGlobal &placeGlobal)
      : tokens(program.text), program(program), placeGlobal(placeGlobal) {}

  Tokens tokens;

  void parseModule() {
    auto &specials = scopes.emplace_back();
    specials["_"] = {Space::Generic, SinkSlot};
    specials["%laneid"] = {Space::Generic, LaneSlot};
    uint32_t slot = ThreadSlots;
    for (std::string name : {"%tid.", "%ntid.", "%ctaid.", "%nctaid."})
      for (char axis : {'x', 'y', 'z'})
        specials[name + axis] = {Space::Generic, slot++};

    while (!tokens.peek().empty()) {
      std::string_view word = tokens.next();
      if (word == ".target")
        program.target = std::atoi(tokens.next().substr(3).data());
      else if (word == ".version" || word == ".address_size" || word == ".file")
        tokens.skipLine();
      else if (word == ".entry" || word == ".func")
        parseFunction(word == ".entry");
      else if (word == ".global" || word == ".const")
        parseGlobal();
      else if (word == ".shared")
        parseShared();
      else if (word != ".visible" && word != ".extern" && word != ".weak")
        fail(Status::InvalidPtx, "unknown directive '", word, "'");
    }
  }

private:
  Declaration parseDeclaration() {
    Declaration result;
    while (tokens.peek().starts_with('.')) {
      std::string_view word = tokens.next();
      if (word == ".align")
        result.alignment =
            std::max<uint32_t>(result.alignment, tokens.number());
      else if (std::optional<Type> type = typeNamed(word.substr(1)))
        result.type = *type;
      else if (word != ".ptr" && word != ".global")
        fail(Status::InvalidPtx, "unknown attribute '", word, "'");
    }
    result.name = tokens.next();
    result.bytes = result.type.bytes();
    result.alignment = std::max({result.alignment, result.bytes, 1u});
    while (tokens.accept("[")) {
      result.bytes *= tokens.atNumber() ? tokens.number() : 0;
      tokens.expect("]");
    }
    return result;
  }

  void parseGlobal() {
    Declaration variable = parseDeclaration();
    std::vector<uint8_t> bytes(variable.bytes);
    if (tokens.accept("=")) {
      bool isList = tokens.accept("{");
      size_t offset = 0, size = variable.type.bytes();
      do {
        uint64_t value = tokens.number();
        bytes.resize(std::max(bytes.size(), offset + size));
        std::memcpy(&bytes[offset], &value, size);
        offset += size;
      } while (tokens.accept(","));
      if (isList)
        tokens.expect("}");
    }
    tokens.expect(";");
    scopes.back()[variable.name] = {Space::Global, placeGlobal(bytes)};
  }

  void parseShared() {
    Declaration variable = parseDeclaration();
    tokens.expect(";");
    uint64_t segment = Program::dynamicSegment;
    if (variable.bytes) {
      segment = program.shared.size();
      program.shared.push_back({variable.bytes, variable.alignment});
    }
    // A variable is no better aligned than it asks to be.
    scopes.back()[variable.name] = {Space::Shared,
                                    (segment << segmentShift) +
                                        program.shared[segment].alignment};
  }

  Parameter parseFrameVariable(Space space, Function &owner) {
    Declaration variable = parseDeclaration();
    uint32_t &used =
        space == Space::Local ? owner.localBytes : owner.parameterBytes;
    uint32_t offset = (used + variable.alignment - 1) & -variable.alignment;
    used = offset + variable.bytes;
    scopes.back()[variable.name] = {space, offset, variable.bytes};
    return {offset, variable.bytes};
  }

  std::vector<Parameter> parseParameters(Function &owner) {
    std::vector<Parameter> list;
    if (tokens.accept("("))
      while (!tokens.accept(")")) {
        tokens.expect(".param");
        list.push_back(parseFrameVariable(Space::Param, owner));
        tokens.accept(",");
      }
    return list;
  }

  void parseTuning(Function &header) {
    while (tokens.peek().starts_with('.')) {
      std::string_view word = tokens.next();
      std::array<uint32_t, 3> sizes{1, 1, 1};
      for (unsigned axis = 0; axis < 3 && tokens.atNumber(); ++axis) {
        sizes[axis] = tokens.number();
        tokens.accept(",");
      }
      if (word == ".maxntid")
        header.maxThreads = sizes[0] * sizes[1] * sizes[2];
      else if (word == ".reqntid")
        header.requiredThreads = sizes;
      else if (word != ".minnctapersm" && word != ".maxnreg" &&
               word != ".noreturn")
        fail(Status::InvalidPtx, "unknown directive '", word, "'");
    }
  }

  Function *findFunction(std::string_view name) {
    auto found = std::ranges::find(program.functions, name, &Function::name);
    return found == program.functions.end() ? nullptr : &*found;
  }

  void parseFunction(bool isKernel) {
    scopes.emplace_back();
    Function header;
    header.isKernel = isKernel;
    header.results = parseParameters(header);
    header.name = tokens.next();
    header.parameters = parseParameters(header);
    parseTuning(header);
    function = findFunction(header.name);
    if (function && !function->code.empty())
      fail(Status::InvalidPtx, header.name, " is defined twice");
    header.segment =
        function ? function->segment : program.functions.size() + 1;
    if (!function)
      function = &program.functions.emplace_back();
    *function = std::move(header);
    if (!tokens.accept(";"))
      parseBody();
    scopes.pop_back();
  }

  void parseBody() {
    function->slots.assign(FixedSlots, 1);
    constants.clear();
    labels.clear();
    branches.clear();
    tokens.expect("{");
    parseScope();
    function->code.push_back({.run = runReturn, .line = tokens.line()});
    for (auto [place, label] : branches) {
      if (!labels.contains(label))
        fail(Status::InvalidPtx, "unknown label ", label);
      function->code[place].offsets[0] = labels[label] - place;
    }
  }

  void parseScope() {
    scopes.emplace_back();
    while (!tokens.accept("}")) {
      if (tokens.accept("{")) {
        parseScope();
      } else if (tokens.accept(".reg")) {
        parseRegisters();
      } else if (tokens.accept(".shared")) {
        parseShared();
      } else if (tokens.accept(".pragma") || tokens.accept(".loc")) {
        tokens.skipLine();
      } else if (tokens.peek() == ".local" || tokens.peek() == ".param") {
        bool isLocal = tokens.next() == ".local";
        parseFrameVariable(isLocal ? Space::Local : Space::Param, *function);
        tokens.expect(";");
      } else {
        parseStatement();
      }
    }
    scopes.pop_back();
  }

  void parseRegisters() {
    auto declare = [&](const std::string &name) {
      scopes.back()[name] = {Space::Generic, function->slots.size()};
      function->slots.push_back(poison);
    };
    do {
      std::string name = parseDeclaration().name;
      if (tokens.accept("<")) {
        for (uint64_t n = 0, count = tokens.number(); n < count; ++n)
          declare(name + std::to_string(n));
        tokens.expect(">");
      } else {
        declare(name);
      }
    } while (tokens.accept(","));
    tokens.expect(";");
  }

  const Symbol &parseSymbol() {
    std::string name(tokens.next());
    for (auto scope = scopes.rbegin(); scope != scopes.rend(); ++scope)
      if (auto found = scope->find(name); found != scope->end())
        return found->second;
    fail(Status::InvalidPtx, "unknown symbol '", name, "'");
  }

  uint32_t constant(uint64_t value) {
    auto [entry, isNew] = constants.try_emplace(value, function->slots.size());
    if (isNew)
      function->slots.push_back(value);
    return entry->second;
  }

  uint32_t parseValue() {
    if (tokens.atNumber())
      return constant(tokens.number());
    if (tokens.accept("WARP_SZ"))
      return constant(32);
    const Symbol &symbol = parseSymbol();
    if (symbol.space == Space::Generic)
      return symbol.value;
    if (symbol.space == Space::Shared)
      function->shared.insert(symbol.value >> segmentShift);
    if (symbol.space == Space::Local || symbol.space == Space::Param)
      return constant((function->segment << segmentShift) + symbol.value);
    return constant(symbol.value);
  }

  void parseOperands(Statement &statement) {
    Instruction &instruction = statement.instruction;
    unsigned slots = 0, addresses = 0;
    while (tokens.peek() != ";") {
      unsigned first = slots;
      std::string_view close = tokens.accept("[")   ? "]"
                               : tokens.accept("{") ? "}"
                                                    : "";
      do {
        if (slots == instruction.at.size() || (close == "]" && addresses == 2))
          statement.refuse();
        instruction.at[slots++] = parseValue();
      } while (tokens.accept(close == "}" ? "," : "|"));
      if (close == "]")
        instruction.offsets[addresses++] =
            tokens.accept("+") ? tokens.number() : 0;
      if (!close.empty())
        tokens.expect(close);
      statement.widths.push_back(slots - first);
      if (!tokens.accept(","))
        break;
    }
  }

  std::vector<Parameter> parseArguments() {
    std::vector<Parameter> list;
    if (tokens.accept("("))
      while (!tokens.accept(")")) {
        const Symbol &symbol = parseSymbol();
        list.push_back({uint32_t(symbol.value), symbol.bytes});
        tokens.accept(",");
      }
    return list;
  }

  void parseCall(Instruction &instruction) {
    Call call;
    call.results = parseArguments();
    tokens.accept(",");
    std::string_view name = tokens.next();
    tokens.accept(",");
    call.arguments = parseArguments();
    call.callee = findFunction(name);
    auto agree = [](const auto &passed, const auto &declared) {
      return std::ranges::equal(passed, declared, {}, &Parameter::bytes,
                                &Parameter::bytes);
    };
    if (!call.callee || !agree(call.results, call.callee->results) ||
        !agree(call.arguments, call.callee->parameters))
      fail(Status::InvalidPtx, "no declaration matches the call of ", name);
    instruction.run = runCall;
    instruction.offsets[0] = function->calls.size();
    function->calls.push_back(std::move(call));
  }

  void parseStatement() {
    bool isGuarded = tokens.accept("@"), isNegated = tokens.accept("!");
    uint32_t guard = isGuarded ? parseValue() : TrueSlot;
    std::string_view word = tokens.next();
    if (tokens.accept(":")) {
      labels[word] = function->code.size();
      return;
    }
    Statement statement(word);
    Instruction &instruction = statement.instruction;
    instruction.guard = guard;
    instruction.guardNegated = isNegated;
    instruction.line = tokens.line();
    if (statement.opcode == "bra") {
      instruction.run = runBranch;
      branches.emplace_back(function->code.size(), tokens.next());
    } else if (statement.opcode == "call") {
      parseCall(instruction);
    } else {
      parseOperands(statement);
      statement.decode();
    }
    tokens.expect(";");
    function->code.push_back(instruction);
  }

  Program &program;
  const PlaceGlobal &placeGlobal;
  std::deque<std::unordered_map<std::string, Symbol>> scopes;

  // Of the function that is being read.
  Function *function = nullptr;
  std::unordered_map<uint64_t, uint32_t> constants;
  std::unordered_map<std::string_view, int64_t> labels;
  std::vector<std::pair<int64_t, std::string_view>> branches;
};

/// Adds the shared variables of all that `caller` reaches to `kernel`.
void link(Function &kernel, const Function &caller, unsigned depth) {
  if (depth > 64)
    fail(Status::InvalidPtx, "the test device does not run recursion");
  for (const Call &call : caller.calls) {
    if (call.callee->code.empty())
      fail(Status::InvalidPtx, "unresolved extern function ",
           call.callee->name);
    kernel.shared.insert(call.callee->shared.begin(),
                         call.callee->shared.end());
    link(kernel, *call.callee, depth + 1);
  }
}

} // namespace

void parse(Program &program, const PlaceGlobal &placeGlobal) {
  Parser parser(program, placeGlobal);
  try {
    parser.parseModule();
  } catch (const Fault &fault) {
    fail(fault.status, "line ", parser.tokens.line(), ": ", fault.message);
  }
  if (!program.target)
    fail(Status::InvalidPtx, "the module has no .target");
  for (Function &function : program.functions)
    if (function.isKernel)
      link(function, function, 0);
}

} // namespace device

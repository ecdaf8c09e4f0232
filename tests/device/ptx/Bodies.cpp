// Reads the registers and instructions of a function.

#include "tests/device/ptx/Parser.h"

#include <algorithm>

namespace device {

void Parser::parseBody() {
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

void Parser::parseScope() {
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

void Parser::parseRegisters() {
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

const Parser::Symbol &Parser::parseSymbol() {
  std::string name(tokens.next());
  for (auto scope = scopes.rbegin(); scope != scopes.rend(); ++scope)
    if (auto found = scope->find(name); found != scope->end())
      return found->second;
  fail(Status::InvalidPtx, "unknown symbol '", name, "'");
}

uint32_t Parser::constant(uint64_t value) {
  auto [entry, isNew] = constants.try_emplace(value, function->slots.size());
  if (isNew)
    function->slots.push_back(value);
  return entry->second;
}

uint32_t Parser::parseValue() {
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

void Parser::parseOperands(Statement &statement) {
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

std::vector<Parameter> Parser::parseArguments() {
  std::vector<Parameter> list;
  if (tokens.accept("("))
    while (!tokens.accept(")")) {
      const Symbol &symbol = parseSymbol();
      list.push_back({uint32_t(symbol.value), symbol.bytes});
      tokens.accept(",");
    }
  return list;
}

void Parser::parseCall(Instruction &instruction) {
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

void Parser::parseStatement() {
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

} // namespace device

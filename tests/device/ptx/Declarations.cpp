// Reads a module's variables and the headers of its functions.

#include "tests/device/ptx/Parser.h"

#include <algorithm>
#include <cstring>

namespace device {

void Parser::parseModule() {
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

Parser::Declaration Parser::parseDeclaration() {
  Declaration result;
  while (tokens.peek().starts_with('.')) {
    std::string_view word = tokens.next();
    if (word == ".align")
      result.alignment = std::max<uint32_t>(result.alignment, tokens.number());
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

void Parser::parseGlobal() {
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

void Parser::parseShared() {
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

Parameter Parser::parseFrameVariable(Space space, Function &owner) {
  Declaration variable = parseDeclaration();
  uint32_t &used =
      space == Space::Local ? owner.localBytes : owner.parameterBytes;
  uint32_t offset = (used + variable.alignment - 1) & -variable.alignment;
  used = offset + variable.bytes;
  scopes.back()[variable.name] = {space, offset, variable.bytes};
  return {offset, variable.bytes};
}

std::vector<Parameter> Parser::parseParameters(Function &owner) {
  std::vector<Parameter> list;
  if (tokens.accept("("))
    while (!tokens.accept(")")) {
      tokens.expect(".param");
      list.push_back(parseFrameVariable(Space::Param, owner));
      tokens.accept(",");
    }
  return list;
}

void Parser::parseTuning(Function &header) {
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

Function *Parser::findFunction(std::string_view name) {
  auto found = std::ranges::find(program.functions, name, &Function::name);
  return found == program.functions.end() ? nullptr : &*found;
}

void Parser::parseFunction(bool isKernel) {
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
  header.segment = function ? function->segment : program.functions.size() + 1;
  if (!function)
    function = &program.functions.emplace_back();
  *function = std::move(header);
  if (!tokens.accept(";"))
    parseBody();
  scopes.pop_back();
}

void Parser::parse() {
  try {
    parseModule();
  } catch (const Fault &fault) {
    fail(fault.status, "line ", tokens.line(), ": ", fault.message);
  }
  if (!program.target)
    fail(Status::InvalidPtx, "the module has no .target");
  program.link();
}

} // namespace device

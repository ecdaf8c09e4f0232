#pragma once

#include "tests/device/ptx/Statement.h"
#include "tests/device/ptx/Tokens.h"

#include <functional>
#include <unordered_map>

namespace device {

/// Puts a module's variable into global memory, and returns its address.
using PlaceGlobal = std::function<uint64_t(std::span<const uint8_t>)>;

class Parser {
public:
  Parser(Program &program, const PlaceGlobal &placeGlobal)
      : tokens(program.text), program(program), placeGlobal(placeGlobal) {}

  /// Fills the program from its text.
  void parse();

private:
  struct Symbol {
    /// Generic for a register, whose `value` is its slot. Others have
    /// addresses.
    Space space;
    uint64_t value;
    uint32_t bytes = 0;
  };

  struct Declaration {
    std::string name;
    Type type;
    uint32_t alignment = 0, bytes = 0;
  };

  // Declarations.cpp
  void parseModule();
  Declaration parseDeclaration();
  void parseGlobal();
  void parseShared();
  Parameter parseFrameVariable(Space space, Function &owner);
  std::vector<Parameter> parseParameters(Function &owner);
  void parseTuning(Function &header);
  Function *findFunction(std::string_view name);
  void parseFunction(bool isKernel);

  // Bodies.cpp
  void parseBody();
  void parseScope();
  void parseRegisters();
  const Symbol &parseSymbol();
  uint32_t constant(uint64_t value);
  uint32_t parseValue();
  void parseOperands(Statement &statement);
  std::vector<Parameter> parseArguments();
  void parseCall(Instruction &instruction);
  void parseStatement();

  Tokens tokens;
  Program &program;
  const PlaceGlobal &placeGlobal;
  std::deque<std::unordered_map<std::string, Symbol>> scopes;

  // Of the function that is being read.
  Function *function = nullptr;
  std::unordered_map<uint64_t, uint32_t> constants;
  std::unordered_map<std::string_view, int64_t> labels;
  std::vector<std::pair<int64_t, std::string_view>> branches;
};

} // namespace device

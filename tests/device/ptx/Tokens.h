#pragma once

#include "tests/device/Fault.h"

#include <cstdint>
#include <string_view>

namespace device {

/// Reads PTX as words and single punctuation marks. Dots are parts of words.
class Tokens {
public:
  explicit Tokens(std::string_view text) : rest(text) { next(); }

  /// Empty at the end.
  std::string_view peek() const { return current; }
  std::string_view next();
  bool accept(std::string_view token);
  void expect(std::string_view token);
  void skipLine();
  bool atNumber() const;
  /// An integer, or the bits of a float in hexadecimal.
  uint64_t number();
  /// Of the last token that was taken.
  uint32_t line() const { return takenLine; }

private:
  void skipBlanks();

  std::string_view rest, current;
  uint32_t currentLine = 1, takenLine = 1;
};

} // namespace device

#include "tests/device/ptx/Tokens.h"

#include <algorithm>
#include <cctype>
#include <charconv>

namespace device {

void Tokens::skipBlanks() {
  while (!rest.empty()) {
    size_t length = 1;
    if (rest.starts_with("//"))
      length = std::min(rest.find('\n'), rest.size());
    else if (rest.starts_with("/*"))
      length = std::min(rest.find("*/"), rest.size() - 2) + 2;
    else if (!std::isspace(rest[0]))
      return;
    currentLine += std::count(rest.begin(), rest.begin() + length, '\n');
    rest.remove_prefix(length);
  }
}

std::string_view Tokens::next() {
  std::string_view taken = current;
  takenLine = currentLine;
  skipBlanks();
  size_t length = 0;
  while (length < rest.size()) {
    char c = rest[length];
    if (std::isalnum(c) || c == '_' || c == '$' || c == '%' || c == '.')
      ++length;
    else if (length && rest.substr(length).starts_with("::"))
      length += 2;
    else
      break;
  }
  current = rest.substr(0, std::max<size_t>(length, 1));
  rest.remove_prefix(current.size());
  return taken;
}

bool Tokens::accept(std::string_view token) {
  if (current != token)
    return false;
  next();
  return true;
}

void Tokens::expect(std::string_view token) {
  if (std::string_view found = next(); found != token)
    fail(Status::InvalidPtx, "expected '", token, "', got '", found, "'");
}

void Tokens::skipLine() {
  for (uint32_t line = takenLine; !current.empty() && currentLine == line;)
    next();
}

bool Tokens::atNumber() const {
  return current == "-" || (!current.empty() && std::isdigit(current[0]));
}

uint64_t Tokens::number() {
  bool negative = accept("-");
  std::string_view word = next(), digits = word;
  if (digits.ends_with('U'))
    digits.remove_suffix(1);
  int base = 10;
  if (digits.size() > 1 && digits[0] == '0') {
    char prefix = std::tolower(digits[1]);
    base = prefix == 'x' || prefix == 'f' || prefix == 'd' ? 16 : 8;
    digits.remove_prefix(base == 16 ? 2 : 1);
  }
  uint64_t value = 0;
  auto [end, error] =
      std::from_chars(digits.begin(), digits.end(), value, base);
  if (error != std::errc() || end != digits.end())
    fail(Status::InvalidPtx, "expected a number, got '", word, "'");
  return negative ? -value : value;
}

} // namespace device

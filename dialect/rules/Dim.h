// The size of an axis: a number, or an expression over unknown sizes.
#pragma once

#include <compare>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

namespace mlarr {

struct Term;

/// A polynomial with integer coefficients, kept in a normal form so that `==`
/// sees through the arithmetic of reshapes and slices. Unequal forms may still
/// have equal values. Arithmetic that overflows throws an Error.
class Dim {
public:
  Dim(int64_t value = 0) : constant(value) {}

  /// An unknown size, which is never negative.
  static Dim symbol(int64_t id);

  bool isStatic() const { return !terms; }
  /// The whole value of a static size.
  int64_t constantTerm() const { return constant; }
  std::span<const Term> symbolicTerms() const;
  /// True only if the form proves it.
  bool isNonNegative() const;

  friend Dim operator+(const Dim &, const Dim &);
  friend Dim operator*(const Dim &, const Dim &);
  friend Dim operator-(const Dim &a) { return a * -1; }
  friend Dim operator-(const Dim &a, const Dim &b) { return a + -b; }
  /// Rounds down. The divisor is not negative, and 0 counts as 1.
  friend Dim floorDiv(const Dim &, const Dim &);
  /// max(size, 0)
  friend Dim positivePart(const Dim &);

  /// These compare forms, not values.
  friend bool operator==(const Dim &a, const Dim &b) {
    return a.constant == b.constant &&
           (a.terms == b.terms || compareForms(a, b) == 0);
  }
  friend std::strong_ordering compareForms(const Dim &, const Dim &);

private:
  Dim(int64_t constant, std::vector<Term> terms);

  int64_t constant;
  std::shared_ptr<const std::vector<Term>> terms;
};

/// A factor that polynomial arithmetic cannot look into.
struct Atom {
  enum class Kind { Symbol, FloorDiv, PositivePart };

  Kind kind;
  int64_t symbol = 0;
  std::vector<Dim> operands = {};
};

struct Term {
  int64_t coefficient;
  std::vector<Atom> factors;
};

inline Dim minOf(const Dim &a, const Dim &b) { return a - positivePart(a - b); }
inline Dim maxOf(const Dim &a, const Dim &b) { return b + positivePart(a - b); }

using Dims = std::vector<Dim>;

Dim product(std::span<const Dim> sizes);

/// A size that is not static prints as "?".
std::string toString(const Dim &size);
/// In the style of a Python tuple.
std::string toString(std::span<const Dim> shape);

} // namespace mlarr

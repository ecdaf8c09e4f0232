#include "dialect/rules/Dim.h"

#include "dialect/rules/Error.h"

#include <algorithm>
#include <optional>

namespace mlarr {
namespace {

[[noreturn]] void throwOverflow() {
  throw Error(ErrorKind::Value, "a size does not fit in 64 bits");
}

int64_t checkedAdd(int64_t a, int64_t b) {
  int64_t sum;
  if (__builtin_add_overflow(a, b, &sum))
    throwOverflow();
  return sum;
}

int64_t checkedMultiply(int64_t a, int64_t b) {
  int64_t product;
  if (__builtin_mul_overflow(a, b, &product))
    throwOverflow();
  return product;
}

template <typename Range, typename Compare>
std::strong_ordering compareRanges(const Range &a, const Range &b,
                                   Compare compare) {
  return std::lexicographical_compare_three_way(a.begin(), a.end(), b.begin(),
                                                b.end(), compare);
}

std::strong_ordering compareAtoms(const Atom &a, const Atom &b) {
  auto order = std::pair(a.kind, a.symbol) <=> std::pair(b.kind, b.symbol);
  if (order != 0)
    return order;
  return compareRanges(a.operands, b.operands, [](const Dim &x, const Dim &y) {
    return compareForms(x, y);
  });
}

std::strong_ordering compareFactors(const Term &a, const Term &b) {
  return compareRanges(a.factors, b.factors, compareAtoms);
}

bool atomBefore(const Atom &a, const Atom &b) { return compareAtoms(a, b) < 0; }

/// Every term of `size`, with the constant as one that has no factors.
std::vector<Term> allTerms(const Dim &size) {
  std::vector<Term> terms(size.symbolicTerms().begin(),
                          size.symbolicTerms().end());
  if (size.constantTerm() != 0)
    terms.push_back({size.constantTerm(), {}});
  return terms;
}

std::optional<Term> divideExactly(const Term &term, const Term &divisor) {
  if (term.coefficient % divisor.coefficient != 0 ||
      !std::ranges::includes(term.factors, divisor.factors, atomBefore))
    return std::nullopt;
  Term quotient{term.coefficient / divisor.coefficient, {}};
  std::ranges::set_difference(term.factors, divisor.factors,
                              std::back_inserter(quotient.factors), atomBefore);
  return quotient;
}

} // namespace

Dim::Dim(int64_t constantPart, std::vector<Term> unmerged)
    : constant(constantPart) {
  std::ranges::sort(unmerged, [](const Term &a, const Term &b) {
    return compareFactors(a, b) < 0;
  });
  std::vector<Term> merged;
  for (Term &term : unmerged) {
    if (term.factors.empty())
      constant = checkedAdd(constant, term.coefficient);
    else if (!merged.empty() && compareFactors(merged.back(), term) == 0)
      merged.back().coefficient =
          checkedAdd(merged.back().coefficient, term.coefficient);
    else
      merged.push_back(std::move(term));
  }
  std::erase_if(merged, [](const Term &term) { return term.coefficient == 0; });
  if (!merged.empty())
    terms = std::make_shared<const std::vector<Term>>(std::move(merged));
}

Dim Dim::symbol(int64_t id) {
  return Dim(0, {Term{1, {Atom{Atom::Kind::Symbol, id}}}});
}

std::span<const Term> Dim::symbolicTerms() const {
  return terms ? std::span<const Term>(*terms) : std::span<const Term>();
}

bool Dim::isNonNegative() const {
  auto atomIsNonNegative = [](const Atom &atom) {
    return atom.kind != Atom::Kind::FloorDiv ||
           atom.operands[0].isNonNegative();
  };
  return constant >= 0 &&
         std::ranges::all_of(symbolicTerms(), [&](const Term &term) {
           return term.coefficient > 0 &&
                  std::ranges::all_of(term.factors, atomIsNonNegative);
         });
}

Dim operator+(const Dim &a, const Dim &b) {
  if (a.isStatic() && b.isStatic())
    return checkedAdd(a.constant, b.constant);
  std::vector<Term> terms = allTerms(a);
  std::ranges::copy(b.symbolicTerms(), std::back_inserter(terms));
  return Dim(b.constant, std::move(terms));
}

Dim operator*(const Dim &a, const Dim &b) {
  if (a.isStatic() && b.isStatic())
    return checkedMultiply(a.constant, b.constant);
  std::vector<Term> terms;
  for (const Term &left : allTerms(a)) {
    for (const Term &right : allTerms(b)) {
      Term term{checkedMultiply(left.coefficient, right.coefficient), {}};
      std::ranges::merge(left.factors, right.factors,
                         std::back_inserter(term.factors), atomBefore);
      terms.push_back(std::move(term));
    }
  }
  return Dim(0, std::move(terms));
}

Dim floorDiv(const Dim &a, const Dim &b) {
  if (b.isStatic() && b.constant <= 1)
    return a;
  if (a.isStatic() && b.isStatic())
    return a.constant / b.constant - (a.constant % b.constant < 0);
  if (a == b)
    return 1;

  // Terms that a one-term divisor divides exactly come out of the rounding.
  std::vector<Term> divisor = allTerms(b), quotient, rest;
  for (Term &term : allTerms(a)) {
    auto exact =
        divisor.size() == 1 ? divideExactly(term, divisor[0]) : std::nullopt;
    (exact ? quotient : rest).push_back(exact.value_or(term));
  }
  Dim remainder(0, std::move(rest));
  if (remainder.isStatic() && b.isStatic())
    return Dim(floorDiv(remainder, b).constant, std::move(quotient));
  if (remainder != 0)
    quotient.push_back({1, {Atom{Atom::Kind::FloorDiv, 0, {remainder, b}}}});
  return Dim(0, std::move(quotient));
}

Dim positivePart(const Dim &size) {
  if (size.isNonNegative())
    return size;
  if (size.isStatic() || (-size).isNonNegative())
    return 0;
  // max(-p, 0) is max(p, 0) - p: both signs share one atom.
  if (size.symbolicTerms().front().coefficient < 0)
    return positivePart(-size) + size;
  return Dim(0, {Term{1, {Atom{Atom::Kind::PositivePart, 0, {size}}}}});
}

std::strong_ordering compareForms(const Dim &a, const Dim &b) {
  if (a.constant != b.constant)
    return a.constant <=> b.constant;
  return compareRanges(
      a.symbolicTerms(), b.symbolicTerms(), [](const Term &x, const Term &y) {
        return x.coefficient != y.coefficient ? x.coefficient <=> y.coefficient
                                              : compareFactors(x, y);
      });
}

Dim product(std::span<const Dim> sizes) {
  if (std::ranges::find(sizes, Dim(0)) != sizes.end())
    return 0;
  Dim total = 1;
  for (const Dim &size : sizes)
    total = total * size;
  return total;
}

std::string toString(const Dim &size) {
  return size.isStatic() ? std::to_string(size.constantTerm()) : "?";
}

std::string toString(std::span<const Dim> shape) {
  std::string text = "(";
  for (const Dim &size : shape)
    text += (text.size() > 1 ? ", " : "") + toString(size);
  return text + (shape.size() == 1 ? ",)" : ")");
}

} // namespace mlarr

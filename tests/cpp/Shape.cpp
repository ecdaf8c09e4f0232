#include "runtime/core/Shape.h"
#include "tests/cpp/Check.h"

using namespace mlarr;
using namespace mlarr::test;

static void actsLikeAVectorAtEveryRank() {
  std::vector<int64_t> expected;
  Shape shape;
  for (int64_t size = 1; size <= 40; ++size) {
    expected.push_back(size);
    shape.push_back(size);
    Shape copy = shape, assigned(9, 7), moved = std::move(copy);
    assigned = std::move(moved);
    check(std::ranges::equal(assigned, expected) && assigned == shape);
    check(copy.empty() && moved.empty() && assigned.back() == size);
    assigned[0] = 0;
    check(assigned != shape && shape[0] == 1);
  }
  check(Shape(2, 5) == Shape{5, 5} && Shape{5} != Shape{5, 5});
}

static void checksByteSizes() {
  constexpr int64_t huge = int64_t{1} << 40;
  check(checkedByteSize(4, Shape{2, 3}) == 24);
  check(checkedByteSize(8, Shape{}) == 8 && elementCount({}) == 1);
  check(checkedByteSize(4, Shape{huge, 0}) == 0);
  checkThrows(ErrorKind::Value, "(0, -1)",
              [] { checkedByteSize(4, Shape{0, -1}); });
  checkThrows(ErrorKind::Value, "negative",
              [] { checkedByteSize(4, Shape{huge, huge, -1}); });
  checkThrows(ErrorKind::Memory, "1099511627776",
              [] { checkedByteSize(1, Shape{huge, 0, huge}); });
}

int main() {
  actsLikeAVectorAtEveryRank();
  checksByteSizes();
  check(toString({}) == "()" && toString({3}) == "(3,)");
  check(toString({2, 3}) == "(2, 3)");
}

#include "dialect/rules/StorageType.h"

#include "dialect/rules/Checks.h"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <functional>

namespace mlarr {
namespace {

/// Reads `#sparse_tensor.encoding<{ map = (i, j) -> (i : dense, ...), ... }>`.
class EncodingParser {
public:
  explicit EncodingParser(std::string_view text) : whole(text), rest(text) {}

  StorageType parse() {
    for (std::string_view token :
         {"#", "sparse_tensor", ".", "encoding", "<", "{"})
      expect(token);
    do
      readField();
    while (accept(","));
    for (std::string_view token : {"}", ">", ""})
      expect(token);
    checkAxes();
    checkFormats();
    return storage;
  }

private:
  template <typename... Parts>
  [[noreturn]] void refuse(const Parts &...parts) const {
    fail(ErrorKind::Value, "cannot use the storage '", whole, "': ", parts...);
  }

  /// A word, a number or one other character; empty at the end.
  std::string_view peek() {
    rest.remove_prefix(
        std::min(rest.find_first_not_of(" \t\r\n"), rest.size()));
    auto inWord = [](unsigned char c) { return std::isalnum(c) || c == '_'; };
    size_t length = std::ranges::find_if_not(rest, inWord) - rest.begin();
    return rest.substr(0, std::max<size_t>(length, 1));
  }
  std::string_view take() {
    std::string_view token = peek();
    rest.remove_prefix(token.size());
    return token;
  }
  bool accept(std::string_view token) {
    return peek() == token && (take(), true);
  }
  void expect(std::string_view token) {
    if (!accept(token))
      refuse("expected '", token, "' before '", rest, "'");
  }
  int64_t number() {
    std::string_view token = take();
    int64_t value;
    auto [end, error] = std::from_chars(token.begin(), token.end(), value);
    if (error != std::errc() || end != token.end())
      refuse("expected a number, got '", token, "'");
    return value;
  }
  template <typename Read>
  void readList(Read readItem) {
    expect("(");
    do
      readItem();
    while (accept(","));
    expect(")");
  }

  void readField() {
    std::string_view name = take();
    expect("=");
    if (name == "posWidth") {
      storage.positions = readWidth();
    } else if (name == "crdWidth") {
      storage.coordinates = readWidth();
    } else if (name == "map" && axes.empty()) {
      readList([&] { axes.push_back(take()); });
      expect("-");
      expect(">");
      readList([&] { storage.levels.push_back(readLevel()); });
    } else {
      refuse("the fields are map, posWidth and crdWidth, got '", name, "'");
    }
  }

  DType readWidth() {
    int64_t bits = number();
    if (bits != 0 && bits != 32 && bits != 64)
      refuse("a width must be 32 or 64, got ", bits);
    return bits == 32 ? DType::Int32 : DType::Int64;
  }

  int64_t readBlockSize() {
    int64_t size = number();
    if (size < 2)
      refuse("a block needs a size of 2 or more, got ", size);
    return size;
  }

  Level readLevel() {
    std::string_view name = take();
    Level level{std::ranges::find(axes, name) - axes.begin(),
                LevelFormat::Dense};
    if (level.axis == std::ssize(axes))
      refuse("'", name, "' is not one of its axes");
    if (accept("floordiv"))
      level.divisor = readBlockSize();
    else if (accept("mod"))
      level.modulus = readBlockSize();
    expect(":");
    if (accept("compressed"))
      level.format = LevelFormat::Compressed;
    else if (accept("singleton"))
      level.format = LevelFormat::Singleton;
    else if (!accept("dense"))
      refuse("a level is dense, compressed or singleton, got '", peek(), "'");
    if (!level.isDense() && peek() == "(")
      readList([&] {
        if (accept("nonunique"))
          level.unique = false;
        else if (!accept("soa"))
          refuse("a level may be nonunique or soa, got '", peek(), "'");
      });
    return level;
  }

  void checkAxes() const {
    if (std::ssize(axes) > kMaxRank)
      refuse("an array has at most ", kMaxRank, " axes");
    for (int64_t axis = 0; axis < std::ssize(axes); ++axis) {
      std::vector<Level> own = storage.levels;
      std::erase_if(own, [&](const Level &each) { return each.axis != axis; });
      bool isWhole = own.size() == 1 && !own[0].divisor && !own[0].modulus;
      bool isSplit =
          own.size() == 2 && own[0].divisor && own[0].divisor == own[1].modulus;
      if (!isWhole && !isSplit)
        refuse("axis '", axes[axis],
               "' needs one level, or a floordiv and then a mod of one size");
    }
  }

  void checkFormats() const {
    if (storage.depth() == 0)
      refuse("it needs a level that is not dense");
    bool repeats = false;
    for (const Level &level : storage.levels) {
      if (repeats != (level.format == LevelFormat::Singleton))
        refuse("singleton levels, and only those, must follow nonunique ones");
      repeats = !level.unique;
    }
    if (repeats)
      refuse("its last level must be unique");
  }

  std::string_view whole, rest;
  std::vector<std::string_view> axes;
  StorageType storage;
};

std::string axisName(int64_t axis) { return "d" + std::to_string(axis); }

std::string textOf(const Level &level) {
  std::string text = axisName(level.axis);
  if (level.divisor)
    text += " floordiv " + std::to_string(level.divisor);
  if (level.modulus)
    text += " mod " + std::to_string(level.modulus);
  text = text + " : " + nameOf(level.format);
  if (level.format == LevelFormat::Singleton)
    return text + (level.unique ? "(soa)" : "(nonunique, soa)");
  return level.unique ? text : text + "(nonunique)";
}

} // namespace

const char *nameOf(LevelFormat format) {
  constexpr const char *names[] = {"dense", "compressed", "singleton"};
  return names[int(format)];
}

StorageType StorageType::parse(std::string_view text) {
  return text.empty() ? StorageType() : EncodingParser(text).parse();
}

std::string StorageType::text() const {
  if (!isSparse())
    return "";
  std::string from, to;
  for (int64_t axis = 0; axis < rank(); ++axis)
    from += (axis ? ", " : "") + axisName(axis);
  for (const Level &level : levels)
    to += (to.empty() ? "" : ", ") + textOf(level);
  return "#sparse_tensor.encoding<{ map = (" + from + ") -> (" + to +
         "), posWidth = " + std::to_string(8 * itemSize(positions)) +
         ", crdWidth = " + std::to_string(8 * itemSize(coordinates)) + " }>";
}

int64_t StorageType::rank() const {
  return std::ranges::count(levels, 0, &Level::modulus);
}

int64_t StorageType::depth() const {
  return levels.rend() - std::find_if_not(levels.rbegin(), levels.rend(),
                                          std::mem_fn(&Level::isDense));
}

bool StorageType::storesRows() const {
  return storesSlices() && std::ranges::is_sorted(levels, {}, &Level::axis);
}

bool StorageType::isCompressedMatrix() const {
  return levels.size() == 2 && rank() == 2 && levels[0].isDense();
}

int64_t StorageType::levelOf(int64_t axis) const {
  return std::ranges::find(levels, axis, &Level::axis) - levels.begin();
}

std::vector<IndexArray> StorageType::parts() const {
  std::vector<IndexArray> found;
  for (int64_t level = 0; level < depth(); ++level) {
    if (level > 0 && levels[level].format == LevelFormat::Compressed)
      found.push_back({true, level, positions});
    if (!levels[level].isDense())
      found.push_back({false, level, coordinates});
  }
  return found;
}

Dims StorageType::levelSizes(const Dims &shape) const {
  Dims sizes;
  for (const Level &level : levels)
    sizes.push_back(level.modulus   ? Dim(level.modulus)
                    : level.divisor ? floorDiv(shape[level.axis], level.divisor)
                                    : shape[level.axis]);
  return sizes;
}

StorageType StorageType::transposed(std::span<const int64_t> axes) const {
  StorageType result = *this;
  for (Level &level : result.levels)
    level.axis = std::ranges::find(axes, level.axis) - axes.begin();
  return result;
}

StorageType StorageType::compressedAlong(int64_t axis) const {
  StorageType result{{{axis, LevelFormat::Dense}}, positions, coordinates};
  for (int64_t other = 0; other < rank(); ++other)
    if (other != axis)
      result.levels.push_back({other, LevelFormat::Compressed});
  if (rank() == 1)
    result.levels[0].format = LevelFormat::Compressed;
  return result;
}

StorageType StorageType::rows(int64_t rank) {
  StorageType result{{{0, LevelFormat::Compressed}}};
  for (int64_t axis = 1; axis < rank; ++axis)
    result.levels.push_back({axis, LevelFormat::Dense});
  return result;
}

StorageType StorageType::widenedFor(const StorageType &other) const {
  return {levels, std::max(positions, other.positions),
          std::max(coordinates, other.coordinates)};
}

} // namespace mlarr

// A team scans a line in rounds. Where several teams share a line, a first
// launch totals their parts. No team waits for another, so the order of the
// terms is the same in every run.

#include "lowering/gpu/ops/Algorithms.h"
#include "lowering/gpu/threads/Team.h"

using namespace mlir;

namespace mlarr::device {
namespace {

/// What a thread scans by itself in each round.
constexpr int64_t kTermsPerThread = 4;

class LineScanner {
public:
  LineScanner(Emitter &e, const Scan &scan)
      : e(e), scan(scan), lines(scan.rows * scan.columns),
        shape(TeamShape::across(scan.columns, scan.length).narrowedFor(lines)),
        round(shape.size() * kTermsPerThread),
        parts(shape.partsFor(lines, scan.length)),
        partLength(roundUp(ceilDiv(scan.length, parts), round)),
        isSplit(parts > 1) {}

  void emit() {
    if (isSplit.constant() != 0)
      totals = e.alloc(scan.identity.type(), select(isSplit, parts * lines, 0));
    e.when(isSplit, [&] {
      forEachTeam(e, "scan_totals", parts * lines, shape,
                  [&](const Team &team) { totalPart(team); });
    });
    forEachTeam(e, "scan", parts * lines, shape,
                [&](const Team &team) { scanPart(team); });
  }

private:
  struct Part {
    Val number, line, row, column, begin, end;
  };

  Part partOf(const Team &team) const {
    Vals at = unravel(team.item, {parts, scan.rows, scan.columns});
    Val begin = at[0] * partLength;
    Val end = select(team.isActive, min(begin + partLength, scan.length), 0);
    return {at[0], at[1] * scan.columns + at[2], at[1], at[2], begin, end};
  }

  Val offsetOf(const Part &part, Val step) const {
    Val along = scan.isReversed ? scan.length - 1 - step : step;
    return (part.row * scan.length + along) * scan.columns + part.column;
  }

  Vals combine(Vals a, Vals b) const { return {scan.combine(a[0], b[0])}; }

  Val total(const Team &team, Val begin, Val end,
            function_ref<Val(Val)> term) const {
    Vals own =
        e.loop(begin + team.member, end, shape.size(), scan.identity,
               [&](Val step, Vals sum) { return combine(sum, {term(step)}); });
    return team.merge(own, [&](Vals a, Vals b) { return combine(a, b); })[0];
  }

  void totalPart(const Team &team) const {
    Part part = partOf(team);
    Val sum = total(team, part.begin, part.end,
                    [&](Val step) { return scan.term(offsetOf(part, step)); });
    e.when(team.isActive & (team.member == 0),
           [&] { e.store(sum, totals, {team.item}); });
  }

  void scanPart(const Team &team) const {
    Part part = partOf(team);
    Vals earlier = e.choose(
        isSplit,
        [&] {
          return Vals{total(team, e.index(0), part.number, [&](Val number) {
            return e.load(totals, {number * lines + part.line});
          })};
        },
        [&] { return Vals{scan.identity}; });
    // Every team of a block takes as many rounds, since they share barriers.
    e.loop(0, partLength, round, earlier, [&](Val start, Vals carry) {
      Val first = part.begin + start + team.member * kTermsPerThread;
      return Vals{scanRound(team, part, first, carry[0])};
    });
  }

  Val scanRound(const Team &team, const Part &part, Val first,
                Val carry) const {
    Vals offsets, terms, sums;
    for (int64_t number = 0; number < kTermsPerThread; ++number) {
      offsets.push_back(offsetOf(part, min(first + number, scan.length - 1)));
      terms.push_back(select(first + number < part.end,
                             scan.term(offsets.back()), scan.identity));
      sums.push_back(number ? scan.combine(sums.back(), terms.back())
                            : terms.back());
    }
    auto [before, all] =
        team.scan(sums.back(), scan.identity,
                  [&](Vals a, Vals b) { return combine(a, b); });
    Val start = scan.combine(carry, before);
    for (int64_t number = 0; number < kTermsPerThread; ++number)
      e.when(first + number < part.end, [&] {
        scan.store(offsets[number], terms[number],
                   scan.combine(start, sums[number]));
      });
    return scan.combine(carry, all);
  }

  Emitter &e;
  const Scan &scan;
  Val lines;
  TeamShape shape;
  Val round, parts, partLength, isSplit;
  /// By part and line.
  Value totals;
};

} // namespace

void scanLines(Emitter &e, const Scan &scan) { LineScanner(e, scan).emit(); }

} // namespace mlarr::device

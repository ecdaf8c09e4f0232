#include "dialect/rules/OpTable.h"

#include "dialect/rules/Rules.h"
#include "dialect/rules/StorageRules.h"

#include <algorithm>

namespace mlarr {

std::span<const OpInfo> allOps() {
  static const OpInfo table[] = {
#include "dialect/rules/OpTable.inc"
  };
  return table;
}

const OpInfo *findOp(std::string_view name) {
  std::span<const OpInfo> ops = allOps();
  auto found = std::ranges::lower_bound(ops, name, {}, &OpInfo::name);
  return found != ops.end() && found->name == name ? &*found : nullptr;
}

} // namespace mlarr

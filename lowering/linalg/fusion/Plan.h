// Where each tensor's elements are computed.
#pragma once

#include "lowering/linalg/fusion/Body.h"

#include <deque>

namespace mlarr::fusion {

struct Nest;

/// A nest's need for one element of a tensor in each iteration. It is met by
/// computing `body`, or by `same`, or else by reading the stored tensor.
struct Demand {
  mlir::Value tensor;
  Access access;
  Nest *nest;
  /// About how often each element of the tensor is needed.
  double share;

  /// Another demand for the same element.
  const Demand *same = nullptr;
  const Body *body = nullptr;
  /// One for each of the body's reads.
  llvm::SmallVector<const Demand *, 2> operands = {};
  /// Whether the body needs each axis apart although a reshape joined them.
  /// Then its first positions are those on its axes, found by division. The
  /// positions of its extracts follow.
  bool divides = false;
};

/// One loop nest of the result.
struct Nest {
  /// The op whose loops it has and whose place it takes.
  const Body *anchor;
  /// What it stores. A reduction has only itself here.
  llvm::SmallVector<const Demand *, 1> results = {};
  /// The first op that reads a result, or one before it.
  mlir::Operation *firstReader;
  int size = 0, readCount = 1;
  /// Whether it differs from its anchor.
  bool isFused = false;
  /// The nest that has taken this one over.
  Nest *successor = nullptr;
};

struct Plan {
  llvm::DenseMap<mlir::Operation *, std::unique_ptr<Body>> bodies;
  std::deque<Demand> demands;
  std::deque<Nest> nests;
};

Plan planFusion(mlir::Block &block);
/// Writes the fused nests. The ops that they replace are left without users.
void emitPlan(const Plan &plan);

} // namespace mlarr::fusion

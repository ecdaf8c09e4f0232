// Shape and dtype rules. ODS records name them; `OpCall::infer` runs them.
#pragma once

#include "dialect/rules/OpCall.h"

namespace mlarr::rules {

using Rule = TensorTypes(OpCall &);

/// The filters in one panel of `packed_filter`.
inline constexpr int64_t kPanelWidth = 16;

// ElementwiseRules.cpp
Rule elementwise, predicate, where, cast, bitcast;

// CreationRules.cpp
Rule iota, randomBits, randomFloats, randomNumbers;

// LayoutRules.cpp
Rule broadcastTo, reshape, transpose, concatenate, slice, update, gather,
    scatter, pick;

// LayerRules.cpp
Rule windows, overlapAdd, convolution, deconvolution, filter, packedFilter,
    filterGradient, pool, normalize;

// SearchRules.cpp
Rule searchsorted, nonzero, topK;

// SparseRules.cpp
Rule convert, sample, fromEntries, assemble, storedCount, stored;

// MatrixRules.cpp
Rule cholesky, solve, det, qr, svd, eigh, eig, pinv;

// AxisRules.cpp
Rule reduce, reduceNonEmpty, argReduce, argsort, alongAxis, matmul,
    fullyConnected;

} // namespace mlarr::rules

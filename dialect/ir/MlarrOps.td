// Every op of the dialect.
#ifndef MLARR_OPS_TD
#define MLARR_OPS_TD

include "dialect/ir/AxisOps.td"
include "dialect/ir/ControlFlowOps.td"
include "dialect/ir/CreationOps.td"
include "dialect/ir/ElementwiseOps.td"
include "dialect/ir/FilterOps.td"
include "dialect/ir/LayerOps.td"
include "dialect/ir/LayoutOps.td"
include "dialect/ir/MatrixOps.td"
include "dialect/ir/ProgramOps.td"
include "dialect/ir/RandomOps.td"
include "dialect/ir/SearchOps.td"
include "dialect/ir/SparseOps.td"

#endif

// Loops and branches. Their regions may use any value from around them.
#ifndef MLARR_CONTROL_FLOW_OPS_TD
#define MLARR_CONTROL_FLOW_OPS_TD

include "dialect/ir/Base.td"

def Mlarr_LoopOp : Mlarr_Op<"loop", [
    AttrSizedOperandSegments, RecursiveMemoryEffects,
    DeclareOpInterfaceMethods<ReifyRankedShapedTypeOpInterface>]> {
  let summary = "Run a body `length` times, on states and on rows of inputs";
  let description = [{
    The body takes the states and one row of each input. It yields the next
    states, whose shapes do not change, and one row of each stack. Rows go from
    first to last, or from last to first if `reverse`. `sizes` are the dynamic
    sizes of the stacks' rows, in order.

    The results are the number of steps that ran, the final states, the
    histories and the stacks. A row of a history holds a state as its step found
    it. A history or a stack that nothing uses is not stored.

    A `conditional` loop also ends as soon as its first state, a bool, is false.
    It has no inputs and runs forward. The rows that it does not reach are zero.
  }];
  let arguments = (ins Index:$length, Variadic<Mlarr_Tensor>:$states,
                       Variadic<Mlarr_Tensor>:$inputs, Variadic<Index>:$sizes,
                       UnitAttr:$reverse, UnitAttr:$conditional);
  let results = (outs 0DTensorOf<[I64]>:$steps, Variadic<Mlarr_Tensor>:$tensors);
  let regions = (region SizedRegion<1>:$body);
  let assemblyFormat = [{
    $length `states` `(` $states `)` `inputs` `(` $inputs `)` `sizes` `(` $sizes `)`
    attr-dict-with-keyword $body `:` functional-type(operands, results)
  }];
  let extraClassDeclaration = [{
    size_t stateCount() { return getStates().size(); }
    ::mlir::ResultRange getFinals() { return getTensors().take_front(stateCount()); }
    ::mlir::ResultRange getHistories() { return getTensors().slice(stateCount(), stateCount()); }
    ::mlir::ResultRange getStacks() { return getTensors().drop_front(2 * stateCount()); }

    ::mlir::Block &step() { return getBody().front(); }
    ::mlir::ValueRange stateArguments() { return step().getArguments().take_front(stateCount()); }
    ::mlir::ValueRange inputArguments() { return step().getArguments().drop_front(stateCount()); }
    ::mlir::ValueRange nextStates() { return step().back().getOperands().take_front(stateCount()); }
    ::mlir::ValueRange stackRows() { return step().back().getOperands().drop_front(stateCount()); }
  }];
  let hasVerifier = 1;
  let hasCanonicalizeMethod = 1;
}

def Mlarr_CondOp : Mlarr_Op<"cond", [RecursiveMemoryEffects, NoRegionArguments]> {
  let summary = "What the branch that the condition chooses yields";
  let description = [{
    The other branch does not run. A dynamic size may differ between them.
  }];
  let arguments = (ins 0DTensorOf<[I1]>:$condition);
  let results = (outs Variadic<Mlarr_Tensor>:$tensors);
  let regions = (region SizedRegion<1>:$on_true, SizedRegion<1>:$on_false);
  let assemblyFormat = [{
    $condition attr-dict-with-keyword $on_true `else` $on_false
    `:` functional-type(operands, results)
  }];
  let hasVerifier = 1;
}

def Mlarr_YieldOp : Mlarr_Op<"yield", [Pure, Terminator, ParentOneOf<["LoopOp", "CondOp"]>]> {
  let summary = "Ends a step or a branch";
  let arguments = (ins Variadic<Mlarr_Tensor>:$tensors);
  let assemblyFormat = "attr-dict ($tensors^ `:` type($tensors))?";
}

#endif

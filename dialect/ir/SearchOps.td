// Ops that find positions. They order elements as `argsort` does.
#ifndef MLARR_SEARCH_OPS_TD
#define MLARR_SEARCH_OPS_TD

include "dialect/ir/Base.td"

def Mlarr_SearchsortedOp
    : Mlarr_RuledOp<"searchsorted", "searchsorted", [Mlarr_NonDifferentiable]> {
  let summary = "How many elements of a sorted row are less than each query";
  let description = [{
    Rows run along the last axis; the other axes of the operands must match.
    With `right`, equal elements count too.
  }];
  let arguments = (ins Mlarr_Tensor:$sorted, Mlarr_Tensor:$queries, BoolAttr:$right);
}

class Mlarr_FindOp<string mnemonic, string ruleName, dag more = (ins)>
    : Mlarr_RuledOp<mnemonic, ruleName, [Mlarr_NonDifferentiable]> {
  // `count` has one entry.
  let arguments = !con((ins Mlarr_Tensor:$input, Variadic<Index>:$count,
                            DenseI64ArrayAttr:$static_count), more);
  let assemblyFormat = [{
    $input custom<DynamicIndexList>($count, $static_count) attr-dict
    `:` type($input) `->` type($result)
  }];
}

def Mlarr_NonzeroOp : Mlarr_FindOp<"nonzero", "nonzero"> {
  let summary = "The first `count` true positions of a bool vector, padded with 0";
}

def Mlarr_TopKOp : Mlarr_FindOp<"top_k", "topK", (ins BoolAttr:$descending)> {
  let summary = "The first `count` positions that `argsort` gives on the last axis";
}

#endif

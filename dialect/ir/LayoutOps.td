// Ops that move elements without computing on them.
#ifndef MLARR_LAYOUT_OPS_TD
#define MLARR_LAYOUT_OPS_TD

include "dialect/ir/Base.td"

class Mlarr_ToShapeOp<string mnemonic, string ruleName>
    : Mlarr_RuledOp<mnemonic, ruleName> {
  let arguments = (ins Mlarr_Tensor:$input, Variadic<Index>:$shape,
                       DenseI64ArrayAttr:$static_shape);
  let assemblyFormat = [{
    $input custom<DynamicIndexList>($shape, $static_shape) attr-dict
    `:` type($input) `->` type($result)
  }];
  let hasFolder = 1;
}

def Mlarr_BroadcastToOp : Mlarr_ToShapeOp<"broadcast_to", "broadcastTo"> {
  let summary = "Repeat along new leading axes and axes of static size 1";
}

def Mlarr_ReshapeOp : Mlarr_ToShapeOp<"reshape", "reshape"> {
  let summary = "The same elements, in row-major order, in another shape";
  let storageRule = "reshape";
}

def Mlarr_TransposeOp : Mlarr_RuledOp<"transpose", "transpose"> {
  let summary = "Axis i of the result is axis `axes[i]` of the input";
  let storageRule = "transpose";
  let arguments = (ins Mlarr_Tensor:$input, DenseI64ArrayAttr:$axes);
  let hasFolder = 1;
  let hasCanonicalizeMethod = 1;
}

def Mlarr_ConcatenateOp : Mlarr_RuledOp<"concatenate", "concatenate"> {
  let summary = "Join tensors along an axis";
  let storageRule = "concatenate";
  let arguments = (ins Variadic<Mlarr_Tensor>:$inputs, I64Attr:$axis);
  let hasFolder = 1;
}

// On each axis, a window holds the positions `offset + i * stride` for
// `i < size`. Strides may be negative. A window with elements lies in bounds.
defvar Mlarr_Window = (ins
    Variadic<Index>:$offsets, DenseI64ArrayAttr:$static_offsets,
    Variadic<Index>:$sizes, DenseI64ArrayAttr:$static_sizes,
    DenseI64ArrayAttr:$strides);
defvar Mlarr_WindowFormat = [{
  custom<DynamicIndexList>($offsets, $static_offsets)
  custom<DynamicIndexList>($sizes, $static_sizes) $strides attr-dict
}];

def Mlarr_SliceOp : Mlarr_RuledOp<"slice", "slice", [AttrSizedOperandSegments]> {
  let summary = "Read a strided window";
  let storageRule = "slice";
  let arguments = !con((ins Mlarr_Tensor:$input), Mlarr_Window);
  let assemblyFormat =
      !strconcat("$input", Mlarr_WindowFormat, "`:` type($input) `->` type($result)");
  let hasFolder = 1;
  let hasCanonicalizeMethod = 1;
}

def Mlarr_UpdateOp : Mlarr_RuledOp<"update", "update", [AttrSizedOperandSegments]> {
  let summary = "The input with a strided window replaced by `values`, which broadcast";
  let arguments = !con((ins Mlarr_Tensor:$input, Mlarr_Tensor:$values), Mlarr_Window);
  let assemblyFormat = !strconcat("$input `,` $values", Mlarr_WindowFormat,
      "`:` type($input) `,` type($values) `->` type($result)");
  let hasFolder = 1;
}

def Mlarr_GatherOp : Mlarr_RuledOp<"gather", "gather"> {
  let summary = "`input[:, ..., indices[0], indices[1], ...]`";
  let storageRule = "gather";
  let description = [{
    The indices broadcast against each other and address consecutive axes from
    `axis` on. Their shape takes the place of those axes. Float indices truncate.

    `mode` says what an index out of range does: "clip" to the nearest end,
    "wrap" around, or "raise" an error unless it is a negative index that counts
    from the end. Back ends see only "clip", with `i64` indices.
  }];
  let arguments = (ins Mlarr_Tensor:$input, Variadic<Mlarr_Tensor>:$indices,
                       I64Attr:$axis, StrAttr:$mode);
}

def Mlarr_ScatterOp : Mlarr_RuledOp<"scatter", "scatter"> {
  let summary = "The input with `values` put where `gather` would read";
  let description = [{
    `values` broadcast to the shape that `gather` would give. With `accumulate`
    they are added; without, the last of repeated indices wins.
  }];
  let arguments = (ins Mlarr_Tensor:$input, Mlarr_Tensor:$values,
                       Variadic<Mlarr_Tensor>:$indices, I64Attr:$axis,
                       StrAttr:$mode, BoolAttr:$accumulate);
}

def Mlarr_PickOp : Mlarr_RuledOp<"pick", "pick", [Mlarr_Composite]> {
  let summary = "One element along `axis` for each position of the other axes";
  let description = [{
    `index` has the input's shape without `axis`, and so has the result. `mode`
    is as for `gather`.
  }];
  let arguments = (ins Mlarr_Tensor:$input, Mlarr_Tensor:$index, I64Attr:$axis,
                       StrAttr:$mode);
}

#endif

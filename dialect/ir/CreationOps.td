// Ops that make tensors from attributes and sizes.
#ifndef MLARR_CREATION_OPS_TD
#define MLARR_CREATION_OPS_TD

include "dialect/ir/Base.td"

def Mlarr_ConstantOp : Mlarr_Op<"constant", [
    ConstantLike, Pure, Mlarr_NonDifferentiable, AllTypesMatch<["value", "result"]>]> {
  let summary = "A literal tensor";
  let arguments = (ins ElementsAttr:$value);
  let results = (outs Mlarr_Tensor:$result);
  let assemblyFormat = "attr-dict $value";
  let hasFolder = 1;
}

def Mlarr_IotaOp : Mlarr_RuledOp<"iota", "iota", [Mlarr_NonDifferentiable]> {
  let summary = "Each element's position along `axis`, converted to `dtype`";
  let arguments = (ins Variadic<Index>:$shape, DenseI64ArrayAttr:$static_shape,
                       I64Attr:$axis, TypeAttr:$dtype);
  let assemblyFormat = [{
    custom<DynamicIndexList>($shape, $static_shape) attr-dict `:` type($result)
  }];
}

def Mlarr_FromSizeOp : Mlarr_Op<"from_size", [Pure, Mlarr_NonDifferentiable]> {
  let summary = "A size as a tensor";
  let arguments = (ins Index:$size);
  let results = (outs 0DTensorOf<[I64]>:$result);
  let assemblyFormat = "$size attr-dict `:` type($result)";
  let hasFolder = 1;
}

def Mlarr_ToSizeOp : Mlarr_Op<"to_size", [Pure, Mlarr_NonDifferentiable]> {
  let summary = "A tensor's value as a size, for shapes that depend on data";
  let arguments = (ins 0DTensorOf<[I64]>:$input);
  let results = (outs Index:$result);
  let assemblyFormat = "$input attr-dict `:` type($input)";
  let hasFolder = 1;
}

#endif

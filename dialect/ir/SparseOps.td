// Ops that name a storage, and the loops that sparse ops become.
#ifndef MLARR_SPARSE_OPS_TD
#define MLARR_SPARSE_OPS_TD

include "dialect/ir/Base.td"

// `storage` is the text of a `sparse_tensor` encoding, or empty for dense. It is
// text because the rules that read it run without MLIR.
class Mlarr_StorageOp<string mnemonic, string ruleName, string storageRuleName,
                      list<Trait> traits = []>
    : Mlarr_RuledOp<mnemonic, ruleName, traits> {
  let storageRule = storageRuleName;
}

def Mlarr_ConvertOp : Mlarr_StorageOp<"convert", "convert", "convert"> {
  let summary = "The same elements in another storage";
  let description = [{
    Zeros of a dense input, and zeros inside the input's blocks, are not stored
    unless they share a block of the result with other numbers.
  }];
  let arguments = (ins Mlarr_Tensor:$input, StrAttr:$storage);
}

def Mlarr_SampleOp : Mlarr_StorageOp<"sample", "sample", "sample"> {
  let summary = "The input, which broadcasts, where `pattern` stores an entry";
  let arguments = (ins Mlarr_Tensor:$input, Mlarr_Tensor:$pattern, StrAttr:$storage);
}

def Mlarr_FromEntriesOp
    : Mlarr_StorageOp<"from_entries", "fromEntries", "build", [AttrSizedOperandSegments]> {
  let summary = "A tensor with `values` at `indices`, in any order; repeats are added";
  let description = [{
    The indices are vectors of one length, address the leading axes, and are
    clipped. `values` broadcast to that length and the remaining axes.
  }];
  let arguments = (ins Mlarr_Tensor:$values, Variadic<Mlarr_Tensor>:$indices,
                       Variadic<Index>:$shape, DenseI64ArrayAttr:$static_shape,
                       StrAttr:$storage);
}

def Mlarr_AssembleOp
    : Mlarr_StorageOp<"assemble", "assemble", "build", [AttrSizedOperandSegments]> {
  let summary = "A sparse tensor from its components, which are trusted";
  let description = [{
    The components are each level's positions and coordinates, and then the
    values. A first level has no positions. The values have an axis for the
    entries, and one for each dense level after the last sparse one.
  }];
  let arguments = (ins Variadic<Mlarr_Tensor>:$components, Variadic<Index>:$shape,
                       DenseI64ArrayAttr:$static_shape, StrAttr:$storage);
}

def Mlarr_StoredCountOp
    : Mlarr_StorageOp<"stored_count", "storedCount", "component", [Mlarr_NonDifferentiable]> {
  let summary = "The length of the component with number `part`";
  let arguments = (ins Mlarr_Tensor:$input, StrAttr:$storage, I64Attr:$part);
}

def Mlarr_StoredOp : Mlarr_StorageOp<"stored", "stored", "component"> {
  let summary = "The component with number `part`, whose length is `count`";
  let arguments = (ins Mlarr_Tensor:$input, Variadic<Index>:$count,
                       DenseI64ArrayAttr:$static_count, StrAttr:$storage, I64Attr:$part);
}

def Mlarr_KernelOp : Mlarr_Op<"kernel", [Pure, IsolatedFromAbove]> {
  let summary = "Loops on the components of sparse tensors";
  let description = [{
    The body takes each operand with the element type of the linalg stage. At
    first it holds a `linalg.generic` on encoded tensors, and a sparse tensor
    that it yields stands for its components. Once sparsified, it takes buffers
    and yields one that it allocated for each result.
  }];
  let arguments = (ins Variadic<AnyTypeOf<[Mlarr_Tensor, Index]>>:$inputs, StrAttr:$purpose);
  let results = (outs Variadic<Mlarr_Tensor>:$tensors);
  let regions = (region SizedRegion<1>:$body);
  let assemblyFormat = [{
    $purpose `(` $inputs `)` attr-dict-with-keyword $body `:` functional-type(operands, results)
  }];
}

def Mlarr_KernelYieldOp : Mlarr_Op<"kernel_yield", [Pure, Terminator, HasParent<"KernelOp">]> {
  let summary = "Ends a kernel";
  let arguments = (ins Variadic<AnyShaped>:$outputs);
  let assemblyFormat = "$outputs attr-dict `:` type($outputs)";
}

#endif

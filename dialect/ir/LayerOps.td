// The layers of neural networks, and the sliding windows that they are made of.
#ifndef MLARR_LAYER_OPS_TD
#define MLARR_LAYER_OPS_TD

include "dialect/ir/Base.td"

// Windows slide along the last axes, which have one entry in each list. Tap `k`
// of window `i` is at `i * stride + k * dilation`. There are as many windows as
// fit, and at least one.
defvar Mlarr_Sliding = (ins DenseI64ArrayAttr:$kernel, DenseI64ArrayAttr:$strides,
                            DenseI64ArrayAttr:$dilations);
// Elements that are added to those axes before the windows are taken.
defvar Mlarr_PaddedSliding = !con(Mlarr_Sliding,
    (ins DenseI64ArrayAttr:$pad_before, DenseI64ArrayAttr:$pad_after));
// The sizes of those axes in a result, which the number of windows leaves open.
defvar Mlarr_SlidSizes = (ins Variadic<Index>:$sizes, DenseI64ArrayAttr:$static_sizes);

def Mlarr_WindowsOp : Mlarr_RuledOp<"windows", "windows"> {
  let summary = "(..., sizes...) to (..., taps..., windows...)";
  let domain = "Number";
  let arguments = !con((ins Mlarr_Tensor:$input), Mlarr_Sliding);
}

def Mlarr_OverlapAddOp : Mlarr_RuledOp<"overlap_add", "overlapAdd"> {
  let summary = "The adjoint of `windows`: adds each tap to the place it came from";
  let domain = "Number";
  let arguments = !con((ins Mlarr_Tensor:$input), Mlarr_SlidSizes, Mlarr_Sliding);
}

class Mlarr_ConvolvingOp<string mnemonic, list<Trait> traits, dag sizes>
    : Mlarr_RuledOp<mnemonic, mnemonic, traits # [Mlarr_Composite]> {
  let domain = "Float";
  let arguments = !con(
      (ins Mlarr_Tensor:$input, Mlarr_Tensor:$weight, Optional<Mlarr_Tensor>:$bias),
      sizes, Mlarr_PaddedSliding, (ins I64Attr:$groups));
}

def Mlarr_ConvolutionOp : Mlarr_ConvolvingOp<"convolution", [], (ins)> {
  let summary = "Cross-correlation of a zero-padded input with filters";
  let description = [{
    The input is (batch, channels, sizes...), the weight is
    (filters, channels / groups, kernel...), and the result is
    (batch, filters, windows...). The bias has an element for each filter.
  }];
}

def Mlarr_DeconvolutionOp
    : Mlarr_ConvolvingOp<"deconvolution", [AttrSizedOperandSegments], Mlarr_SlidSizes> {
  let summary = "The adjoint of `convolution` with the same weight and attributes";
  let description = [{
    It maps (batch, filters, windows...) to (batch, channels, sizes...). The
    bias has an element for each channel.
  }];
}

class Mlarr_PoolOp<string mnemonic, string text>
    : Mlarr_RuledOp<mnemonic, "pool", [Mlarr_Composite]> {
  let summary = text;
  let domain = "Number";
  let arguments = !con((ins Mlarr_Tensor:$input), Mlarr_PaddedSliding);
}

def Mlarr_MaxPoolOp : Mlarr_PoolOp<"max_pool",
    "The maximum of each window; padding is the lowest value">;
def Mlarr_SumPoolOp : Mlarr_PoolOp<"sum_pool", "The sum of each window; padding is 0">;

def Mlarr_NormalizeOp : Mlarr_RuledOp<"normalize", "normalize", [Mlarr_Composite]> {
  let summary = "`(input - mean) / sqrt(variance + epsilon) * scale + shift`";
  let description = [{
    The moments are those over `axes`, which they keep with size 1. They are
    `f32` for floats of 16 bits. `scale` and `shift` broadcast to the input.
  }];
  let domain = "Float";
  let arguments = (ins Mlarr_Tensor:$input, Mlarr_Tensor:$scale, Mlarr_Tensor:$shift,
                       DenseI64ArrayAttr:$axes, F64Attr:$epsilon);
  let results = (outs Mlarr_Tensor:$result, Mlarr_Tensor:$mean, Mlarr_Tensor:$variance);
}

#endif

// Convolutions with their channels last, where vectors run along the filters.
// `mlarr-assign-layouts` makes them from `convolution` and `deconvolution`.
#ifndef MLARR_FILTER_OPS_TD
#define MLARR_FILTER_OPS_TD

include "dialect/ir/LayerOps.td"

def Mlarr_FilterOp : Mlarr_RuledOp<"filter", "filter", [Mlarr_Composite]> {
  let summary = "`convolution` in one group, with the channels last";
  let description = [{
    The input is (batch, sizes..., channels), the weight is
    (channels, kernel..., filters), and the result is (batch, windows..., filters).
    There are up to three sizes, and no axis has both a stride and a dilation.
  }];
  let domain = "Float";
  let arguments = !con((ins Mlarr_Tensor:$input, Mlarr_Tensor:$weight), Mlarr_PaddedSliding);
}

def Mlarr_PackedFilterOp : Mlarr_RuledOp<"packed_filter", "packedFilter"> {
  let summary = "`filter` with its weight in panels of 16 filters";
  let description = [{
    `panels` is (ceil(filters / 16), channels, kernel..., 16), filled up with
    the last filter. That suits every CPU, so an artifact stores its weights
    this way. With no sizes the op is a matrix product.
  }];
  let domain = "Float";
  let arguments = !con(
      (ins Mlarr_Tensor:$input, Mlarr_Tensor:$panels,
           Variadic<Index>:$filters, DenseI64ArrayAttr:$static_filters),
      Mlarr_PaddedSliding);
}

def Mlarr_FilterGradientOp : Mlarr_RuledOp<"filter_gradient", "filterGradient"> {
  let summary = "The adjoint of `filter` in its weight";
  let domain = "Float";
  let arguments = !con((ins Mlarr_Tensor:$input, Mlarr_Tensor:$cotangent), Mlarr_PaddedSliding);
}

// An `i16` input and `i8` panels give `f32`, through exact sums of integers.
def Mlarr_FilterCallOp : Mlarr_Op<"filter_call"> {
  let summary = "`packed_filter`, or with `gradient` a `filter_gradient`, on flat buffers";
  let description = [{
    `sizes` are the batch, the channels and the filters, then each axis of the
    input with its number of windows.
  }];
  let arguments = !con(
      (ins MemRefRankOf<[F32, F64, I16], [1]>:$input, MemRefRankOf<[F32, F64, I8], [1]>:$factor,
           MemRefRankOf<[F32, F64], [1]>:$output, Variadic<Index>:$sizes, UnitAttr:$gradient),
      Mlarr_PaddedSliding);
  let assemblyFormat = [{
    $input `,` $factor `to` $output `[` $sizes `]` attr-dict
    `:` type($input) `,` type($factor) `to` type($output)
  }];
}

#endif

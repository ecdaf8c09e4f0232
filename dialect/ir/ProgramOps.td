// Ops that steer a program: differentiation, checks, and scalars for back ends.
#ifndef MLARR_PROGRAM_OPS_TD
#define MLARR_PROGRAM_OPS_TD

include "dialect/ir/Base.td"

// Not Pure: two watches of one value are two variables, and CSE would merge them.
def Mlarr_WatchOp : Mlarr_Op<"watch", [SameOperandsAndResultType]> {
  let summary = "The input, as a variable that `gradient` can name";
  let arguments = (ins Mlarr_Tensor:$input);
  let results = (outs Mlarr_Tensor:$result);
  let assemblyFormat = "$input attr-dict `:` type($result)";
}

def Mlarr_GradientOp : Mlarr_Op<"gradient", [Pure, AttrSizedOperandSegments]> {
  let summary = "The gradient of sum(outputs * cotangents) for each variable";
  let description = [{
    A variable is a block argument or a result of `watch`, since folding may
    remove any other value from the path to the outputs. A variable that no
    gradient reaches gets zeros. `mlarr-differentiate-ops` expands the op in
    place, in program order, so a gradient of a gradient is a second derivative.
  }];
  let arguments = (ins Variadic<Mlarr_Tensor>:$outputs, Variadic<Mlarr_Tensor>:$cotangents,
                       Variadic<Mlarr_Tensor>:$variables);
  let results = (outs Variadic<Mlarr_Tensor>:$gradients);
  let assemblyFormat = [{
    `of` `(` $outputs `)` `with` `(` $cotangents `)` `for` `(` $variables `)`
    attr-dict `:` `(` type($outputs) `)` `,` `(` type($cotangents) `)` `,`
    `(` type($variables) `)` `->` `(` type($gradients) `)`
  }];
  let hasVerifier = 1;
}

def Mlarr_CheckOp : Mlarr_Op<"check"> {
  let summary = "End the call with an error unless the condition holds";
  let description = [{
    `kind` is a value of `mlarr::ErrorKind`. Each "{}" in the message stands for
    one of `values`. Ops that follow a check run only if it passed.
  }];
  let arguments = (ins 0DTensorOf<[I1]>:$condition, Variadic<0DTensorOf<[I64]>>:$values,
                       I32Attr:$kind, StrAttr:$message);
  let assemblyFormat = "operands attr-dict `:` type(operands)";
  let hasVerifier = 1;
  let hasCanonicalizeMethod = 1;
}

def Mlarr_RaiseOp : Mlarr_Op<"raise"> {
  let summary = "A failed `check`, on scalars";
  let arguments = (ins Variadic<I64>:$values, I32Attr:$kind, StrAttr:$message);
  let assemblyFormat = "`(` $values `)` attr-dict";
  let hasVerifier = 1;
}

def Mlarr_Floats : AnyTypeOf<[AnyFloat, VectorOf<[AnyFloat]>]>;

def Mlarr_MathCallOp : Mlarr_Op<"math_call",
    [Pure, SameOperandsAndResultType] # ElementwiseMappable.traits> {
  let summary = "A function on scalars or vectors that the `math` dialect lacks";
  let arguments = (ins StrAttr:$function, Variadic<Mlarr_Floats>:$inputs);
  let results = (outs Mlarr_Floats:$result);
  let assemblyFormat = "$function `(` $inputs `)` attr-dict `:` type($result)";
}

#endif

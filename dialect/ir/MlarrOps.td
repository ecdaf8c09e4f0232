include "mlir/IR/OpBase.td"
include "mlir/Interfaces/InferTypeOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def Mlarr_Dialect : Dialect {
  let name = "mlarr";
  let cppNamespace = "::mlarr";
}

def AddOp : Op<Mlarr_Dialect, "add", [Pure, SameOperandsAndResultType]> {
  let arguments = (ins AnyRankedTensor:$lhs, AnyRankedTensor:$rhs);
  let results = (outs AnyRankedTensor:$result);
}

def Mlarr_RaiseOp : Op<Mlarr_Dialect, "raise"> {
  let arguments = (ins Variadic<I64>:$values, I32Attr:$kind, StrAttr:$message);
  let assemblyFormat = "`(` $values `)` attr-dict";
}

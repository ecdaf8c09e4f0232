// The dialect, its types and traits, and the classes that ops derive from.
#ifndef MLARR_BASE_TD
#define MLARR_BASE_TD

include "mlir/IR/OpBase.td"
include "mlir/Interfaces/InferTypeOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def Mlarr_Dialect : Dialect {
  let name = "mlarr";
  let summary = "The np and npx operations, on builtin tensors";
  let cppNamespace = "::mlarr";
  let dependentDialects = [
    "::mlir::arith::ArithDialect", "::mlir::tensor::TensorDialect"
  ];
  let hasConstantMaterializer = 1;
  // Shape rules read the attributes of every op by name, from one dictionary.
  let usePropertiesForAttributes = 0;
}

def Mlarr_Element : AnyTypeOf<[
  I1, I8, I16, I32, I64, UI8, UI16, UI32, UI64, F16, BF16, F32, F64
]>;
def Mlarr_Tensor : RankedTensorOf<[Mlarr_Element]>;

class Mlarr_Trait<string name> : NativeOpTrait<name> {
  let cppNamespace = "::mlarr";
}

// Each element of the result depends on the matching elements of the operands,
// which broadcast.
def Mlarr_Broadcasting : Mlarr_Trait<"Broadcasting">;
// A broadcasting op that costs more to compute again than to load.
def Mlarr_Expensive : Mlarr_Trait<"Expensive">;
// `mlarr-decompose-ops` rewrites the op, so that back ends never see it.
def Mlarr_Composite : Mlarr_Trait<"Composite">;
// No gradient flows through the op.
def Mlarr_NonDifferentiable : Mlarr_Trait<"NonDifferentiable">;

class Mlarr_Op<string mnemonic, list<Trait> traits = []>
    : Op<Mlarr_Dialect, mnemonic, traits>;

// An op whose result types come from the function `rules::<ruleName>`. The same
// function verifies it, gives its dynamic sizes and checks eager calls.
//
// Tensor operands come first. `Variadic<Index>:$x` with
// `DenseI64ArrayAttr:$static_x` is one list of sizes, which rules see as `x`.
class Mlarr_RuledOp<string mnemonic, string ruleName, list<Trait> traits = []>
    : Mlarr_Op<mnemonic, traits # [
        Pure,
        DeclareOpInterfaceMethods<InferTypeOpInterface>,
        DeclareOpInterfaceMethods<ReifyRankedShapedTypeOpInterface>]> {
  string rule = ruleName;
  // The operand dtypes that the op computes on: a value of `mlarr::Domain`.
  string domain = "Any";
  // The function in `storage_rules` that handles sparse operands.
  string storageRule = "fallBack";
  // For an elementwise op, a C++ condition on the operands `a`, `b` and `c`
  // under which the result is zero. An operand of unknown value is NaN.
  string zeroIf = "false";

  let results = (outs Mlarr_Tensor:$result);
  let assemblyFormat = "operands attr-dict `:` functional-type(operands, results)";

  let extraClassDeclaration = [{
    static bool isCompatibleReturnTypes(::mlir::TypeRange inferred,
                                        ::mlir::TypeRange actual) {
      return ::mlarr::areCompatibleResults(inferred, actual);
    }
  }];
  let extraClassDefinition = [{
    ::llvm::LogicalResult $cppClass::inferReturnTypes(
        ::mlir::MLIRContext *context, std::optional<::mlir::Location> location,
        ::mlir::ValueRange operands, ::mlir::DictionaryAttr attributes,
        ::mlir::OpaqueProperties, ::mlir::RegionRange,
        ::llvm::SmallVectorImpl<::mlir::Type> &results) {
      return ::mlarr::inferByRule(getOperationName(), context, location,
                                  operands, attributes, results);
    }
    ::llvm::LogicalResult $cppClass::reifyResultShapes(
        ::mlir::OpBuilder &builder, ::mlir::ReifiedRankedShapedTypeDims &shapes) {
      return ::mlarr::reifyByRule(getOperation(), builder, shapes);
    }
  }];
}

#endif

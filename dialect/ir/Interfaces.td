include "mlir/IR/OpBase.td"

def VjpOpInterface : OpInterface<"VjpOpInterface"> {
  let cppNamespace = "::mlarr";
  let description = [{
    An op with a reverse-mode derivative. `dialect/derivatives` attaches the
    models. An op's inputs are its operands, followed by the values that its
    regions capture.
  }];
  let methods = [
    InterfaceMethod<"Emits the gradient of each input.",
      "::mlarr::Grads", "pullBack", (ins "const ::mlarr::Vjp &":$vjp)>,
    InterfaceMethod<"Whether a gradient can reach the input at `position`.",
      "bool", "passesGradientTo", (ins "unsigned":$position)>,
  ];
}

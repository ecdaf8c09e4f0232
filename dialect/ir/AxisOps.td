// Ops that combine elements along axes: reductions, scans, sorts and products.
#ifndef MLARR_AXIS_OPS_TD
#define MLARR_AXIS_OPS_TD

include "dialect/ir/Base.td"

// `axes` are ascending and may be empty.
class Mlarr_ReduceOp<string mnemonic, string ruleName, string domainName,
                     string text, list<Trait> traits = []>
    : Mlarr_RuledOp<mnemonic, ruleName, traits> {
  let domain = domainName;
  let summary = text;
  let arguments = (ins Mlarr_Tensor:$input, DenseI64ArrayAttr:$axes, BoolAttr:$keepdims);
  let hasFolder = 1;
}

let storageRule = "total" in
def Mlarr_SumOp : Mlarr_ReduceOp<"sum", "reduce", "Any", "Sum; on bools, any">;
def Mlarr_ProdOp : Mlarr_ReduceOp<"prod", "reduce", "Any", "Product; on bools, all">;
def Mlarr_MaxOp : Mlarr_ReduceOp<"max", "reduceNonEmpty", "Any", "Maximum; NaN wins">;
def Mlarr_MinOp : Mlarr_ReduceOp<"min", "reduceNonEmpty", "Any", "Minimum; NaN wins">;
let storageRule = "total" in
def Mlarr_MeanOp : Mlarr_ReduceOp<"mean", "reduce", "Float", "Mean", [Mlarr_Composite]>;
def Mlarr_NormOp : Mlarr_ReduceOp<"norm", "reduce", "Float",
    "Euclidean norm; its squares neither overflow nor underflow", [Mlarr_Composite]> {
  let hasFolder = 0;
  let storageRule = "total";
}

class Mlarr_AlongAxisOp<string mnemonic, string ruleName, string domainName,
                        string text, list<Trait> traits = [], dag more = (ins)>
    : Mlarr_RuledOp<mnemonic, ruleName, traits> {
  let domain = domainName;
  let summary = text;
  let arguments = !con((ins Mlarr_Tensor:$input, I64Attr:$axis), more);
}

def Mlarr_ArgmaxOp : Mlarr_AlongAxisOp<"argmax", "argReduce", "Any",
    "First position of the maximum; NaN wins", [Mlarr_NonDifferentiable]>;
def Mlarr_ArgminOp : Mlarr_AlongAxisOp<"argmin", "argReduce", "Any",
    "First position of the minimum; NaN wins", [Mlarr_NonDifferentiable]>;
def Mlarr_ArgsortOp : Mlarr_AlongAxisOp<"argsort", "argsort", "Any",
    "Positions in stable sorted order; NaN is largest", [Mlarr_NonDifferentiable],
    (ins BoolAttr:$descending)>;
def Mlarr_CumsumOp : Mlarr_AlongAxisOp<"cumsum", "alongAxis", "Number",
    "Running sum, from the end if `reverse`", [], (ins BoolAttr:$reverse)>;
def Mlarr_CumprodOp : Mlarr_AlongAxisOp<"cumprod", "alongAxis", "Number",
    "Running product, from the end if `reverse`", [], (ins BoolAttr:$reverse)>;
def Mlarr_SoftmaxOp : Mlarr_AlongAxisOp<"softmax", "alongAxis", "Float",
    "exp(x) / sum(exp(x))", [Mlarr_Composite]>;
def Mlarr_LogSoftmaxOp : Mlarr_AlongAxisOp<"log_softmax", "alongAxis", "Float",
    "x - log(sum(exp(x)))", [Mlarr_Composite]>;

def Mlarr_MatmulOp : Mlarr_RuledOp<"matmul", "matmul"> {
  let summary = "Product over the last two axes; leading axes broadcast";
  let storageRule = "matmul";
  let arguments = (ins Mlarr_Tensor:$lhs, Mlarr_Tensor:$rhs);
}

def Mlarr_FullyConnectedOp
    : Mlarr_RuledOp<"fully_connected", "fullyConnected", [Mlarr_Composite]> {
  let summary = "`input @ weight.T + bias`, over the input's last axis";
  let domain = "Number";
  let storageRule = "fullyConnected";
  let arguments = (ins Mlarr_Tensor:$input, Mlarr_Tensor:$weight,
                       Optional<Mlarr_Tensor>:$bias);
}

#endif

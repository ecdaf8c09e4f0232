// Ops that apply a scalar function to broadcast operands.
#ifndef MLARR_ELEMENTWISE_OPS_TD
#define MLARR_ELEMENTWISE_OPS_TD

include "dialect/ir/Base.td"

class Mlarr_ElementwiseOp<string mnemonic, string ruleName, string domainName,
                          string text, list<Trait> traits>
    : Mlarr_RuledOp<mnemonic, ruleName, traits # [Mlarr_Broadcasting]> {
  let domain = domainName;
  let summary = text;
  let storageRule = "elementwise";
}

// An entry that a sparse tensor does not store is an exact zero, so as a factor
// or a numerator it also cancels infinity and NaN.
class Mlarr_ZeroIf<string condition> { string zeroIf = condition; }
class Mlarr_KeepsZero : Mlarr_ZeroIf<"a == 0">;
class Mlarr_KeepsZeros : Mlarr_ZeroIf<"a == 0 && b == 0">;
class Mlarr_Product : Mlarr_ZeroIf<"a == 0 || b == 0">;
class Mlarr_Quotient : Mlarr_ZeroIf<"a == 0 && b != 0">;

class Mlarr_UnaryOp<string mnemonic, string domainName, string text,
                    list<Trait> traits = [], string ruleName = "elementwise">
    : Mlarr_ElementwiseOp<mnemonic, ruleName, domainName, text, traits> {
  let arguments = (ins Mlarr_Tensor:$input);
}

class Mlarr_BinaryOp<string mnemonic, string domainName, string text,
                     list<Trait> traits = [], string ruleName = "elementwise">
    : Mlarr_ElementwiseOp<mnemonic, ruleName, domainName, text, traits> {
  let arguments = (ins Mlarr_Tensor:$lhs, Mlarr_Tensor:$rhs);
}

class Mlarr_FloatOp<string mnemonic, string text, list<Trait> traits = []>
    : Mlarr_UnaryOp<mnemonic, "Float", text, traits # [Mlarr_Expensive]>;
class Mlarr_StepOp<string mnemonic, string text>
    : Mlarr_UnaryOp<mnemonic, "Any", text, [Mlarr_NonDifferentiable]>;
class Mlarr_CompareOp<string mnemonic, string text>
    : Mlarr_BinaryOp<mnemonic, "Any", text, [Mlarr_NonDifferentiable], "predicate">;
class Mlarr_BitsOp<string mnemonic, string text, string domainName = "Bits">
    : Mlarr_BinaryOp<mnemonic, domainName, text, [Mlarr_NonDifferentiable]>;

// Arithmetic. Integers wrap, and dividing one by zero gives 0.

let hasFolder = 1 in
def Mlarr_NegativeOp : Mlarr_UnaryOp<"negative", "Number", "-x">, Mlarr_KeepsZero;
def Mlarr_AbsOp : Mlarr_UnaryOp<"abs", "Any", "Absolute value">, Mlarr_KeepsZero;
def Mlarr_SignOp : Mlarr_StepOp<"sign", "-1, 0 or 1; NaN for NaN">, Mlarr_KeepsZero;
let hasFolder = 1 in {
def Mlarr_AddOp : Mlarr_BinaryOp<"add", "Any", "Sum; `or` on bools">, Mlarr_KeepsZeros;
def Mlarr_SubtractOp : Mlarr_BinaryOp<"subtract", "Number", "Difference">, Mlarr_KeepsZeros;
def Mlarr_MultiplyOp : Mlarr_BinaryOp<"multiply", "Any", "Product; `and` on bools">,
    Mlarr_Product;
def Mlarr_DivideOp : Mlarr_BinaryOp<"divide", "Float", "True quotient">, Mlarr_Quotient;
}
def Mlarr_FloorDivideOp : Mlarr_BinaryOp<"floor_divide", "Number",
    "Quotient rounded down, consistent with `mod`", [Mlarr_NonDifferentiable]>, Mlarr_Quotient;
def Mlarr_ModOp : Mlarr_BinaryOp<"mod", "Number",
    "Remainder with the divisor's sign", [Mlarr_Expensive]>, Mlarr_Quotient;
def Mlarr_FmodOp : Mlarr_BinaryOp<"fmod", "Number",
    "Remainder with the dividend's sign", [Mlarr_Expensive]>, Mlarr_Quotient;
def Mlarr_PowerOp : Mlarr_BinaryOp<"power", "Number",
    "lhs to the power rhs; on integers, truncated toward zero", [Mlarr_Expensive]>,
    Mlarr_ZeroIf<"a == 0 && b > 0"> {
  let hasFolder = 1;
  let hasCanonicalizeMethod = 1;
}
def Mlarr_MaximumOp : Mlarr_BinaryOp<"maximum", "Any", "The larger; NaN wins">,
    Mlarr_ZeroIf<"a <= 0 && b <= 0 && a * b == 0">;
def Mlarr_MinimumOp : Mlarr_BinaryOp<"minimum", "Any", "The smaller; NaN wins">,
    Mlarr_ZeroIf<"a >= 0 && b >= 0 && a * b == 0">;
def Mlarr_CopysignOp : Mlarr_BinaryOp<"copysign", "Float", "lhs with the sign bit of rhs">,
    Mlarr_KeepsZero;
def Mlarr_NextafterOp : Mlarr_BinaryOp<"nextafter", "Float",
    "The neighbour of lhs toward rhs", [Mlarr_NonDifferentiable]>;
def Mlarr_GcdOp : Mlarr_BitsOp<"gcd", "Greatest common divisor", "Integer">, Mlarr_KeepsZeros;

// Rounding. Integers and bools pass through.

let hasFolder = 1 in {
def Mlarr_FloorOp : Mlarr_StepOp<"floor", "Round down">, Mlarr_KeepsZero;
def Mlarr_CeilOp : Mlarr_StepOp<"ceil", "Round up">, Mlarr_KeepsZero;
def Mlarr_TruncOp : Mlarr_StepOp<"trunc", "Round toward zero">, Mlarr_KeepsZero;
def Mlarr_RintOp : Mlarr_StepOp<"rint", "Round to nearest, ties to even">, Mlarr_KeepsZero;
}

// Transcendental functions.

def Mlarr_SqrtOp : Mlarr_FloatOp<"sqrt", "Square root">, Mlarr_KeepsZero;
def Mlarr_CbrtOp : Mlarr_FloatOp<"cbrt", "Cube root">, Mlarr_KeepsZero;
def Mlarr_ExpOp : Mlarr_FloatOp<"exp", "Exponential">;
def Mlarr_Expm1Op : Mlarr_FloatOp<"expm1", "exp(x) - 1">, Mlarr_KeepsZero;
def Mlarr_LogOp : Mlarr_FloatOp<"log", "Natural logarithm">;
def Mlarr_Log2Op : Mlarr_FloatOp<"log2", "Logarithm to base 2">;
def Mlarr_Log10Op : Mlarr_FloatOp<"log10", "Logarithm to base 10">;
def Mlarr_Log1pOp : Mlarr_FloatOp<"log1p", "log(1 + x)">, Mlarr_KeepsZero;
def Mlarr_SinOp : Mlarr_FloatOp<"sin", "Sine">, Mlarr_KeepsZero;
def Mlarr_CosOp : Mlarr_FloatOp<"cos", "Cosine">;
def Mlarr_TanOp : Mlarr_FloatOp<"tan", "Tangent">, Mlarr_KeepsZero;
def Mlarr_ArcsinOp : Mlarr_FloatOp<"arcsin", "Inverse sine">, Mlarr_KeepsZero;
def Mlarr_ArccosOp : Mlarr_FloatOp<"arccos", "Inverse cosine">;
def Mlarr_ArctanOp : Mlarr_FloatOp<"arctan", "Inverse tangent">, Mlarr_KeepsZero;
def Mlarr_SinhOp : Mlarr_FloatOp<"sinh", "Hyperbolic sine">, Mlarr_KeepsZero;
def Mlarr_CoshOp : Mlarr_FloatOp<"cosh", "Hyperbolic cosine">;
def Mlarr_TanhOp : Mlarr_FloatOp<"tanh", "Hyperbolic tangent">, Mlarr_KeepsZero;
def Mlarr_ArcsinhOp : Mlarr_FloatOp<"arcsinh", "Inverse hyperbolic sine">, Mlarr_KeepsZero;
def Mlarr_ArccoshOp : Mlarr_FloatOp<"arccosh", "Inverse hyperbolic cosine">;
def Mlarr_ArctanhOp : Mlarr_FloatOp<"arctanh", "Inverse hyperbolic tangent">, Mlarr_KeepsZero;
def Mlarr_ErfOp : Mlarr_FloatOp<"erf", "Error function">, Mlarr_KeepsZero;
def Mlarr_ErfcOp : Mlarr_FloatOp<"erfc", "1 - erf(x)">;
def Mlarr_ErfinvOp : Mlarr_FloatOp<"erfinv", "Inverse error function">, Mlarr_KeepsZero;
def Mlarr_GammaOp : Mlarr_FloatOp<"gamma", "Gamma function">;
def Mlarr_GammalnOp : Mlarr_FloatOp<"gammaln", "log|gamma(x)|">;
def Mlarr_DigammaOp : Mlarr_FloatOp<"digamma", "Derivative of gammaln">;
def Mlarr_TrigammaOp : Mlarr_FloatOp<"trigamma", "Derivative of digamma">;
def Mlarr_Arctan2Op : Mlarr_BinaryOp<"arctan2", "Float",
    "Angle of the point (rhs, lhs)", [Mlarr_Expensive]>;
def Mlarr_HypotOp : Mlarr_BinaryOp<"hypot", "Float",
    "Length of the vector (lhs, rhs)", [Mlarr_Expensive]>, Mlarr_KeepsZeros;

// Activations.

def Mlarr_ReluOp : Mlarr_UnaryOp<"relu", "Number", "max(x, 0)", [Mlarr_Composite]>,
    Mlarr_KeepsZero;
def Mlarr_SigmoidOp : Mlarr_FloatOp<"sigmoid", "1 / (1 + exp(-x))", [Mlarr_Composite]>;
def Mlarr_SoftreluOp : Mlarr_FloatOp<"softrelu", "log(1 + exp(x))", [Mlarr_Composite]>;

// Comparisons and bits.

def Mlarr_EqualOp : Mlarr_CompareOp<"equal", "lhs == rhs">, Mlarr_ZeroIf<"a < b || a > b">;
def Mlarr_NotEqualOp : Mlarr_CompareOp<"not_equal", "lhs != rhs; true for NaN">,
    Mlarr_ZeroIf<"a == b">;
def Mlarr_LessOp : Mlarr_CompareOp<"less", "lhs < rhs">, Mlarr_ZeroIf<"a >= b">;
def Mlarr_LessEqualOp : Mlarr_CompareOp<"less_equal", "lhs <= rhs">, Mlarr_ZeroIf<"a > b">;
def Mlarr_GreaterOp : Mlarr_CompareOp<"greater", "lhs > rhs">, Mlarr_ZeroIf<"a <= b">;
def Mlarr_GreaterEqualOp : Mlarr_CompareOp<"greater_equal", "lhs >= rhs">, Mlarr_ZeroIf<"a < b">;
def Mlarr_InvertOp : Mlarr_UnaryOp<"invert", "Bits", "Bitwise not", [Mlarr_NonDifferentiable]>;
def Mlarr_BitwiseAndOp : Mlarr_BitsOp<"bitwise_and", "Bitwise and">, Mlarr_Product;
def Mlarr_BitwiseOrOp : Mlarr_BitsOp<"bitwise_or", "Bitwise or">, Mlarr_KeepsZeros;
def Mlarr_BitwiseXorOp : Mlarr_BitsOp<"bitwise_xor", "Bitwise exclusive or">, Mlarr_KeepsZeros;
def Mlarr_LeftShiftOp : Mlarr_BitsOp<"left_shift",
    "lhs << rhs; a count out of range shifts every bit out", "Integer">, Mlarr_KeepsZero;
def Mlarr_RightShiftOp : Mlarr_BitsOp<"right_shift",
    "lhs >> rhs; a count out of range shifts every bit out", "Integer">, Mlarr_KeepsZero;

// Selection and conversion.

def Mlarr_WhereOp : Mlarr_ElementwiseOp<"where", "where", "Any",
    "on_true where the bool condition holds, else on_false", []>,
    Mlarr_ZeroIf<"(a == 0 || b == 0) && c == 0"> {
  let arguments = (ins Mlarr_Tensor:$condition, Mlarr_Tensor:$on_true,
                       Mlarr_Tensor:$on_false);
  let hasFolder = 1;
}

def Mlarr_CastOp : Mlarr_ElementwiseOp<"cast", "cast", "Any", "Convert to `dtype`", []>,
    Mlarr_KeepsZero {
  let description = [{
    Nonzero values, NaN among them, become true. A float becomes an integer by
    truncating to 64 bits, with saturation and 0 for NaN, and then wrapping.
  }];
  let arguments = (ins Mlarr_Tensor:$input, TypeAttr:$dtype);
  let hasFolder = 1;
}

def Mlarr_BitcastOp : Mlarr_ElementwiseOp<"bitcast", "bitcast", "Any",
    "Read the same bits as `dtype`", [Mlarr_NonDifferentiable]>, Mlarr_KeepsZero {
  let arguments = (ins Mlarr_Tensor:$input, TypeAttr:$dtype);
  let hasFolder = 1;
}

def Mlarr_StopGradientOp : Mlarr_UnaryOp<"stop_gradient", "Any",
    "The input, as a constant to differentiation",
    [Mlarr_Composite, Mlarr_NonDifferentiable]>, Mlarr_KeepsZero;

#endif

// Counter-based random numbers.
#ifndef MLARR_RANDOM_OPS_TD
#define MLARR_RANDOM_OPS_TD

include "dialect/ir/ElementwiseOps.td"

// The key is two `ui64`: a seed and a stream number. An element follows from
// its parameters and from Philox4x32-10 of its row-major position and the
// stream, keyed by the seed. So it does not depend on threads, fusion or which
// region is read. The parameters broadcast to `shape`.
class Mlarr_RandomOp<string mnemonic, string ruleName, string text,
                     list<Trait> traits, list<string> parameters = []>
    : Mlarr_RuledOp<mnemonic, ruleName, traits> {
  defvar names = ["key"] # parameters;
  let summary = text;
  let arguments = !con(
      !dag(ins, !listsplat(Mlarr_Tensor, !size(names)), names),
      (ins Variadic<Index>:$shape, DenseI64ArrayAttr:$static_shape,
           TypeAttr:$dtype));
  let assemblyFormat =
      !interleave(!foreach(name, names, "$" # name), " `,` ") #
      " custom<DynamicIndexList>($shape, $static_shape) attr-dict `:` " #
      !interleave(!foreach(name, names, "type($" # name # ")"), " `,` ") #
      " `->` type($result)";
}

// These transform one block of bits, so they run on vectors.

def Mlarr_RandomBitsOp : Mlarr_RandomOp<"random_bits", "randomBits",
    "Uniform bits, as `ui32` or `ui64`",
    [Mlarr_Composite, Mlarr_NonDifferentiable]>;
def Mlarr_RandomUniformOp : Mlarr_RandomOp<"random_uniform", "randomFloats",
    "Uniform floats in [0, 1), from the bits of `random_bits`",
    [Mlarr_Composite, Mlarr_NonDifferentiable]>;
def Mlarr_RandomBetweenOp : Mlarr_RandomOp<"random_between", "randomFloats",
    "Uniform floats from `low` toward `high`, which is left out unless equal",
    [Mlarr_Composite], ["low", "high"]>;
def Mlarr_RandomNormalOp : Mlarr_RandomOp<"random_normal", "randomFloats",
    "The standard normal distribution",
    [Mlarr_Composite, Mlarr_NonDifferentiable]>;
def Mlarr_RandomExponentialOp : Mlarr_RandomOp<"random_exponential",
    "randomFloats", "The standard exponential distribution; finite and positive",
    [Mlarr_Composite, Mlarr_NonDifferentiable]>;

// These try until a candidate is accepted. They end for any parameters, and
// give NaN for floats that describe no distribution.

let domain = "Integer" in
def Mlarr_RandomIntegerOp : Mlarr_RandomOp<"random_integer", "randomNumbers",
    "Uniform integers from `low` to `high`, both included",
    [Mlarr_NonDifferentiable], ["low", "high"]>;
def Mlarr_RandomLogGammaOp : Mlarr_RandomOp<"random_log_gamma", "randomFloats",
    "Logarithms of gamma variates, which a small `alpha` would let underflow",
    [], ["alpha"]>;
def Mlarr_RandomPoissonOp : Mlarr_RandomOp<"random_poisson", "randomNumbers",
    "The Poisson distribution", [Mlarr_NonDifferentiable], ["rate"]>;
def Mlarr_RandomBinomialOp : Mlarr_RandomOp<"random_binomial", "randomNumbers",
    "The binomial distribution", [Mlarr_NonDifferentiable],
    ["trials", "probability"]>;

def Mlarr_LogGammaSlopeOp : Mlarr_BinaryOp<"log_gamma_slope", "Float",
    "How the result rhs of `random_log_gamma` moves with its alpha, lhs, if it "
    "keeps its quantile", [Mlarr_Expensive]>;

#endif

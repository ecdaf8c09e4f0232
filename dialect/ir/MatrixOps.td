// Factorizations and solvers, on the last two axes of `f32` or `f64` tensors.
#ifndef MLARR_MATRIX_OPS_TD
#define MLARR_MATRIX_OPS_TD

include "dialect/ir/Base.td"

// Batch axes do not broadcast. These ops raise no error: the results for a
// matrix on which one fails are NaN, and the `i64` scalar `failure` is the
// row-major number of the first such matrix, or -1.
class Mlarr_MatrixOp<string mnemonic, string text, dag operands, dag outputs,
                     list<Trait> traits = []>
    : Mlarr_RuledOp<mnemonic, mnemonic, traits> {
  let summary = text;
  let domain = "Float";
  let arguments = !con((ins Mlarr_Tensor:$input), operands);
  let results = outputs;
}

def Mlarr_CholeskyOp : Mlarr_MatrixOp<"cholesky",
    "The lower Cholesky factor, from the lower triangle",
    (ins), (outs Mlarr_Tensor:$factor, Mlarr_Tensor:$failure)>;

def Mlarr_SolveOp : Mlarr_MatrixOp<"solve", "The x with `input @ x = rhs`",
    (ins Mlarr_Tensor:$rhs, StrAttr:$part),
    (outs Mlarr_Tensor:$solution, Mlarr_Tensor:$failure)> {
  let description = [{
    `part` is "all", or the triangle of the input that is read: "lower" or
    "upper". It fails on a pivot that is exactly zero.
  }];
}

def Mlarr_DetOp : Mlarr_MatrixOp<"det",
    "The determinant, its sign and the logarithm of its magnitude", (ins),
    (outs Mlarr_Tensor:$determinant, Mlarr_Tensor:$sign, Mlarr_Tensor:$logarithm)>;

def Mlarr_QrOp : Mlarr_MatrixOp<"qr", "The reduced QR factorization",
    (ins), (outs Mlarr_Tensor:$q, Mlarr_Tensor:$r)>;

// The ops below fail on NaN and infinity. Without `vectors` they are faster,
// and give none: the axis that numbers the vectors is empty. `eig` lacks that
// choice, which could change the order of the values that its gradient needs.

def Mlarr_SvdOp : Mlarr_MatrixOp<"svd",
    "The reduced factorization `u @ diag(s) @ vt`, with descending s",
    (ins BoolAttr:$vectors),
    (outs Mlarr_Tensor:$u, Mlarr_Tensor:$s, Mlarr_Tensor:$vt, Mlarr_Tensor:$failure)>;

def Mlarr_EighOp : Mlarr_MatrixOp<"eigh",
    "Ascending eigenvalues and unit eigenvectors, from the lower triangle",
    (ins BoolAttr:$vectors),
    (outs Mlarr_Tensor:$w, Mlarr_Tensor:$v, Mlarr_Tensor:$failure)>;

def Mlarr_EigOp : Mlarr_MatrixOp<"eig",
    "Eigenvalues and unit eigenvectors; fails if they are complex", (ins),
    (outs Mlarr_Tensor:$w, Mlarr_Tensor:$v, Mlarr_Tensor:$failure)>;

def Mlarr_PinvOp : Mlarr_MatrixOp<"pinv", "The pseudo-inverse and the rank",
    (ins Mlarr_Tensor:$cutoff),
    (outs Mlarr_Tensor:$inverse, Mlarr_Tensor:$rank, Mlarr_Tensor:$failure),
    [Mlarr_Composite]> {
  let description = [{
    `cutoff` has the batch's shape. Singular values up to that fraction of the
    largest count as zero. Unlike the derivative of `svd`, this op's holds where
    singular values repeat.
  }];
}

def Mlarr_LapackCallOp : Mlarr_Op<"lapack_call", [AttrSizedOperandSegments]> {
  let summary = "Call a LAPACK routine on buffers, and return its INFO";
  let description = [{
    `inputs` are the routine's arguments before INFO. A scalar is passed by
    reference, and an `i8` is a character. Each flat buffer takes one of
    `offsets`, and passes the address of that element.
  }];
  let arguments = (ins StrAttr:$routine,
                       Variadic<AnyTypeOf<[I8, Index, MemRefRankOf<[AnyType], [1]>]>>:$inputs,
                       Variadic<Index>:$offsets);
  let results = (outs I64:$info);
  let assemblyFormat = [{
    $routine `(` $inputs `)` `at` `[` $offsets `]` attr-dict `:` type($inputs)
  }];
  let hasVerifier = 1;
}

#endif

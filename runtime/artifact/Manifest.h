// An artifact's table of contents. See docs/artifact-format.md.
#pragma once

#include "runtime/artifact/Signature.h"
#include "runtime/core/Shape.h"

namespace mlarr {

struct Manifest {
  struct Weight {
    Shape shape;
    std::string_view bytes;
  };
  struct Variable : Weight {
    TensorSpec spec;
    bool isRandomKey = false;
  };
  struct Code {
    std::string target;
    /// Whether this runtime offers all that the code uses. The fields below are
    /// read only then, and only for a target of this kind of CPU or a GPU.
    bool hasKnownAbi = true;
    std::string function;
    std::string_view bytes;
    std::vector<size_t> weights;
  };
  struct Entry : Signature {
    /// Positions in `state`.
    std::vector<size_t> reads, writes;
    std::vector<Code> code;
  };

  std::vector<Weight> weights;
  /// In the order in which they lie in the file.
  std::vector<Variable> state;
  std::vector<Entry> entries;
};

/// All bytes are views of `data`. Throws a Value error unless the JSON
/// `text` is well-formed, consistent and within bounds.
Manifest parseManifest(std::string_view text, std::string_view data);

} // namespace mlarr

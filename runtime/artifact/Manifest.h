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
  struct Code {
    std::string target;
    std::string_view bytes;
  };

  std::vector<Signature> entries;
  std::vector<Weight> weights;
  std::vector<Code> code;
};

/// Weights and code are views of `data`. Throws a Value error unless the JSON
/// `text` is well-formed, consistent and within bounds.
Manifest parseManifest(std::string_view text, std::string_view data);

} // namespace mlarr

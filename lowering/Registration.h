#pragma once

namespace mlir {
class DialectRegistry;
} // namespace mlir

namespace mlarr {

/// Adds the mlarr dialect, the upstream dialects that it lowers to, and their
/// external interface models.
void registerDialects(mlir::DialectRegistry &registry);

/// Registers mlarr's passes and pipelines. Call it once per process.
void registerPasses();

} // namespace mlarr

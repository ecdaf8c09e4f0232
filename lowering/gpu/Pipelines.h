#pragma once

namespace mlarr {

/// Registers the passes of this folder, and the pipelines `mlarr-gpu-*`.
void registerGpuLowering();

} // namespace mlarr

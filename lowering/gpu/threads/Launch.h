// Writes `gpu.launch` ops. Their bodies may use any value of the host, and
// work out their share from shapes alone, never from the size of the GPU.
#pragma once

#include "lowering/support/Emitter.h"

namespace mlarr::device {

inline constexpr int64_t kWarpBits = 5, kWarpThreads = 1 << kWarpBits;
inline constexpr int64_t kBlockBits = 8, kBlockThreads = 1 << kBlockBits;

/// On a `gpu.launch`: what its function is named after.
inline constexpr llvm::StringLiteral kNameAttr = "mlarr.name";
/// On a `vector.load` or `vector.store` whose address is a multiple of the
/// vector's size, and which is therefore one instruction.
inline constexpr llvm::StringLiteral kAlignedAttr = "mlarr.aligned";

/// The threads of one block, as seen from the body of a launch.
struct ThreadBlock {
  /// A flat buffer in shared memory, aligned to 16 bytes.
  mlir::Value shared(mlir::Type element, int64_t count) const;
  /// All threads of the block must reach it.
  void barrier() const;
  /// The scalar of the thread whose number differs in the bits of `mask`, which
  /// is below 32. All threads of the warp must reach it.
  Val shuffleXor(Val value, Val mask) const;

  Emitter &e;
  mlir::Operation *launch;
  /// The thread's number in its block.
  Val thread;
};

/// Runs `body` on a block of `threads` for each number below `count`. A block
/// may take several numbers in turn.
void forEachBlock(Emitter &e, llvm::StringRef name, Val count, int64_t threads,
                  llvm::function_ref<void(const ThreadBlock &, Val)> body);
/// Runs `body` for each point of a grid. Neighbouring threads take neighbours
/// along its last axis.
void forEachThread(Emitter &e, llvm::StringRef name, llvm::ArrayRef<Val> grid,
                   llvm::function_ref<void(llvm::ArrayRef<Val>)> body);

Val loadAligned(mlir::Value buffer, Val offset, int64_t lanes);
void storeAligned(Val vector, mlir::Value buffer, Val offset);

/// The point of a grid with this row-major number.
Vals unravel(Val number, llvm::ArrayRef<Val> grid);
/// The exponent of the least power of two that is at least `count`.
Val ceilLog2(Val count);
/// The first position from `begin` on that is not `isBefore`, or else `end`.
Val bisect(Val begin, Val end, llvm::function_ref<Val(Val)> isBefore);

} // namespace mlarr::device

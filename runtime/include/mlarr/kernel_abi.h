/* How compiled code and the runtime call each other.
 *
 * A kernel for a GPU is host code too, which holds PTX and launches it. In its
 * calls, the `data` of arguments and the answers of `allocate` and `result` are
 * device addresses; shapes and `sizes` are host memory. The device's work and
 * `release` take effect in the order of the calls.
 *
 * Stored artifacts depend on this layout: only append to MlarrServices.
 */
#ifndef MLARR_KERNEL_ABI_H
#define MLARR_KERNEL_ABI_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* A dense row-major tensor that the kernel only reads. `data` is aligned to its
 * element size and no more; it may be null when there are no elements. */
typedef struct MlarrArgument {
  const void *data;
  const int64_t *shape;
} MlarrArgument;

typedef enum MlarrCopyDirection {
  MLARR_DEVICE_TO_DEVICE = 0,
  MLARR_HOST_TO_DEVICE = 1,
  /* Waits for the device. */
  MLARR_DEVICE_TO_HOST = 2
} MlarrCopyDirection;

typedef struct MlarrServices MlarrServices;

/* Runs the iterations [begin, end) of a parallel loop. A task calls no service
 * other than `scratch`. */
typedef void (*MlarrTask)(MlarrServices *services, void *environment,
                          int64_t begin, int64_t end);

/* A service that fails does not return: the runtime leaves the kernel and frees
 * what the call had allocated. So kernels check no result. */
struct MlarrServices {
  /* Temporary memory for a tensor, 64-byte aligned, or 256-byte on a GPU. It
   * takes the shape so that the runtime can refuse a size that overflows. */
  void *(*allocate)(MlarrServices *, int64_t itemSize, int64_t rank,
                    const int64_t *shape);
  void (*release)(MlarrServices *, void *memory);

  /* Memory for result `index`, aligned like an argument. Called once for each
   * result, in any order. `dtype` is a value of mlarr::DType. For a kernel that
   * is one elementwise op, update or scatter, the answer may be the memory of
   * an argument with the result's shape: the op then works in place. */
  void *(*result)(MlarrServices *, int64_t index, int64_t dtype, int64_t rank,
                  const int64_t *shape);

  /* Runs the iterations [0, count) on the pool and waits for them. `grain` is
   * the fewest iterations that are worth handing to another thread. Ranges
   * start at multiples of it. `scratchBytes` is what each task may use of
   * `scratch`. */
  void (*parallelFor)(MlarrServices *, MlarrTask task, void *environment,
                      int64_t count, int64_t grain, int64_t scratchBytes);

  /* The running task's private memory, 64-byte aligned and uninitialized. */
  void *(*scratch)(MlarrServices *);

  /* Ends the call with an error. `kind` is a value of mlarr::ErrorKind. The
   * first `count` occurrences of "{}" in `message` stand for `values`. */
  void (*fail)(MlarrServices *, int64_t kind, const char *message,
               int64_t count, const int64_t *values);

  /* The address of a library routine: one that was registered with the runtime
   * under `name`, or one of LAPACK's, such as "dgetrf", with 64-bit integers.
   */
  void *(*routine)(MlarrServices *, const char *name);

  /* Queues the function `name` of the NUL-terminated PTX `module`, which is
   * loaded once per device. Both are constants of the kernel. `sizes` is grid
   * x, y, z, block x, y, z, and the bytes of dynamic shared memory. Nothing
   * runs if a grid size is 0. `parameters` is as in cuLaunchKernel. */
  void (*launch)(MlarrServices *, const char *module, const char *name,
                 const int64_t *sizes, void **parameters);

  /* `direction` is a MlarrCopyDirection. The ranges do not overlap. Host memory
   * may be reused as soon as this returns. */
  void (*copy)(MlarrServices *, void *to, const void *from, int64_t bytes,
               int64_t direction);

  /* Like `allocate`, but always host memory. `release` takes either kind. */
  void *(*allocateHost)(MlarrServices *, int64_t itemSize, int64_t rank,
                        const int64_t *shape);
};

/* The public function @f of a module is exported as `mlarr_f`. Its tensor
 * arguments arrive in `tensors` and its index arguments in `sizes`, each in
 * their order. */
typedef void (*MlarrKernel)(MlarrServices *services,
                            const MlarrArgument *tensors, const int64_t *sizes);

#ifdef __cplusplus
}
#endif

#endif

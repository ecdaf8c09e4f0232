/* How compiled code and the runtime call each other.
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

typedef struct MlarrServices MlarrServices;

/* Runs the iterations [begin, end) of a parallel loop. A task calls no service
 * other than `scratch`. */
typedef void (*MlarrTask)(MlarrServices *services, void *environment,
                          int64_t begin, int64_t end);

/* A service that fails does not return: the runtime leaves the kernel and frees
 * what the call had allocated. So kernels check no result. */
struct MlarrServices {
  /* Temporary memory for a tensor, 64-byte aligned. It takes the shape so that
   * the runtime can refuse a size that overflows. */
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

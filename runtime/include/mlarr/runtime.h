/* The C API of libmlarr_runtime, which runs .mlarr artifacts.
 *
 * Errors: a function that returns MlarrStatus changes nothing when it fails,
 * and leaves a message for mlarrLastError.
 *
 * Threads: any thread may call any function, and many may run one model at
 * once. Models stay usable in the child of a fork.
 *
 * Trust: an artifact is native code. Checksums catch damage, not malice, so
 * load only files that you would link as a shared library.
 */
#ifndef MLARR_RUNTIME_H
#define MLARR_RUNTIME_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef enum MlarrStatus {
  MLARR_OK,
  /* The model's code does not fit this machine, or broke its contract. */
  MLARR_ERROR_RUNTIME,
  /* A wrong shape or setting; a foreign, damaged or newer file. */
  MLARR_ERROR_VALUE,
  /* A wrong dtype or number of arguments. */
  MLARR_ERROR_TYPE,
  MLARR_ERROR_INDEX,
  MLARR_ERROR_MEMORY,
  MLARR_ERROR_NOT_IMPLEMENTED,
  /* The system could not open or map a file; errno says why. */
  MLARR_ERROR_FILE
} MlarrStatus;

/* The message of this thread's latest failure, valid until its next one. */
const char *mlarrLastError(void);

/* One of the constants below. A bool takes one byte. */
typedef int32_t MlarrDType;
enum {
  MLARR_BOOL,
  MLARR_INT8,
  MLARR_INT16,
  MLARR_INT32,
  MLARR_INT64,
  MLARR_UINT8,
  MLARR_UINT16,
  MLARR_UINT32,
  MLARR_UINT64,
  MLARR_FLOAT16,
  MLARR_BFLOAT16,
  MLARR_FLOAT32,
  MLARR_FLOAT64
};

/* Such as "float32", or null for an unknown value. */
const char *mlarrDTypeName(MlarrDType dtype);

/* A dense row-major tensor in the machine's byte order. */
typedef struct MlarrTensor {
  /* Aligned to the element size. May be null when there are no elements. */
  void *data;
  const int64_t *shape;
  int32_t rank;
  MlarrDType dtype;
  /* The runtime's hold on an output. Not read in an input. */
  void *owner;
} MlarrTensor;

/* Frees an output's data and shape, and zeroes the struct. Does nothing to a
 * tensor whose `owner` is null. */
void mlarrTensorRelease(MlarrTensor *tensor);

typedef struct MlarrDimension {
  /* A fixed size, or -1 if it may differ between calls. */
  int64_t size;
  /* Within a call, dimensions with one name have one size. May be null. */
  const char *name;
} MlarrDimension;

typedef struct MlarrTensorSpec {
  const char *name;
  const MlarrDimension *shape;
  int32_t rank;
  MlarrDType dtype;
} MlarrTensorSpec;

/* A function of a model. */
typedef struct MlarrEntry {
  const char *name;
  const MlarrTensorSpec *inputs;
  const MlarrTensorSpec *outputs;
  int32_t inputCount;
  int32_t outputCount;
} MlarrEntry;

typedef struct MlarrModel MlarrModel;

/* Checks the whole file, maps its weights and loads the best code for this CPU.
 * While the model lives the file may be deleted, or replaced by a rename, but
 * must not be rewritten in place. */
MlarrStatus mlarrModelLoad(const char *path, MlarrModel **model);

/* No call on the model may be running. Its outputs stay valid. Accepts null. */
void mlarrModelFree(MlarrModel *model);

/* The CPU target of the code in use, such as "x86-64-v3". */
const char *mlarrModelTarget(const MlarrModel *model);

/* The entry at `index`, or null past the last. Every model has entry 0. An
 * entry and all that it points to live as long as the model. */
const MlarrEntry *mlarrModelEntry(const MlarrModel *model, int32_t index);

/* Checks the number, dtypes and shapes of inputs. Does not look at `data`. */
MlarrStatus mlarrEntryCheck(const MlarrEntry *entry, const MlarrTensor *inputs,
                            int32_t inputCount);

/* Checks the inputs, then runs an entry that mlarrModelEntry returned. Inputs
 * are only read, and only during the call. On success the caller owns each of
 * `outputs` and frees it with mlarrTensorRelease. Output data is 64-byte
 * aligned, writable and shared with nothing. */
MlarrStatus mlarrEntryRun(const MlarrEntry *entry, const MlarrTensor *inputs,
                          int32_t inputCount, MlarrTensor *outputs,
                          int32_t outputCount);

/* How many threads share a loop, the caller included, for all models. Overrides
 * MLARR_NUM_THREADS. */
MlarrStatus mlarrSetThreadCount(int32_t count);

/* Models that factor matrices need libscipy_openblas64_.so, from the Python
 * package scipy-openblas64. It is loaded when one first runs, from `folder` if
 * this was called, and else by the dynamic linker's search. */
MlarrStatus mlarrSetLapackFolder(const char *folder);

/* Gives memory that is kept for later calls back to the system. */
MlarrStatus mlarrReleaseCachedMemory(void);

#ifdef __cplusplus
}
#endif

#endif

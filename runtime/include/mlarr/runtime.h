/* The C API of libmlarr_runtime, which runs .mlarr artifacts.
 *
 * Errors: a function that returns MlarrStatus changes nothing when it fails,
 * and leaves a message for mlarrLastError.
 *
 * Threads: any thread may call any function, and many may run one model at
 * once. Models on the CPU stay usable in the child of a fork.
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

/* One of the constants below. */
typedef int32_t MlarrStorage;
enum {
  /* All elements, in row-major order. */
  MLARR_DENSE,
  /* A matrix whose row r has the `storedCount` values from position indptr[r]
   * up to indptr[r + 1], in the columns that `indices` gives for them. Within a
   * row, columns rise. */
  MLARR_CSR,
  /* `storedCount` whole rows. `indices` holds their numbers, which rise. */
  MLARR_ROW_SPARSE
};

/* Where memory is and code runs: MLARR_HOST, or MLARR_GPU(n) for CUDA's device
 * number n. */
typedef int32_t MlarrDevice;
#define MLARR_HOST 0
#define MLARR_GPU(number) ((number) + 1)

/* A tensor in the machine's byte order. Zero the fields that you do not use:
 * `MlarrTensor x = {.data = p, .shape = s, .rank = 2, .dtype = MLARR_FLOAT32};`
 */
typedef struct MlarrTensor {
  /* Aligned to the element size. May be null when there are no elements. */
  void *data;
  const int64_t *shape;
  int32_t rank;
  MlarrDType dtype;
  /* The runtime's hold on an output. Not read in an input. */
  void *owner;
  /* Where `data` is. A sparse tensor is always on the host. */
  MlarrDevice device;

  MlarrStorage storage;
  /* The rest is read only for a sparse tensor. `indexType` is that of the
   * elements of `indices`: MLARR_INT32 or MLARR_INT64, as the spec says. */
  int64_t storedCount;
  void *indices;
  int64_t *indptr;
  MlarrDType indexType;
} MlarrTensor;

/* Frees all that an output points to, and zeroes the struct. Does nothing to a
 * tensor whose `owner` is null. */
void mlarrTensorRelease(MlarrTensor *tensor);

/* Copies a dense tensor to `device`, and waits until `source` has been read.
 * The caller frees `copy` with mlarrTensorRelease. */
MlarrStatus mlarrTensorCopy(const MlarrTensor *source, MlarrDevice device,
                            MlarrTensor *copy);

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
  MlarrStorage storage;
  MlarrDType indexType;
} MlarrTensorSpec;

/* A function of a model. Later releases may append fields. */
typedef struct MlarrEntry {
  const char *name;
  const MlarrTensorSpec *inputs;
  const MlarrTensorSpec *outputs;
  int32_t inputCount;
  int32_t outputCount;
  /* The target of the code in use, such as "x86-64-v3" or "sm_90". */
  const char *target;
} MlarrEntry;

/* Checks the whole file, and gives its manifest as a vector of uint8: JSON in
 * UTF-8, with no NUL after it. Loads none of the code, and so works for any
 * target. The caller frees `text` with mlarrTensorRelease. */
MlarrStatus mlarrReadManifest(const char *path, MlarrTensor *text);

typedef struct MlarrModel MlarrModel;

/* Checks the whole file, maps its weights and loads the best code for this CPU.
 * While the model lives the file may be deleted, or replaced by a rename, but
 * must not be rewritten in place. */
MlarrStatus mlarrModelLoad(const char *path, MlarrModel **model);

/* The same for any device. A GPU gets the best code for it, and copies of the
 * weights and the state. A model never runs on another device instead. */
MlarrStatus mlarrModelLoadOn(const char *path, MlarrDevice device,
                             MlarrModel **model);

/* No call on the model may be running. Its outputs stay valid. Accepts null. */
void mlarrModelFree(MlarrModel *model);

/* The entry at `index`, or null past the last. Every model has entry 0. An
 * entry and all that it points to live as long as the model. */
const MlarrEntry *mlarrModelEntry(const MlarrModel *model, int32_t index);

/* Checks the number, dtypes, storage and shapes of inputs. Reads no element. */
MlarrStatus mlarrEntryCheck(const MlarrEntry *entry, const MlarrTensor *inputs,
                            int32_t inputCount);

/* Checks the inputs, then runs an entry that mlarrModelEntry returned. Inputs
 * are only read, and only during the call. On success the caller owns each of
 * `outputs` and frees it with mlarrTensorRelease. Output data is 64-byte
 * aligned, writable and shared with nothing. Once a thread has made a call,
 * more calls with the same shapes take no memory from the system.
 *
 * A model on a GPU copies the inputs that are on the host. If all are, so are
 * the outputs. If one is on the GPU, dense outputs stay there, and the call may
 * return while its work is still queued on mlarrGpuStream: that work reads the
 * inputs on the GPU, and writes the outputs. */
MlarrStatus mlarrEntryRun(const MlarrEntry *entry, const MlarrTensor *inputs,
                          int32_t inputCount, MlarrTensor *outputs,
                          int32_t outputCount);

/* State: the dense tensors that entries write, or that the export named. Each
 * load has its own, and starts from the values in the file. Calls that write
 * state take turns, and others see it as it was between two of them. */

/* The tensor of state at `index`, or null past the last. */
const MlarrTensorSpec *mlarrModelState(const MlarrModel *model, int32_t index);

/* Copies the named tensors, all as of one moment. The caller frees each of
 * `tensors` with mlarrTensorRelease. */
MlarrStatus mlarrModelGetState(const MlarrModel *model,
                               const char *const *names, MlarrTensor *tensors,
                               int32_t count);

/* Replaces the named tensors with copies of `tensors`, all at one moment. */
MlarrStatus mlarrModelSetState(MlarrModel *model, const char *const *names,
                               const MlarrTensor *tensors, int32_t count);

/* Makes the model draw the numbers that follow `mlarr.random.seed(seed)`. A
 * model that was never seeded gets a seed from the system when it is loaded. */
MlarrStatus mlarrModelSeed(MlarrModel *model, uint64_t seed);

/* Writes the artifact with its present state. A file at `path`, which may be
 * the one that was loaded, is replaced atomically. */
MlarrStatus mlarrModelSave(const MlarrModel *model, const char *path);

/* How many GPUs the NVIDIA driver offers; 0 if there is no driver. */
MlarrStatus mlarrGpuCount(int32_t *count);

/* The CUstream, in the GPU's primary context, on which all models queue their
 * work. It takes turns with the legacy default stream. */
MlarrStatus mlarrGpuStream(MlarrDevice gpu, void **stream);

/* Waits for that stream, and reports a kernel's failure. */
MlarrStatus mlarrGpuSynchronize(MlarrDevice gpu);

/* How many threads share a loop, the caller included, for all models. Overrides
 * MLARR_NUM_THREADS. */
MlarrStatus mlarrSetThreadCount(int32_t count);

/* Models that factor matrices need libscipy_openblas64_.so, from the Python
 * package scipy-openblas64. It is loaded when one first runs, from `folder` if
 * this was called, and else by the dynamic linker's search. */
MlarrStatus mlarrSetLapackFolder(const char *folder);

/* Gives memory that is kept for later calls back to the system and the GPUs. */
MlarrStatus mlarrReleaseCachedMemory(void);

#ifdef __cplusplus
}
#endif

#endif

/* Runs a classifier on samples from standard input, and prints each one's
 * class.
 *
 *   classify digits.mlarr < pixels.txt
 *
 * The model takes float32 of shape (batch, ...) and gives (batch, classes). The
 * input is the numbers of the samples, separated by white space.
 */
#include <mlarr/runtime.h>
#include <stdio.h>
#include <stdlib.h>

enum { kMostAxes = 32 };

static void check(int condition, const char *message) {
  if (!condition) {
    fprintf(stderr, "classify: %s\n", message);
    exit(1);
  }
}

static void checkStatus(MlarrStatus status) {
  check(status == MLARR_OK, mlarrLastError());
}

static float *readNumbers(int64_t *count) {
  float *numbers = NULL, number;
  int64_t capacity = 0;
  for (*count = 0; scanf("%f", &number) == 1; numbers[(*count)++] = number) {
    if (*count == capacity) {
      capacity = 2 * capacity + 1024;
      numbers = realloc(numbers, capacity * sizeof *numbers);
      check(numbers != NULL, "out of memory");
    }
  }
  check(feof(stdin), "the input must be numbers");
  return numbers;
}

int main(int argc, char **argv) {
  check(argc == 2, "usage: classify MODEL.mlarr < NUMBERS");
  MlarrModel *model = NULL;
  checkStatus(mlarrModelLoad(argv[1], &model));
  const MlarrEntry *entry = mlarrModelEntry(model, 0);
  check(entry->inputCount == 1 && entry->outputCount == 1 &&
            entry->outputs[0].rank == 2 &&
            entry->outputs[0].dtype == MLARR_FLOAT32,
        "the model is not a classifier");
  printf("running the code for %s\n", entry->target);

  /* The model says how large a sample is, and the input how many there are. */
  const MlarrTensorSpec *spec = &entry->inputs[0];
  int64_t shape[kMostAxes], sampleSize = 1, count;
  for (int32_t axis = 1; axis < spec->rank; ++axis) {
    shape[axis] = spec->shape[axis].size;
    check(shape[axis] > 0, "only the batch size may vary");
    sampleSize *= shape[axis];
  }
  float *numbers = readNumbers(&count);
  check(count % sampleSize == 0, "the last sample is incomplete");
  shape[0] = count / sampleSize;

  MlarrTensor samples = {.data = numbers,
                         .shape = shape,
                         .rank = spec->rank,
                         .dtype = MLARR_FLOAT32};
  MlarrTensor scores;
  checkStatus(mlarrEntryRun(entry, &samples, 1, &scores, 1));

  int64_t classes = scores.shape[1];
  for (int64_t sample = 0; sample < scores.shape[0] && classes > 0; ++sample) {
    const float *row = (const float *)scores.data + sample * classes;
    int64_t best = 0;
    for (int64_t other = 1; other < classes; ++other)
      best = row[other] > row[best] ? other : best;
    printf("class %lld, score %.7g\n", (long long)best, row[best]);
  }

  mlarrTensorRelease(&scores);
  mlarrModelFree(model);
  free(numbers);
  return 0;
}

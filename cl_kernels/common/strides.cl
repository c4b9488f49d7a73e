// The layout of the tensors around attention, whose rows are dense.

// Between batches, heads and tokens.
typedef struct {
  int batch;
  int head;
  int token;
} Strides;

static int place_of(Strides strides, int batch, int head, int token) {
  return batch * strides.batch + head * strides.head + token * strides.token;
}

// Parts of plans that kernels take by value. src/opencl/launch.h lists their twins on the host, field for field.

typedef struct {
  int mantissa;
  int exponent;
} Multiplier;

typedef struct {
  int lifts[2];
  int weights[2];
  int shift;
} WeightedSum;

typedef struct {
  float lower;
  float upper;
  int zero_point;
  int min;
  int max;
} OutputStage;

typedef struct {
  int input;
  int output;
  int size;
  int stride;
  int dilation;
  int padding;
} WindowAxis;

// A tensor is two arguments: its buffer, and the offset in bytes of its first element.
#define TENSOR(name) global uchar *name##_buffer, uint name##_offset
#define ELEMENTS(Type, name) ((global Type*)(name##_buffer + name##_offset))

// `pointer + count` for a count that is not negative. Scaling it in 32 bits saves a GPU a 64-bit shift.
#define PLUS(Type, pointer, count) ((global Type*)((global uchar*)(pointer) + (uint)(count) * (uint)sizeof(Type)))

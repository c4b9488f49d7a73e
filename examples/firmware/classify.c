// The demo model as firmware, in C. It classifies a drawing of trousers, and returns 0 if that is the answer.
//
//   trefoil compile examples/fashion_mnist/fashion_int8.tflite --target cortex-m4 --name fashion -o fashion
#include <string.h>

#include "fashion.h"

enum { kSide = 28, kBlack = -128, kGrey = 80, kTrouser = 1 };

static FASHION_ARENA(arena);

static void draw_trousers(int8_t* pixels) {
  memset(pixels, kBlack, FASHION_INPUT0_COUNT);
  for (int y = 0; y < kSide; ++y) {
    for (int x = 9; x < 19; ++x) {
      const int is_between_legs = y > 9 && (x == 13 || x == 14);
      if (!is_between_legs) pixels[y * kSide + x] = kGrey;
    }
  }
}

int main(void) {
  if (fashion_self_test(arena, sizeof arena) != TREFOIL_OK) return 1;

  draw_trousers(fashion_input0(arena));
  if (fashion_run(arena, sizeof arena) != TREFOIL_OK) return 2;

  const int8_t* scores = fashion_output0(arena);
  int best = 0;
  for (int i = 1; i < FASHION_OUTPUT0_COUNT; ++i) {
    if (scores[i] > scores[best]) best = i;
  }
  return best == kTrouser ? 0 : 3;
}

// Classifies a picture with the C API:
//
//   classify fashion_mnist/fashion_f32.tflite fashion_mnist/sneaker.pgm     prints "class 7" and its probability
#include <stdio.h>
#include <stdlib.h>
#include <trefoil/c_api.h>

enum { kSide = 28, kPixels = kSide * kSide, kClasses = 10 };

static void require(trefoil_error* error) {
  if (error == NULL) return;
  fprintf(stderr, "%s\n", trefoil_error_message(error));
  trefoil_error_free(error);
  exit(EXIT_FAILURE);
}

// PGM is a line of text and then the pixels, so it needs no decoder.
static int read_picture(const char* path, unsigned char pixels[kPixels]) {
  FILE* file = fopen(path, "rb");
  if (file == NULL) return 0;
  int width = 0, height = 0, white = 0;
  const int is_read = fscanf(file, "P5 %4d %4d %5d%*c", &width, &height, &white) == 3 && width == kSide &&
                      height == kSide && white == 255 && fread(pixels, 1, kPixels, file) == kPixels;
  fclose(file);
  return is_read;
}

int main(int argc, char** argv) {
  if (argc != 3) {
    fprintf(stderr, "usage: classify MODEL PICTURE.pgm\n");
    return 2;
  }
  unsigned char pixels[kPixels];
  if (!read_picture(argv[2], pixels)) {
    fprintf(stderr, "%s: cannot read it as a 28x28 8-bit binary PGM\n", argv[2]);
    return EXIT_FAILURE;
  }
  float image[kPixels];
  for (int i = 0; i < kPixels; ++i) image[i] = pixels[i] / 255.0F;

  trefoil_context* context;
  trefoil_model* model;
  trefoil_network* network;
  require(trefoil_context_create_cpu(0, &context));
  require(trefoil_model_load(argv[1], &model));
  require(trefoil_network_create(context, model, &network));
  // The network keeps what it needs of these.
  trefoil_model_free(model);
  trefoil_context_free(context);

  trefoil_tensor* input;
  trefoil_tensor* output;
  float scores[kClasses];
  require(trefoil_network_input(network, 0, &input));
  require(trefoil_network_output(network, 0, &output));
  require(trefoil_tensor_write(input, image, sizeof image));
  require(trefoil_network_run(network));
  require(trefoil_tensor_read(output, scores, sizeof scores));
  trefoil_network_free(network);

  int best = 0;
  for (int i = 1; i < kClasses; ++i) {
    if (scores[i] > scores[best]) best = i;
  }
  printf("class %d with probability %.2f\n", best, scores[best]);
  return EXIT_SUCCESS;
}
